"""Multi-domain text classification with margin discrepancy.

model = mdat.Classifier().fit(texts, labels, domains=domains)
model.save("model/")
mdat.load("model/").predict(["it runs fast"], domains="phones")
"""

import os
import sys
from importlib import import_module

TYPE_CHECKING = False  # type checkers take it as true, and `typing` is slow to import
if TYPE_CHECKING:
    from mdat.estimator.classifier import Classifier
    from mdat.estimator.loaded import load

__all__ = ["Classifier", "load"]
_HOMES = {"Classifier": "mdat.estimator.classifier", "load": "mdat.estimator.loaded"}

# A wheel holds the top-level files and the released names. In a checkout they stay where they are.
if os.path.exists(os.path.join(__path__[0], "checkout.py")):
    _root = os.path.dirname(__path__[0])
    __path__ += [_root, os.path.join(_root, "compat")]


class _Moved:
    """Python asks this last, so only for a module that has no file: one that may have moved."""

    @staticmethod
    def find_spec(name: str, *_: object) -> object:
        if not name.startswith("mdat.") or name.startswith("mdat.format2"):
            return None
        return import_module("mdat.format2").find_spec(name)


sys.meta_path.append(_Moved)  # type: ignore[arg-type]


def __getattr__(name: str) -> object:
    """Each is imported on first use, so that `load` never brings scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mdat' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
