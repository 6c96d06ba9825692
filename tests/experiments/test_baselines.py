"""The command that runs methods side by side: its studies, its protocol and its tables."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from experiments import baselines, comparison, study
from experiments.methods import catalogue
from experiments.study import SCRIPTS, stand_in
from mdat import data, train_amazon
from mdat.paper import generated

AMAZON = "--benchmarks amazon --folds 0"
OWN = """
from experiments.methods import supervised
from beside import BIAS

SETTINGS = {"learning_rate": 0.5, "scale": 2}

def train(run, scale):
    assert (run.settings.learning_rate, scale, run.patience) == (0.5, 2, 4)
    model = supervised.train(run)
    model.classifier[-1].bias.data[1] = BIAS
    return model
"""


def main(flags, out):
    baselines.main([*f"--sample --epochs 2 {flags}".split(), "--out", str(out)])


def runs(folder):
    return json.loads((folder / "results.json").read_text())["runs"]


@pytest.mark.slow
def test_the_studies_run_share_their_runs_and_every_method_differs(tiny, tmp_path, capsys):
    main("--epochs 1", tmp_path)
    out = capsys.readouterr().out
    assert out.count("generated") == 3 and "cited" not in out and out.count("  probe") == 3
    assert all(f"\n{name} " in out for name in baselines.STUDIES["baselines"].split())
    for name, reused in (("ablation", "2 of 5"), ("sensitivity", "2 of 10")):
        main(f"--epochs 1 --study {name}", tmp_path)
        assert f"{reused} run(s) finished already" in capsys.readouterr().err


@pytest.mark.slow
def test_every_cause_changes_the_run(tiny, tmp_path, capsys, monkeypatch):
    for script in SCRIPTS.values():  # so that four steps show even MDD's slow ramp
        monkeypatch.setattr(script, "ALPHA", 50.0)
        monkeypatch.setattr(script, "LEARNING_RATE", 1e-2)
    causes = [name for name in baselines.STUDIES["ledger"].split() if "epochs" not in name]
    main(f"--study ledger --methods {' '.join(causes)}", tmp_path)
    for benchmark in SCRIPTS:
        found = [runs(folder)[0] for folder in (tmp_path / benchmark).iterdir()]
        seen = {str([run["curves"]["j_c"], run["curves"]["j_d"], run["adam"]]) for run in found}
        assert len(seen) == len(found) > 6, benchmark
    assert capsys.readouterr().out.count("† Chooses") == 3


@pytest.mark.slow
def test_joint_runs_have_the_causes_together(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.methods.catalogue.JOINT", catalogue.JOINT | {"epochs": 2})
    main("--study joint --benchmarks msuda", tmp_path)
    for name in baselines.STUDIES["joint"].split():
        results = json.loads((tmp_path / "msuda" / name / "results.json").read_text())
        (run,) = results["runs"]
        assert run["adam"] == "dense" and not results["settings"]["averaging"]
        assert run["curves"]["test phones"][run["epoch"] - 1] == pytest.approx(run["accuracy"])


def test_the_studies_mdat_is_the_scripts_and_watching_changes_nothing(tiny, run_script, tmp_path):
    main(f"{AMAZON} --study ledger --methods mdat", tmp_path / "ledger")
    main(f"{AMAZON} --methods mdat", tmp_path / "usual")
    (watched,), (usual,) = (runs(tmp_path / out / "amazon/mdat") for out in ("ledger", "usual"))
    flags = "--folds", 0, "--ramp-steps", 0
    (script,) = run_script(train_amazon, tmp_path / "script", *flags)["runs"]
    assert script["curves"].items() <= watched["curves"].items()
    assert script["domains"] == watched["domains"]
    kept = comparison.reread(watched, "best on development rows")
    assert kept["accuracy"] == pytest.approx(script["accuracy"], abs=1e-3)
    (plain,) = run_script(train_amazon, tmp_path / "plain", *flags, "--no-averaging")["runs"]
    assert (usual["curves"], usual["domains"]) == (plain["curves"], plain["domains"])
    assert watched["curves"]["unaveraged dev"] == pytest.approx(plain["curves"]["dev_accuracy"])
    assert comparison.reread(watched, "no averaging")["accuracy"] == pytest.approx(
        plain["accuracy"]
    )


def test_dev_only_scores_no_test_row(tiny, tmp_path, capsys):
    main(f"{AMAZON} --study ledger --methods mdat --dev-only", tmp_path)
    (run,) = runs(tmp_path / "amazon/mdat")
    assert run["accuracy"] is None and not [name for name in run["curves"] if "test" in name]
    out = capsys.readouterr().out
    assert "†" not in out and "development accuracy" in out


def test_a_run_stops_four_epochs_after_its_best(tiny, tmp_path, monkeypatch):
    found = iter([60, 70, 65, 70, 69, 68, 99])
    monkeypatch.setattr("mdat.paper.run.accuracy", lambda *_: next(found))
    main(f"{AMAZON} --methods pooled --epochs 9", tmp_path)
    (run,) = runs(tmp_path / "amazon/pooled")
    assert run["curves"]["dev_accuracy"] == [60, 70, 65, 70, 69, 68] and run["epoch"] == 2


def test_the_table_has_the_runs_asked_for_whatever_the_folder_holds(tiny, tmp_path, capsys):
    for folds in ("3", "1 3", "1"):
        main(f"--benchmarks amazon --methods linear --folds {folds}", tmp_path)
        assert capsys.readouterr().out.splitlines()[2].endswith(f" {len(folds.split())}")


def test_a_method_in_a_file_runs_beside_the_others(tiny, tmp_path, capsys, refusal):
    (tmp_path / "beside.py").write_text("BIAS = 1e9")
    (file := tmp_path / "mine.py").write_text(OWN)
    main(f"{AMAZON} --methods linear {file}", tmp_path)
    test = data.load_amazon(generated.DOMAINS, sample=True).fold(0).test.values()
    positive = 100 * np.mean([split.labels.double().mean() for split in test])
    line = capsys.readouterr().out.splitlines()[3].split()
    assert line[0] == "mine" and line[4] == f"{positive:.2f}"

    def refused(file):
        return refusal(lambda _: main(f"{AMAZON} --methods {file}", tmp_path))

    file.write_text(OWN.replace("= BIAS", "= -BIAS"))
    assert "other code" in refused(file)
    assert "rename it" in refused(tmp_path / "mdat.py")
    assert "no function train" in refused(tmp_path / "beside.py")
    assert "absent.py" in refused(tmp_path / "absent.py")
    (tmp_path / "empty.py").write_text("def train(run): pass")
    assert "must return a model" in refused(tmp_path / "empty.py")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--benchmarks amazon --stand-in", "only for --benchmarks msuda"),
        ("--benchmarks amazon --target cars", "only for --benchmarks msuda"),
        ("--benchmarks fdu --methods dann", "only on --benchmarks msuda"),
        ("--methods nothing", "choose from"),
        ("--test a.csv", "only for --table"),
        ("--table a.csv", "not for --table"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(flags, cause, refusal):
    assert cause in refusal(baselines.main, "--sample", *flags.split())


@pytest.mark.slow
def test_the_baselines_run_on_a_table_of_three_classes(
    small, tmp_path, capsys, refusal, monkeypatch
):
    monkeypatch.setattr("mdat.paper.tables.EPOCH_ROWS", 1)
    phrases = {"great": "good", "awful": "bad", "there": "neither"}
    rows = [
        f"it is {p} {d}{n},{y},{d}" for d in "ab" for n in range(20) for p, y in phrases.items()
    ]
    (table := tmp_path / "t.csv").write_text("\n".join(["text,label,domain", *rows, "it is,,c"]))
    flags = f"--table {table} --epochs 1 --out {tmp_path} --methods".split()
    baselines.main([*flags, "linear", "dann", "after-mbf", "mt-cnn"])
    out, err = capsys.readouterr()
    assert out.count("on your data") == 3 and "cited" not in out and "left out: 'c'" in err
    for benchmark in SCRIPTS:
        assert (
            json.loads((tmp_path / benchmark / "linear/results.json").read_text())["average"] > 99
        )
    assert "two classes" in refusal(baselines.main, *flags, "cmsc-svm")


def test_a_stand_in_reads_no_row_of_the_target_and_no_label_of_a_test_file(small):
    reviews = data.load_amazon(generated.DOMAINS, None, True)
    target, chosen, source = generated.DOMAINS
    large = {d: replace(split, labels=split.labels * 0 + 7) for d, split in reviews.large.items()}
    dataset = stand_in(replace(reviews, large=large), target)
    assert [*dataset.train] == [*dataset.dev] == [source]
    assert [*dataset.unlabelled] == [source, chosen] and [*dataset.test] == [chosen]
    assert dataset.train[source].labels.max() == dataset.dev[source].labels.max() == 1
    assert torch.equal(dataset.test[chosen].labels, reviews.labelled[chosen].labels)


def test_the_probe_is_at_chance_on_like_domains_and_finds_a_shift():
    features = np.random.default_rng(0).normal(size=(4, 200, 5))
    assert study.probe(features) == pytest.approx(25, abs=5)
    assert study.probe(features + 8 * np.eye(4, 5)[:, None]) > 99
