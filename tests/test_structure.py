"""The repository's shape: what stands at the top, and which way imports point."""

import ast
import re
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from mdat.format2 import MOVED

ROOT = Path(__file__).parent.parent
CARD = {"losses", "models", "data"}
COMMANDS = {"train_amazon", "train_fdu", "msuda", "train", "predict", "train_office"}
PROMISED = {"saved_model", "checkpoints", "text", "rows"}
# From the top down. A module may import from its own folder, and from any later line.
LAYERS = [
    {"experiments", "tools"},
    COMMANDS | PROMISED | {"cli"},
    {"commands"},
    {"review", "estimator"},
    {"tuned", "updates", "explanations"},
    {"linear", "network", "paper", "office"},
    {"model", "solvers"},
    {"table"},
    {"runs", "files", "margins", "flags"},
    {"pretrained"},
    {"data", "models"},
    {"corpora", "losses"},
    {"fast"},
    {"machine", "storage"},
    {"devices"},
    {"errors"},
    {"align", "checkout", "names", "ranks", "start"},
]
FILES = {path.stem: path for path in ROOT.glob("*.py")}
for folder in ("mdat", "experiments", "tools"):
    for path in (ROOT / folder).rglob("*.py"):
        FILES[".".join(path.relative_to(ROOT).with_suffix("").parts)] = path
for name in CARD:
    del FILES[f"mdat.{name}"]  # which only points to the top
del FILES["mdat.__init__"]


@cache
def imported(module):
    """Every name that the module's imports could stand for."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Constant) and re.fullmatch(r"mdat[\w.]+:\w+", str(node.value)):
            found.add(node.value.partition(":")[0])  # for `resolve_name`
    return {name[5:] if name[5:] in CARD and name[:5] == "mdat." else name for name in found}


def part(module):
    return module.removeprefix("mdat.").split(".")[0]


def layer(module):
    (number,) = (number for number, parts in enumerate(LAYERS) if part(module) in parts)
    return number


def test_the_top_level_holds_only_the_card_the_commands_and_the_promised_imports():
    assert {path.stem for path in ROOT.glob("*.py")} == CARD | COMMANDS | PROMISED


def test_imports_point_one_way():
    edges = [(a, b) for a in FILES for b in imported(a) & FILES.keys() if part(a) != part(b)]
    assert len(edges) > 100 and not [(a, b) for a, b in edges if layer(a) >= layer(b)]


def test_methods_and_profiling_know_nothing_of_the_studies():
    for folder in ("experiments.methods.", "experiments.profiling."):
        used = set().union(*(imported(m) & FILES.keys() for m in FILES if m.startswith(folder)))
        assert not [m for m in used if part(m) == "experiments" and not m.startswith(folder)]


def test_no_folder_is_large_or_deep():
    @cache
    def depth(module):
        inside = (other for other in imported(module) & FILES.keys() if part(other) == part(module))
        return max((1 + depth(other) for other in inside), default=0)

    package = [module for module in FILES if module.startswith("mdat.")]
    assert not [module for module in package if depth(module) > 6]
    lines = Counter()
    for module in package:
        lines[part(module)] += FILES[module].read_bytes().count(b"\n")
    assert max(lines.values()) < 2500


def test_nothing_imports_a_released_name_or_patches_a_module():
    old = {path.stem for path in ROOT.glob("compat/*.py")}
    banned = old | {f"mdat.{name}" for name in old} - FILES.keys() | {"unittest.mock", "compat"}
    banned |= {f"mdat.{name}" for name in MOVED} | {"mdat.format2", "mdat.format2.models"}
    users = {module for module in FILES if imported(module) & banned}
    assert users == {"saved_model"}  # whose `Model` keeps its released arguments


def test_parsed_flags_stop_at_the_commands():
    users = {part(module) for module in FILES if "argparse" in imported(module)}
    assert users <= COMMANDS | {"commands", "flags", "experiments"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("train", "torch sklearn"),
        ("saved_model", "mdat.files.opened torch scipy sklearn pooch"),
        ("checkpoints", "models mdat.network mdat.office"),
    ],
)
@pytest.mark.slow
def test_an_import_brings_no_more_than_it_needs(module, unwanted):
    code = f"import sys, {module}; sys.exit(any(m in sys.modules for m in {unwanted.split()}))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.slow
def test_the_card_is_one_module_under_both_names_unless_the_user_has_such_a_file(tmp_path):
    import mdat.models
    import models

    assert mdat.models is models
    (tmp_path / "data.py").write_text("MINE = 1")
    code = f"import sys; sys.path.append({str(ROOT)!r}); import data, mdat.data"
    code += "; assert data.MINE and mdat.data.FOLDS == 5"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import data as d", "from mdat import data as d"),
        ("import os, data  # é", "import os; from mdat import data  # é"),
        ("if 'é': from data import (\n a as b,\n)\nx", "if 'é': from mdat.data import a as b\nx"),
        ("'import data'\nimport database", "'import data'\nimport database"),
    ],
)
def test_the_wheel_takes_every_form_of_import_from_the_package(source, expected):
    pytest.importorskip("hatchling")
    from tools.hatch_build import prefix_imports

    assert prefix_imports(source, {"data"}) == expected
