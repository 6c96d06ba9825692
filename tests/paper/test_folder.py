"""Flags, the table, results.json and resuming."""

import json
import re
import signal
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from filelock import FileLock

from mdat import data, msuda, train_amazon, train_fdu
from mdat.checkpoints import load_weights
from mdat.errors import UserError
from mdat.paper import generated, report
from mdat.paper.folder import Folder, unfinished
from mdat.paper.run import score

ROOT = Path(__file__).parents[2]
# The Amazon script as the fixture `small` has it, killed in the middle of its second epoch.
KILLED = """
import signal
from mdat import train_amazon
from mdat.paper import generated
from mdat.paper.run import Run
generated.ROWS = {"train": 210, "test": 20, "unlabel": 10}
train_amazon.HIDDEN, train_amazon.BATCH_SIZE, record = (16, 8), 32, Run.record
kill = lambda: signal.raise_signal(signal.SIGKILL)
Run.record = lambda run, *a, **k: kill() if run.step == 6 else record(run, *a, **k)
train_amazon.main()
"""


def outcome(out):
    """All that a folder holds, but for the measured time and memory."""
    results = json.loads((out / "results.json").read_text())
    for run in results["runs"]:
        del run["seconds"], run["peak_memory_mb"]
    weights = {path.name: load_weights(path)[0].state_dict() for path in out.glob("*.pt")}
    return results, weights


def assert_same_outcome(one, other):
    (results, weights), (other_results, other_weights) = outcome(one), outcome(other)
    assert results == other_results
    torch.testing.assert_close(weights, other_weights, rtol=0, atol=0)


def test_results_hold_scores_runs_curves_and_provenance(
    tiny, one_run, run_script, tmp_path, capsys
):
    results = run_script(train_fdu, tmp_path, "--trials", 2, "--seed", 3, *one_run[train_fdu])
    out, err = capsys.readouterr()
    assert [run["seed"] for run in results["runs"]] == [3, 4]
    for domain in generated.DOMAINS:
        a, b = (run["domains"][domain]["accuracy"] for run in results["runs"])
        assert results["domains"][domain]["accuracy"] == pytest.approx((a + b) / 2, abs=1e-3)
        assert f"{(a + b) / 2:.2f} +- {abs(a - b) / 2**0.5:.2f}" in out
    assert all(len(curve) == 2 for curve in results["runs"][0]["curves"].values())
    assert results["settings"]["sample"] and results["settings"]["learning_rate"] == 1e-4
    assert results["versions"]["torch"] and results["hardware"]["threads"] == 1
    assert "generated" in out and "unrepeated" in out and "paper" not in out
    assert err.count(" epoch 2/2 ") == 2 and "epoch 2" not in out


def test_the_saved_weights_are_the_best_epochs(tiny, run_script, tmp_path, monkeypatch):
    real, snapshots = score, []

    def pretended(model, domain, split):  # one domain, so a call an epoch, then two to finish
        snapshots.append(model.shared.weight.detach().clone())
        scripted = [60, 80, 80, 70, None, 80][len(snapshots) - 1]
        return {"accuracy": scripted} if scripted else real(model, domain, split)

    monkeypatch.setattr("mdat.paper.run.score", pretended)
    results = run_script(train_amazon, tmp_path, "--folds", 2, "--domains", "cars", "--epochs", 4)
    assert (results["runs"][0]["epoch"], results["dev_average"]) == (2, 80)
    assert [path.name for path in tmp_path.glob("*.pt")] == ["fold-2-seed-0.pt"]
    model, _ = load_weights(tmp_path / "fold-2-seed-0.pt")
    assert [torch.equal(model.shared.weight, w) for w in snapshots] == [0, 1, 0, 0, 1, 1]
    test = data.load_amazon(["cars"], sample=True).fold(2).test["cars"]
    assert real(model, "cars", test)["accuracy"] == results["average"]


def test_dev_only_never_scores_the_test_rows(tiny, run_script, tmp_path, monkeypatch, capsys):
    adaptation = data.AmazonReviews.adaptation

    def without_test(reviews, target):
        dataset = adaptation(reviews, target)
        dataset.test[target] = dataset.test[target].take(np.arange(3))
        dataset.test[target].rows.ids.fill_(10**6)  # which no model can read
        return dataset

    monkeypatch.setattr(data.AmazonReviews, "adaptation", without_test)
    results = run_script(msuda, tmp_path, "--dev-only")
    assert results["average"] is None and 0 < results["dev_average"] <= 100
    assert [run["target"] for run in results["runs"]] == list(generated.DOMAINS)
    assert "development" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("script", "flags", "saves"),
    [
        (train_fdu, ["--discrepancy", "centroid", "--semi-supervised"], 1),
        (train_amazon, ["--folds", 0, 1], 3),  # in the second run
        (msuda, ["--target", "cars"], 2),  # after the last epoch
    ],
    ids=["fdu", "amazon", "msuda"],
)
@pytest.mark.slow
def test_ctrl_c_then_the_same_command_reaches_the_same_result(
    script, flags, saves, tiny, interrupt, run_script, tmp_path, capsys
):
    run_script(script, tmp_path / "whole", *flags)
    interrupt(lambda: run_script(script, tmp_path / "resumed", *flags), saves)
    capsys.readouterr()
    run_script(script, tmp_path / "resumed", *flags)
    err = capsys.readouterr().err
    assert "resuming after epoch" in err and "epoch 1/2" not in err
    assert_same_outcome(tmp_path / "whole", tmp_path / "resumed")


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_kill_9_then_the_same_command_reaches_the_same_result(small, tmp_path):
    flags = ["--sample", "--epochs", "3", "--domains", "cars", "--folds", "0", "--out"]
    command = [sys.executable, "-c", KILLED, *flags, tmp_path / "killed"]
    assert subprocess.run(command, cwd=ROOT).returncode == -signal.SIGKILL
    assert (tmp_path / "killed" / "fold-0-seed-0.checkpoint.pt").exists()
    for name in ("killed", "whole"):
        train_amazon.main([*flags, str(tmp_path / name)])
    assert_same_outcome(tmp_path / "killed", tmp_path / "whole")


def test_more_folds_and_trials_add_runs_and_fewer_lose_none(tiny, run_script, tmp_path):
    run = partial(run_script, train_amazon, tmp_path, "--epochs", 1, "--domains", "cars")
    first, more = run("--folds", 1), run("--folds", "0,1", "--trials", 2)
    assert len(more["runs"]) == 4 and more["runs"][0] == first["runs"][0]
    assert run("--folds", 0) == more


def test_changed_settings_are_refused(tiny, run_script, tmp_path, refusal):
    run_script(train_amazon, tmp_path, "--folds", 0)
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.name != ".lock"}
    for change in (
        "--alpha 1",
        "--epochs 3",
        "--seed 1",
        "--dev-only",
        "--domains cars",
        "--no-averaging",
    ):
        flags = change.split()
        message = refusal(train_amazon.main, "--sample", "--epochs", 2, "--out", tmp_path, *flags)
        assert f"{flags[0][2:].removeprefix('no-').replace('-', '_')} was" in message
        assert all(path.read_bytes() == content for path, content in before.items())


def test_a_checkpoint_alone_also_fixes_the_settings(tmp_path):
    Folder(tmp_path, {"alpha": 0.5}).save_checkpoint("seed-0", {"curves": []})
    with pytest.raises(UserError, match="alpha was"):
        next(unfinished(Folder(tmp_path, {}).trials({"": None}, [0])))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("results.json", b'{"format": 1, "sett', "damaged"),
        ("results.json", b"[1, 2]", "damaged"),
        ("results.json", b'{"format": 5}', "newer"),
        ("seed-0.checkpoint.pt", b"PK\x03\x04 cut", "damaged"),
        ("seed-0.checkpoint.pt", b"", "damaged"),
    ],
)
def test_a_file_that_is_not_ours_is_named_and_kept(name, content, cause, small, tmp_path, refusal):
    (tmp_path / name).write_bytes(content)
    message = refusal(train_fdu.main, "--sample", "--out", tmp_path)
    assert name in message and cause in message
    assert (tmp_path / name).read_bytes() == content


def test_a_failed_write_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    folder = Folder(tmp_path, {})
    folder.save_checkpoint("run", {"epoch": 1})

    def full_disk(_, file):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(torch, "save", full_disk)
    with pytest.raises(UserError, match="No space"):
        folder.save_checkpoint("run", {"epoch": 2})
    assert folder.checkpoint("run") == {"epoch": 1} and len(list(tmp_path.iterdir())) == 1


def test_two_runs_cannot_share_a_folder(small, tmp_path, refusal):
    with FileLock(tmp_path / ".lock"):
        assert "another run" in refusal(train_fdu.main, "--sample", "--out", tmp_path)


@pytest.mark.parametrize(
    ("script", "flags", "cause"),
    [
        (train_amazon, ["--folds", 5], "0, 1, 2, 3, 4"),
        (train_amazon, ["--domains", "books"], "phones, batteries, cars"),
        (train_amazon, ["--epochs", 0], "1 or more"),
        (train_amazon, ["--alpha", "nan"], "finite"),
        (train_amazon, ["--seed", -1], "from 0"),
        (train_amazon, ["--out", __file__], "is a file"),
        (train_fdu, ["--trials", "two"], "invalid int"),
        (train_fdu, ["--embeddings", "nowhere.txt"], "no such file"),
        (msuda, ["--domains", "cars"], "needs a source"),
        (msuda, ["--domains", "cars", "phones", "--target", "batteries"], "phones, cars"),
    ],
)
def test_a_wrong_flag_gets_one_line(script, flags, cause, small, refusal):
    assert cause in refusal(script.main, "--sample", *flags)


def test_the_table_gives_the_papers_figure_and_the_gap():
    def run(target, seed, accuracy):
        return {"seed": seed, "domains": {target: {"accuracy": accuracy}}}

    paper = {"a": 80.0, "b": 90.0, "average": 85.0}
    runs = [run("b", 0, 88), run("a", 0, 80), run("a", 1, 84), run("b", 1, 88), run("a", 2, 82)]
    assert report.table(report.summarise(runs, "ab"), paper).splitlines() == [
        "domain            test  paper    gap",
        "a        82.00 +- 2.00  80.00  +2.00",
        "b        88.00 +- 0.00  90.00  -2.00",
        "average  85.00 +- 1.41  85.00  +0.00",  # the spread of the two whole trials, 84 and 86
    ]
    partial = report.table(report.summarise(runs[:1], "ab"), paper)
    assert partial.splitlines()[-1].split() == ["average", "88.00", "-", "-"]


def test_no_weights_keeps_the_results_and_deletes_nothing(tiny, run_script, tmp_path, capsys):
    run = partial(run_script, train_amazon, tmp_path, "--domains", "cars", "--folds")
    run(0)
    assert len(run(0, 1, "--no-weights")["runs"]) == 2
    assert [file.name for file in tmp_path.glob("*.pt")] == ["fold-0-seed-0.pt"]
    assert "--no-weights" not in capsys.readouterr().err
    run(0, 1)
    assert "fold-1-seed-0 ran with --no-weights" in capsys.readouterr().err


def test_the_time_left_is_that_of_all_the_runs(tiny, run_script, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("mdat.paper.run.time", Mock(perf_counter=count(0, 60).__next__))
    run_script(train_amazon, tmp_path, "--domains", "cars", "--folds", 0, 1)
    assert re.findall(r"(\S+) left", capsys.readouterr().err) == [
        "03:00",
        "02:00",
        "01:00",
        "00:00",
    ]
