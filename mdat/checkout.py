"""Lets the package import `losses.py`, `models.py` and `data.py` from the top of a checkout."""

import sys
from importlib import import_module, util
from pathlib import Path


def become_top_level(module: str) -> None:
    """Make `mdat.models` the same module as `models`, unless that name is the user's own file."""
    name = module.removeprefix("mdat.")
    file = Path(__file__).resolve().parents[1] / f"{name}.py"
    if (found := util.find_spec(name)) and Path(found.origin or "").resolve() == file:
        sys.modules[module] = import_module(name)
    else:
        spec = util.spec_from_file_location(module, file)
        assert spec and spec.loader
        sys.modules[module] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[module])
