"""Runs spread over torchrun's ranks: two processes on loopback."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from mdat import train_amazon
from mdat.checkpoints import load_weights
from mdat.paper.folder import Folder, unfinished

ROOT = Path(__file__).parents[2]
# The Amazon script, made small. With KILL set, rank 1 dies as it starts its second run.
SCRIPT = """
import os, signal
from mdat import train_amazon
from mdat.paper import generated, report
generated.ROWS, train_amazon.HIDDEN = {"train": 210, "test": 20, "unlabel": 10}, (16, 8)
train_amazon.BATCH_SIZE, train = 32, train_amazon.train

def watched(run):
    if os.environ.get("KILL") and run.name == "fold-3-seed-0":
        os.kill(os.getpid(), signal.SIGKILL)
    with open(os.environ["LOG"], "a") as log:
        print(os.environ["RANK"], run.name, file=log)
    return train(run)

report.find_spec = lambda *_: None
train_amazon.train = watched
train_amazon.main()
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_two_ranks_match_one_process_and_a_restart_repeats_no_run(small, tmp_path, capsys):
    (tmp_path / "script.py").write_text(SCRIPT)
    flags = ["--sample", "--epochs", "2", "--out"]

    def torchrun(log, *options, **env):
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        env |= {"PYTHONPATH": str(ROOT), "LOG": str(tmp_path / log)}
        command = [*launcher, *options, tmp_path / "script.py", *flags, tmp_path / "two"]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
        return done, [line.split() for line in (tmp_path / log).read_text().splitlines()]

    # Forked ranks need not import torch again. The restart launches its ranks as a user's does.
    killed, started = torchrun("first", "--run-path", "--start-method=fork", KILL="1")
    assert killed.returncode and signal.SIGKILL.name in killed.stderr
    finished = {path.name.removesuffix(".run.json") for path in tmp_path.glob("two/*.run.json")}
    assert ["1", "fold-1-seed-0"] in started and "fold-1-seed-0" in finished

    restarted, started = torchrun("second")
    assert restarted.returncode == 0, restarted.stderr
    assert sorted([*finished, *(n for _, n in started)]) == [f"fold-{k}-seed-0" for k in range(5)]

    train_amazon.main([*flags, str(tmp_path / "one")])
    assert restarted.stdout == capsys.readouterr().out  # one table, and the same
    found = []
    for out in (tmp_path / "one", tmp_path / "two"):
        results = json.loads((out / "results.json").read_text())
        for run in results["runs"]:
            del run["seconds"], run["peak_memory_mb"]
            del run["code_hash"]  # SCRIPT wraps the loop
        weights = {path.name: load_weights(path)[0].state_dict() for path in out.glob("*.pt")}
        found.append((results, sorted(os.listdir(out)), weights))
    assert found[0][:2] == found[1][:2]
    torch.testing.assert_close(found[0][2], found[1][2], rtol=0, atol=0)


def test_one_process_takes_over_what_a_killed_rank_left(tmp_path):
    left = {"format": 1, "settings": {}, "run": {"name": "b-seed-0", "by": "a rank"}}
    (tmp_path / "b-seed-0.run.json").write_text(json.dumps(left))
    for trial in unfinished(Folder(tmp_path, {}).trials({"a": None, "b": None}, [0])):
        trial.finish({"by": "us"})
    runs = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert {run["name"]: run["by"] for run in runs} == {"a-seed-0": "us", "b-seed-0": "a rank"}
    assert not list(tmp_path.glob("*.run.json"))
