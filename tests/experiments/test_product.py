"""The studies of the default model, and the timings' bookkeeping. No test depends on a time."""

import json

import numpy as np
import pytest
import torch
from sklearn.dummy import DummyClassifier

from experiments import (
    competitors,
    doubts,
    few_examples,
    gpu,
    peers,
    public_tables,
    several_labels,
    speed,
)
from experiments.timing import steps
from mdat import models


def runs(folder):
    return json.loads((folder / "results.json").read_text())["runs"]


def test_a_study_goes_on_from_its_folder(small, tmp_path, capsys):
    flags = ["--sample", "--tables", "uci", "--out", str(tmp_path), "--methods", "mdat"]
    peers.main(flags)
    (first,) = runs(tmp_path)
    peers.main([*flags, "scikit-learn-pooled"])
    ours, theirs = runs(tmp_path)
    assert ours == first and ours["accuracy"] > theirs["accuracy"] > 50
    assert "generated" in capsys.readouterr().out


def test_scores_are_means_over_domains_of_their_own_classes():
    truth, guess, domains = np.array([[0, 0, 1, 1, 2], [0, 2, 1, 1, 2], [0, 0, 0, 0, 1]])
    found = competitors.averages(truth, guess, domains)
    assert found == pytest.approx({"accuracy": 87.5, "macro_f1": 100 * (5 / 6 + 1) / 2}, abs=1e-3)


def test_few_examples_draws_each_classes_rows_and_no_test_row(small, monkeypatch):
    def spy(texts, labels, names):
        given.append((texts, labels))
        return DummyClassifier().fit(names, names)

    given, rows = [], public_tables.rows_of("banking77", None)
    monkeypatch.setitem(few_examples.METHODS, "mdat", spy)
    few_examples.main("--sample --methods mdat --given unlabelled five".split())
    (bare, none), (texts, labels) = given
    assert sorted(labels) == ["0"] * 5 + ["1"] * 5 and set(none) == {None}
    assert {*texts, *bare} <= {row[0] for row in rows if not row[3]}


@pytest.mark.filterwarnings("ignore:Label not")
def test_a_label_with_no_row_does_not_handicap_the_peers():
    targets = np.array([[0, 1, 0], [0, 0, 1]] * 3)
    texts, domains = np.array(["aa bb", "cc dd"] * 3), np.zeros(6, int)
    predict = several_labels.fit("scikit-learn-pooled", texts, targets, domains, None)
    assert predict(np.array(["aa ee ff", "dd gg hh"]), domains[:2]).tolist() == targets[:2].tolist()


def test_changed_labels_stay_in_their_domain():
    labels = np.arange(600) % 6
    noisy = doubts.change_labels(labels, labels // 3, 0)
    assert (noisy != labels).sum() == doubts.CHANGED and (noisy // 3 == labels // 3).all()


def test_confidence_that_separates_well_refuses_every_foreign_request():
    assert doubts.separation(np.linspace(0.5, 1, 20), np.zeros(5)) == {"auroc": 100, "refused": 100}


@pytest.mark.parametrize(
    ("name", "sizes"),
    {
        "stance": (2914, 1249),
        "clinc": (7500, 4500),
        "xsid": (3450, 5750),
        "uci": (2400, 600),
    }.items(),
)
def test_the_public_tables_have_their_published_sizes(name, sizes, real_data):
    tested = [row[3] for row in public_tables.rows_of(name, real_data)]
    assert (tested.count(False), tested.count(True)) == sizes


@pytest.mark.slow
def test_the_timing_study_runs_on_the_sample(small, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(steps, "ROUNDS", 1)
    cases = "fdu amazon first-run train-small predict-uci".split()
    speed.main(["--sample", "--out", str(tmp_path), "--cases", *cases])
    assert [run["case"] for run in runs(tmp_path)] == cases
    out = capsys.readouterr().out
    assert all(text in out for text in ("Amazon, a step", "5,000 rows", "`predict.py`"))


@pytest.mark.parametrize("name", steps.SCRIPTS)
def test_the_yardstick_is_the_same_model(name, small):
    own = steps.Steps(name, None, True)
    model, (domain, split) = own.train(1, own.device), next(iter(own.dataset.dev.items()))
    with steps.plain_layers():
        plain = model.predict(split.rows, domain)
    torch.testing.assert_close(model.predict(split.rows, domain), plain)


@pytest.mark.parametrize("wrong", [False, True])
def test_the_gpu_check_notices_a_wrong_gradient(wrong, small, monkeypatch):
    def faulty(*given):
        found = right(*given)
        return 2 * found - found.detach()

    def on_another_device(*given):
        """The second call stands for the GPU, which has no compiled kernels."""
        found = outcome(*given)
        monkeypatch.setenv("MDAT_COMPILE", "0")
        monkeypatch.setattr(models, "convolve_max", faulty if wrong else right)
        return found

    right, outcome = models.convolve_max, gpu.outcome
    monkeypatch.setattr(gpu, "outcome", on_another_device)
    assert gpu.agrees(steps.Steps("fdu", None, True)) != wrong


def test_the_gpu_check_needs_a_gpu(monkeypatch, refusal):
    monkeypatch.setattr("mdat.machine.choose_device", lambda _: torch.device("cpu"))
    assert "no GPU" in refusal(gpu.main, "--sample")
