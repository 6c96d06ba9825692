"""The ledger: its runs on the sample, and its arithmetic."""

import json
from dataclasses import replace

import pytest
import torch

import train_amazon
from experiments.ledger import tables
from experiments.ledger.__main__ import main
from experiments.ledger.causes import CAUSES, JOINT
from experiments.ledger.runs import stand_in
from experiments.methods import readings
from experiments.methods.contract import Method
from experiments.study import SCRIPTS, Study, StudyParser
from mdat import data
from mdat.paper import generated


def runs(folder):
    return json.loads((folder / "results.json").read_text())["runs"]


def made(name, accuracy, **curves):
    domains = {key: {"accuracy": accuracy} for key in "ab"}
    curves = {key.replace("_", " "): curve for key, curve in curves.items()}
    return {"name": name, "accuracy": accuracy, "domains": domains, "curves": curves}


@pytest.mark.slow
def test_every_cause_changes_the_run(tiny, tmp_path, capsys, monkeypatch):
    for method in {m.name: m for own in CAUSES.values() for m in own}.values():
        if "epochs" in method.settings:
            monkeypatch.setitem(method.settings, "epochs", 1 if method.name == "15-epochs" else 3)
    for script in SCRIPTS.values():  # so that four steps show even MDD's slow ramp
        monkeypatch.setattr(script, "ALPHA", 50.0)
        monkeypatch.setattr(script, "LEARNING_RATE", 1e-2)
    main(["--sample", "--epochs", "2", "--out", str(tmp_path)])
    for benchmark, causes in CAUSES.items():
        found = [runs(tmp_path / benchmark / m.name)[0] for m in causes]
        found += runs(tmp_path / benchmark / "mdat")
        seen = {str([run["curves"]["j_c"], run["curves"]["j_d"], run["adam"]]) for run in found}
        assert len(seen) == len(causes) + 1, benchmark
    out = capsys.readouterr().out
    assert out.count("generated") == 3 and tables.ON_TEST in out and "cited" not in out


def test_watching_the_test_rows_changes_nothing(small, run_script, tmp_path):
    flags, ledger = ["--folds", "0", "--epochs", "3"], "--sample --benchmarks amazon --causes mdat"
    main([*ledger.split(), *flags, "--out", str(tmp_path)])
    flags += ["--ramp-steps", "0"]
    (watched,) = runs(tmp_path / "amazon/mdat")
    (script,) = run_script(train_amazon, tmp_path / "script", *flags)["runs"]
    assert script["curves"].items() <= watched["curves"].items()
    for domain, scores in script["domains"].items():
        assert watched["domains"][domain] == scores
        assert watched["curves"][f"test {domain}"][script["epoch"] - 1] == scores["accuracy"]
    (plain,) = run_script(train_amazon, tmp_path / "plain", *flags, "--no-averaging")["runs"]
    assert watched["curves"]["unaveraged dev"] == pytest.approx(plain["curves"]["dev_accuracy"])
    assert tables.unaveraged(watched)["accuracy"] == pytest.approx(plain["accuracy"])


@pytest.mark.parametrize("benchmark", SCRIPTS)
def test_the_cause_mdd_clock_is_each_scripts_default(
    benchmark, tiny, run_script, tmp_path, monkeypatch
):
    monkeypatch.setattr(SCRIPTS[benchmark], "ALPHA", 500.0)  # so that a few steps show the ramp
    flags = {"amazon": ["--folds", "0"], "msuda": ["--target", "cars"]}.get(benchmark, [])
    ledger = f"--sample --epochs 2 --benchmarks {benchmark} --causes mdd-clock --out"
    main([*ledger.split(), str(tmp_path), *flags])
    (script,) = run_script(SCRIPTS[benchmark], tmp_path / "script", *flags)["runs"]
    for cause in ("mdd-clock", "mdat"):
        (run,) = runs(tmp_path / benchmark / cause)
        assert (script["curves"].items() <= run["curves"].items()) == (cause == "mdd-clock")


def test_a_folder_begun_with_no_ramp_steps_goes_on_so(tiny, run_script, tmp_path, capsys):
    whole = run_script(train_amazon, tmp_path / "whole", "--folds", 0, 1, "--ramp-steps", 0)
    assert "ramp_steps" not in whole["settings"]  # as in the folders of earlier releases
    run_script(train_amazon, tmp_path / "cut", "--folds", 0, "--ramp-steps", 0)
    cut = run_script(train_amazon, tmp_path / "cut", "--folds", 1)
    assert [run["curves"] for run in cut["runs"]] == [run["curves"] for run in whole["runs"]]
    assert "was begun with --ramp-steps 0" in capsys.readouterr().err


def test_dev_only_scores_no_test_row(tiny, tmp_path, capsys):
    flags = "--sample --epochs 1 --benchmarks amazon --causes bounded --dev-only --out"
    main([*flags.split(), str(tmp_path)])
    (run,) = runs(tmp_path / "amazon/mdat")
    assert run["accuracy"] is None and not [name for name in run["curves"] if "test" in name]
    assert "†" not in capsys.readouterr().out


def test_the_readings_loop_is_the_scripts_when_nothing_is_changed(tiny):
    study = Study(StudyParser("").parse_args(["--sample", "--epochs", "2"]))
    found = study.run(("msuda", m) for m in (Method("script"), Method("copy", readings.train)))
    assert found["msuda"]["script"][0]["curves"] == found["msuda"]["copy"][0]["curves"]


def test_the_bounded_reading_is_eq_24_without_logarithms():
    auxiliary = torch.tensor([[0.75, 0.25], [0.5, 0.5], [0.1, 0.9]]).log()
    logits, domains = torch.tensor([[1.0, 0], [0, 1], [1, 0]]), torch.tensor([0, 0, 1])
    found = readings.bounded_discrepancy(auxiliary, logits, domains, 4)
    assert found.item() == pytest.approx((3.25 + 2.5) / 2 + 1.3)


def test_a_stand_in_reads_no_row_of_the_target_and_no_label_of_a_test_file(small):
    reviews = data.load_amazon(generated.DOMAINS, None, True)
    target, chosen, source = generated.DOMAINS
    large = {d: replace(split, labels=split.labels * 0 + 7) for d, split in reviews.large.items()}
    dataset = stand_in(replace(reviews, large=large), target)
    assert [*dataset.train] == [*dataset.dev] == [source]
    assert [*dataset.unlabelled] == [source, chosen] and [*dataset.test] == [chosen]
    assert dataset.train[source].labels.max() == dataset.dev[source].labels.max() == 1
    assert torch.equal(dataset.test[chosen].labels, reviews.labelled[chosen].labels)


CURVES = dict(test_a=[70, 84, 80], test_b=[86, 80, 78])


def test_a_cause_is_a_change_from_the_script_with_its_number_of_runs():
    ours = [made("x", 80, **CURVES, unaveraged_dev=[1, 2, 2], unaveraged_test=[90, 79, 90])]
    others = {k: [made("x", v)] for k, v in {"bounded": 81, "dense-adam": 77}.items()}
    found = tables.ledger({"amazon": {"mdat": ours} | others, "fdu": {"mdat": [made("x", 70)]}})
    assert [(title, amazon[:5], amazon[-3:], fdu) for title, amazon, fdu in found[1:]] == [
        ("the script, with `--ramp-steps 0`", "80.00", "(1)", "70.00 (1)"),
        ("J_D bounded, without logarithms", "+1.00", "(1)", "-"),
        ("dense Adam", "-3.00", "(1)", "-"),
        ("no averaging of the weights", "-1.00", "(1)", "-"),
        ("best epoch on test †", "+2.00", "(1)", "-"),
        ("then, each domain's best epoch on test †", "+3.00", "(1)", "-"),
    ]


def test_a_joint_run_is_read_by_four_rules():
    _, line = tables.joint({"amazon": {"joint-man": [made("x", 78, **CURVES)]}}, cite=True)
    assert line == ["amazon", "man", "1", "79.00", "78.00", "82.00", "85.00", "85.66"]


@pytest.mark.slow
def test_joint_runs_have_the_causes_together(tiny, tmp_path, capsys, monkeypatch):
    for method in JOINT["msuda"]:
        monkeypatch.setitem(method.settings, "epochs", 2)
    main([*"--sample --benchmarks msuda --joint mdat alpha-0 man --out".split(), str(tmp_path)])
    for method in JOINT["msuda"]:
        results = json.loads((tmp_path / "msuda" / method.name / "results.json").read_text())
        (run,) = results["runs"]
        assert run["adam"] == "dense" and not results["settings"].get("averaging")
        assert run["curves"]["test phones"][run["epoch"] - 1] == run["accuracy"]
    assert capsys.readouterr().out.count("\nmsuda ") == 3


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--stand-in", "only for"),
        ("--benchmarks amazon --causes unwhitened", "only on"),
        ("--benchmarks fdu --joint man", "has only"),
        ("--joint man --dev-only", "does not go"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(flags, cause, refusal):
    assert cause in refusal(main, "--sample", *flags.split())
