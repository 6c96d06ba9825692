"""The scripts that rerun the paper's evidence, on the sample, and the methods behind them."""

import json
from dataclasses import replace
from importlib.util import find_spec
from math import log, sqrt

import numpy as np
import pytest
import torch

import train_amazon
from experiments import ablation, alignment, baselines, bound, paired, sensitivity, study
from experiments.methods import dann, linear, man
from experiments.methods.catalogue import LINEAR
from experiments.methods.networks import halves
from mdat import data, margins
from mdat.losses import UNLABELLED
from mdat.paper import generated
from mdat.paper.folder import Folder
from mdat.paper.run import Run

CPU = torch.device("cpu")
QUICK = ["--sample", "--epochs", "1", "--folds", "0"]


def runs(folder):
    return json.loads((folder / "results.json").read_text())["runs"]


@pytest.mark.slow
def test_every_baseline_runs_and_the_other_scripts_reuse_them(tiny, tmp_path, capsys):
    flags = [*QUICK, "--out", str(tmp_path)]
    baselines.main([*flags, "--target", "cars"])
    out = capsys.readouterr().out
    for benchmark, methods in baselines.METHODS.items():
        assert all(len(runs(tmp_path / benchmark / method.name)) == 1 for method in methods)
    assert out.count("generated") == 3 and "cited" not in out

    for script, reused in ((ablation, "2 of 5"), (sensitivity, "2 of 10"), (alignment, "4 of 4")):
        script.main(flags)
        out, err = capsys.readouterr()
        assert f"{reused} run(s) finished already" in err and "alpha" in out and "generated" in out
    assert tuple(runs(tmp_path / "amazon/mdat/projection")[0]["points"]) == generated.DOMAINS

    def changed(method):
        files = (tmp_path / "amazon" / m / "fold-0-seed-0.features.npz" for m in (method, "mdat"))
        return not np.array_equal(*(np.load(file)["cars"] for file in files))

    others = {path.name for path in tmp_path.glob("amazon/*")} - {"mdat", "linear", "per-domain"}
    others -= {"cmsc-log", "cmsc-ls", "cmsc-svm"}  # linear too, so without features
    others.remove("mdat-dense-adam")  # these few steps use every input row
    assert {"alpha-0", "man-nll", "mdat-l1"} <= others and all(map(changed, others))
    figures = {path.name for path in tmp_path.glob("*.png")}
    assert figures == ({"alignment.png", "sensitivity.png"} if find_spec("matplotlib") else set())


@pytest.mark.slow
def test_the_studys_mdat_is_the_scripts(small, run_script, tmp_path):
    flags = "--folds", 0, "--epochs", 1, "--ramp-steps", 0
    (alone,) = run_script(train_amazon, tmp_path / "alone", *flags)["runs"]
    baselines.main([*QUICK, "--benchmarks", "amazon", "--methods", "mdat", "--out", str(tmp_path)])
    (ours,) = runs(tmp_path / "amazon" / "mdat")
    assert (ours["curves"], ours["domains"]) == (alone["curves"], alone["domains"])


@pytest.mark.slow
@pytest.mark.parametrize("method", baselines.METHODS["msuda"], ids=lambda method: method.name)
def test_no_method_learns_from_the_targets_labels(method, tiny, monkeypatch):
    def result():
        args = study.StudyParser("").parse_args(QUICK)
        args.target = ["cars"]
        return study.Study(args).run([("msuda", method)])["msuda"][method.name][0]

    honest, load = result(), data.load_amazon

    def flipped(*args):
        reviews = load(*args)
        for splits in (reviews.labelled, reviews.large):
            splits["cars"] = data.Split(splits["cars"].rows, 1 - splits["cars"].labels)
        return reviews

    monkeypatch.setattr(data, "load_amazon", flipped)
    scrambled = result()
    assert scrambled.get("curves") == honest.get("curves")
    assert scrambled["accuracy"] == pytest.approx(100 - honest["accuracy"], abs=1e-3)


def test_a_run_stops_four_epochs_after_its_best_and_a_resumed_one_too(tiny, tmp_path, monkeypatch):
    scores = iter([60, 70, 65, 70, 69, 68])
    monkeypatch.setattr("mdat.paper.run.score", lambda *_: {"accuracy": next(scores, 99)})
    dataset = data.load_amazon(["cars"], sample=True).fold(0)
    settings = replace(train_amazon.settings(), epochs=9)
    for _ in range(2):
        run = Run(dataset, settings, 0, Folder(tmp_path, {}))
        run.patience = study.PATIENCE
        train_amazon.train(run)
        assert run.curves["dev_accuracy"] == [60, 70, 65, 70, 69, 68] and run.best["epoch"] == 2


def test_a_method_on_the_wrong_benchmark_is_refused(refusal):
    message = refusal(baselines.main, "--sample", "--benchmarks", "fdu", "--methods", "dann")
    assert "msuda" in message
    assert "msuda" in refusal(baselines.main, "--benchmarks", "amazon", "--target", "dvd")


@pytest.mark.slow
def test_a_study_returns_the_runs_asked_for_whatever_the_folder_holds(tiny, tmp_path):
    for folds in (["3"], ["2", "1"], ["2", "3"]):
        args = study.StudyParser("").parse_args([*QUICK, *folds, "--out", str(tmp_path)])
        found = study.Study(args).run([("amazon", LINEAR)])["amazon"]["linear"]
    assert [run["fold"] for run in found] == [0, 2, 3]


def test_cited_figures_stand_under_their_domains_and_beside_whole_averages_only():
    targets = "kitchen", "dvd", "books", "electronics"
    mine = [{"name": d, "accuracy": 1, "domains": {d: {"accuracy": 1}}} for d in targets]
    head, ours, cited = baselines.table("msuda", {"mdat": mine})
    assert dict(zip(head, cited, strict=True))["kitchen"] == "86.75" and ours[-1] == "84.11"
    assert baselines.table("msuda", {"mdat": mine[:1]}) == [
        ["method", "kitchen", "average", "runs"],
        ["mdat", "1.00", "1.00", "1"],
    ]


def test_halves_part_the_labelled_rows_from_the_unlabelled(small):
    dataset = data.load_amazon(["phones", "cars"], sample=True).adaptation("phones")
    batch = next(data.Batches(dataset, 4, 0, CPU)(range(1)))
    labelled, unlabelled = halves(batch, 4)
    assert (labelled.sizes, unlabelled.sizes) == ({"cars": 4}, {"cars": 4, "phones": 4})
    assert (labelled.labels >= 0).all() and (unlabelled.labels == UNLABELLED).all()
    assert torch.equal(torch.cat([labelled.rows.ids, unlabelled.rows.ids]), batch.rows.ids)


def test_mans_normalisation_sees_one_domain_at_a_time():
    rows = torch.randn(8, 3)
    first, second = man.DomainNorm(3, 8)(torch.cat([rows, 5 * rows + 7])).split(8)
    torch.testing.assert_close(first, second, atol=1e-4, rtol=0)


def test_the_adversaries_losses_by_hand():
    scores, signs = torch.tensor([[3.0, 1.0], [-2.0, 5.0]]), torch.tensor([[1.0, -1], [-1, 1]])
    squares = 0.25**2 + 1.25**2, 1.0 + 0.0  # the shares are 0.75, 0.25 and 0, 1
    assert man.squared_loss(scores, signs).item() == pytest.approx(sum(squares) / 2)
    odds = torch.tensor([[3.0, 1.0], [1.0, 1.0]]).log()
    loss = dann.discrimination(torch.nn.Identity(), odds[:1], odds[1:])
    assert loss.item() == pytest.approx(-log(0.75) - log(0.5))
    assert dann.soft_maximum(torch.tensor([1.0, 1.0]), 10).item() == pytest.approx(1 + log(2) / 10)


def test_the_denoising_layer_is_least_squares_over_every_corruption():
    inputs = np.random.default_rng(0).normal(size=(20, 3)) + 1
    masks = [[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)]
    weights = np.sqrt([np.prod(np.where(mask, 0.7, 0.3)) for mask in masks]).repeat(20)[:, None]
    noisy = np.vstack([np.hstack([inputs * mask, np.ones((20, 1))]) for mask in masks])
    expected = np.linalg.lstsq(weights * noisy, weights * np.tile(inputs, (8, 1)), rcond=None)[0]
    np.testing.assert_allclose(linear.denoising_layer(inputs, 0.3), expected, atol=1e-4)


def test_changes_are_paired_by_run_or_else_by_domain():
    def run(name, *scores):
        domains = {str(i): {"accuracy": score} for i, score in enumerate(scores)}
        return {"name": name, "accuracy": sum(scores) / len(scores), "domains": domains}

    ours, theirs = [run("a", 71), run("b", 82), run("c", 93)], [run("c", 90), run("a", 70)]
    # Differences 1, 2 and 3: the mean is 2, its error 1 / sqrt(3), and Student's t 4.303.
    assert paired.change(ours, [*theirs, run("b", 80), run("d", 0)]) == "+2.00 [-0.48, +4.48]"
    assert paired.change([run("a", 1, 12, 23)], [run("a", 0, 10, 20)]) == "+2.00 [-0.48, +4.48]"
    assert paired.change(ours[:1], theirs) == "+1.00" and paired.change(ours, []) == "-"


def test_the_probe_is_at_chance_on_like_domains_and_finds_a_shift():
    features = np.random.default_rng(0).normal(size=(4, 200, 5))
    assert alignment.probe(features) == pytest.approx(25, abs=5)
    assert alignment.probe(features + 8 * np.eye(4, 5)[:, None]) > 99


@pytest.mark.slow
def test_the_bound_sums_the_theorems_terms(tiny, tmp_path, monkeypatch, capsys, refusal):
    monkeypatch.setattr(margins, "FIT_STEPS", 2)
    monkeypatch.setattr(bound, "estimate_rademacher", lambda *_: 0.5)
    bound.main(["--sample", "--out", str(tmp_path)])
    out = capsys.readouterr().out
    assert "not below 1" in out and "Lambda is unknown" in out and "Only an estimate" in out
    (run,) = runs(tmp_path / "bound")
    confidence = sqrt(log(120) / (2 * 144))  # delta is 1/60, and three folds are 144 rows
    fitted = sum(d["margin_error"] + d["discrepancy"] for d in run["domains"].values()) / 3
    assert run["sum"] == pytest.approx(fitted + (8 + 2 + 2) * 0.5 / log(4) + 3 * confidence)

    bound.main([str(tmp_path / "bound" / "model")])
    assert capsys.readouterr().out == out
    for folder in (tmp_path, tmp_path / "bound"):
        assert "not the --out folder of train_amazon.py" in refusal(bound.main, folder)
    assert "above 0" in refusal(bound.main, tmp_path / "bound" / "model", "--rho", 0)
