"""The two promises, against the release of format 2: its names, its flags and its folders."""

import json
import pickle
import shutil

import numpy as np
import pytest
from released import commands, format2

import mdat
import train
from mdat.checkpoints import load_weights
from mdat.paper import generated

RELEASE = json.loads((format2.HERE / "release.json").read_text())
ROWS = ["it is great", "it is awful", "mine is great", "mine is awful"] * 3, [1, 0] * 6


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_every_released_flag_stays(command):
    assert set(RELEASE["flags"][command].split()) <= set(commands.flags_of(command))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[pytest.mark.slow] if n == "encoder" else [])
        for n in RELEASE["answers"]
    ],
)
def test_a_released_model_gives_its_answers_also_when_saved_again(name, tmp_path):
    if name == "encoder":
        pytest.importorskip("sentence_transformers")
    path = format2.HERE / name
    models = [pickle.loads(path.read_bytes()) if path.is_file() else mdat.load(path)]
    if not name.startswith("table"):
        models[0].save(tmp_path)
        models.append(mdat.load(tmp_path))
    for model in models:
        found = model.predict_proba(format2.TEXTS, format2.DOMAINS)
        assert np.allclose(found, RELEASE["answers"][name], atol=1e-5)


def test_a_released_folder_that_has_no_counts_can_be_updated():
    old = mdat.load(format2.HERE / "linear")
    new = old.updated(["it leaks", "mine hums"], ["bad", "good"], domains="cars")
    assert new.predict(["leaks", "hums", "is awful"], "cars").tolist() == ["bad", "good", "bad"]
    vocabulary = new.model_.backend.ngrams
    assert vocabulary.texts == pytest.approx(108, rel=0.05)
    assert vocabulary.holders.max() == pytest.approx(108, rel=0.05)  # the space before "is" or "r"


def test_a_released_benchmark_folder_takes_more_runs(tmp_path, monkeypatch):
    commands.shrink(monkeypatch.setattr, generated)
    out = shutil.copytree(format2.HERE / "benchmark", tmp_path / "out")
    (before,) = json.loads((out / "results.json").read_text())["runs"]
    train.main(["--sample", "--benchmark", "amazon", "--folds", "0", "1", "--out", str(out)])
    first, second = json.loads((out / "results.json").read_text())["runs"]
    assert first == before and second["fold"] == 1
    assert load_weights(out / "fold-0-seed-0.pt")[0].config["classes"] == 2
