"""A folder refuses changed code, as it refuses a changed flag."""

import importlib
import json
import re
import sys
from functools import partial

import pytest

from mdat import losses, models, train_amazon
from mdat.paper.settings import code_hash

LAYERS = """
from torch import nn
WIDTH = [3]
class Layer(nn.Linear):
    def forward(self, x):
        return x.relu()
"""
MINE = """
import layers
def helper(x):
    return 2 * x
def network(s, dataset):
    'What it builds.'
    return layers.Layer(helper(layers.WIDTH[0]), 1)
def unused():
    return 1
"""


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("x.relu()", "x.tanh()", True),  # in another file, which only a model would run
        ("[3]", "[4]", True),
        ("2 * x", "3 * x", True),
        ("nn.Linear", "nn.Bilinear", True),
        ("2 * x", "(2*x)  # a comment", False),
        ("What it builds", "Another docstring", False),
        ("return 1", "return 2", False),
    ],
)
@pytest.mark.parametrize("typed", [False, True], ids=["files", "prompt"])
def test_an_edit_counts_if_the_method_can_reach_it(old, new, counts, typed, tmp_path, monkeypatch):
    def hashed(folder, edit):
        (folder := tmp_path / folder).mkdir()
        monkeypatch.syspath_prepend(folder)
        for name, source in (("layers", LAYERS), ("mine", MINE)):
            (folder / f"{name}.py").write_text(edit(source))
            monkeypatch.delitem(sys.modules, name, raising=False)
        mine = importlib.import_module("mine")
        if typed:
            exec(edit(MINE).replace("'", "#"), vars(mine))
        return code_hash(partial(train_amazon.train, network=mine.network))

    assert (hashed("a", str) != hashed("b", lambda source: source.replace(old, new))) == counts


def test_the_losses_the_layers_and_a_terms_values_count(monkeypatch):
    def term(weight):
        return lambda *given, power=1: weight * given[2].mean() ** power

    terms = term(1), term(2), partial(term(1), power=2), partial(term(1), power=3)
    found = [code_hash(partial(train_amazon.train, mine=each)) for each in terms]
    found.append(code_hash(train_amazon.train))
    for owner, name in ((losses, "_sum_of_means"), (models.MLP, "forward")):
        monkeypatch.setattr(owner, name, lambda *_: 0)
        found.append(code_hash(train_amazon.train))
    assert len(set(found)) == 7


def test_changed_code_is_refused_until_a_flag_says_to_go_on(
    tiny, tmp_path, refusal, interrupt, capsys
):
    flags = f"--sample --epochs 2 --domains cars --out {tmp_path} --folds".split()
    method = partial(train_amazon.train, mine=lambda *given: given[2].square().mean())
    changed = partial(train_amazon.main, method=method)
    interrupt(lambda: train_amazon.main([*flags, "0"]))
    assert "--allow-changed-code" in refusal(changed, *flags, 0)  # of a checkpoint alone
    interrupt(lambda: train_amazon.main([*flags, "0", "1"]), saves=2)
    before = (tmp_path / "results.json").read_bytes()
    for fold in (0, 2):  # a finished run, and a new one
        assert "other code" in refusal(changed, *flags, fold)
    assert (tmp_path / "results.json").read_bytes() == before

    changed([*flags, "1", "2", "--allow-changed-code"])
    runs = json.loads((tmp_path / "results.json").read_text())["runs"]
    old, both, new = (run["code_hash"] for run in runs)
    assert both == f"{old}+{new}"
    assert re.search(rf"fold-0-seed-0 \({old}\).*fold-2-seed-0 \({new}\)", capsys.readouterr().out)
