"""Serving a model: its fast scores against the plain sum of its terms, and a light install."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import serving
from mdat.linear import weights
from mdat.linear.features import Entries
from mdat.linear.scorer import Linear
from mdat.linear.weights import SparseWeights


def random_linear(random, features, slots, classes):
    """Some keys have a weight for every class, some for few, and some for none."""

    def table(keys):
        key, label = np.nonzero(random.rand(keys, classes) < random.rand(keys, 1) ** 6)
        return SparseWeights.of(key, label, random.randn(len(key)))

    encoded = np.zeros((classes, 0), "f"), np.zeros((slots, classes, 0), "f")
    rest = random.rand(slots).astype("f"), random.randn(slots, classes).astype("f")
    return Linear(table(features), table(features * slots), *encoded, *rest)


@given(st.integers(0, 999), st.sampled_from([2, 5, 70, 300]), st.integers(1, 60), st.booleans())
def test_scores_are_the_sum_of_the_terms(seed, classes, features, direct):
    random = np.random.RandomState(seed)
    linear, slots = random_linear(random, features, 3, classes), random.randint(3, size=7)
    columns, rows = np.nonzero(random.rand(features, 7) < random.rand(7) * 1.2 - 0.2)
    entries = Entries(7, rows, columns, random.rand(len(rows)).astype("f"))
    expected = linear.bias[slots].astype(float)
    for owners, labels, amounts in linear.terms(entries, slots):
        np.add.at(expected, (rows[owners], labels), amounts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "DIRECT", weights.DIRECT * direct)
        assert np.allclose(linear.scores(entries, slots, np.zeros((7, 0))), expected, atol=1e-5)


def test_with_no_torch_a_network_is_refused_in_one_line():
    code = "import sys; sys.modules['torch'] = None; import predict; predict.main(['model-v1'])"
    code = f"import sys; sys.path[0] = '..'; {code}"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[1], capture_output=True
    )
    assert done.stderr == b"error: this needs torch, which an install for serving leaves out\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.slow
def test_the_benchmark_measures_each_way_to_serve(small, monkeypatch, tmp_path):
    monkeypatch.setattr(serving, "REPEATS", 1)
    monkeypatch.setattr(serving, "ROWS", 50)
    monkeypatch.chdir(Path(__file__).parents[2])
    serving.main(["--sample", "--tables", "uci", "--out", str(tmp_path)])
    (run,) = json.loads((tmp_path / "results.json").read_text())["runs"]
    for name in ("load", "command"):
        assert 10 < run[name]["megabytes"] < run["pipeline"]["megabytes"]
