"""`train.py --benchmark`: the scripts' splits, and their kind of folder."""

import json

import numpy as np
import pytest

import train
from mdat import data
from mdat.cli.benchmark import as_matrix, counts_table
from mdat.paper import generated
from mdat.rows import Rows
from mdat.saved_model import load_model


@pytest.fixture(autouse=True)
def few_rows(monkeypatch):
    monkeypatch.setattr(generated, "ROWS", {"train": 240, "test": 40, "unlabel": 20})


def run(out, *flags):
    train.main(["--sample", "--out", str(out), "--benchmark", *map(str, flags)])
    return json.loads((out / "results.json").read_text())


@pytest.mark.parametrize(("name", "part"), [("amazon", 3), ("msuda", "cars")])
def test_the_splits_are_those_of_the_papers_scripts(name, part):
    (dataset,) = data.load_benchmark(name, [part], generated.DOMAINS, None, True)
    table = counts_table(dataset, generated.DOMAINS)
    for side in ("train", "dev", "test"):
        rows, splits = getattr(table.splits, side), getattr(dataset, side)
        expected = as_matrix(Rows.join([split.rows for split in splits.values()]), dataset.inputs)
        assert not (table.counts[rows] != expected).nnz
        assert table.label_of[rows].tolist() == [y for s in splits.values() for y in s.labels]
        assert [*dict.fromkeys(table.domain_names(rows))] == [*splits]
    assert not len(table.labelled(table.splits.unlabelled))


@pytest.mark.slow
def test_more_trials_add_runs_and_other_settings_are_refused(tmp_path, refusal):
    flags = "amazon", "--folds", 1, "--dev-only"
    (first,) = run(tmp_path, *flags)["runs"]
    results = run(tmp_path, *flags, "--trials", 2)
    assert results["runs"][0] == first and results["runs"][1]["name"] == "fold-1-seed-1"
    assert results["average"] is None and results["dev_average"] > 70
    other = "--sample", "--out", tmp_path, "--benchmark", *flags, "--metric", "accuracy"
    assert "metric was" in refusal(train.main, *other)


@pytest.mark.slow
def test_a_run_on_texts_keeps_a_model_that_gives_its_scores(tmp_path):
    results = run(tmp_path, "fdu")
    texts, labels = generated.reviews("cars", "test")
    predicted = load_model(tmp_path / "seed-0").predict(texts, "cars")[0]
    accuracy = 100 * np.mean(np.array(predicted) == labels)
    assert results["domains"]["cars"]["accuracy"] == pytest.approx(accuracy)
    assert "unrepeated_average" in results
