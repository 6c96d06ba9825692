"""The speed benchmark's bookkeeping. No test here depends on a time."""

import json

import pytest
import torch

import train_amazon
from experiments import speed
from experiments.profiling import limits
from experiments.profiling.timing import Steps
from mdat import data
from mdat.paper import generated


@pytest.mark.slow
def test_the_speed_benchmark_runs_on_the_sample(small, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(limits, "start_up", lambda *job: limits._first_steps(*job, 0.0))
    monkeypatch.setattr(limits, "FACTOR", 2)
    speed.main(["--sample", "--steps", "1", "--rounds", "1", "--out", str(tmp_path)])
    results = json.loads((tmp_path / "results.json").read_text())
    assert set(results["speedup"]) == set(speed.TITLES)
    out = capsys.readouterr().out
    assert all(
        text in out for text in ("generated", "peak memory", "GFLOP/s", "the domains", "waits")
    )


def test_the_work_of_a_step_is_counted(small):
    dataset = data.load_amazon(["cars"], sample=True).fold(0)
    steps = Steps(train_amazon, dataset, 1, torch.device("cpu"))
    extractors, head = 2 * 16 * 8 + 8 * (128 + 64), 192 * 192 + 192 * 2
    # Forward and two gradients; C' has no weight gradient on line 5, and on line 6 none for x.
    products = 3 * (extractors + head) + 2 * head + (3 * head - 192 * 192)
    work = limits.work(steps)
    assert work["gflop"] == pytest.approx(2 * 64 * products / 1e9)
    dense = extractors + 2 * (16 + 8) + 128 + 64 + 2 * (head + 192 + 2)
    assert 0 < work["gb"] * 1e9 / (8 * 4) - dense <= 2 * 16 * dataset.inputs


def test_each_growth_changes_its_own_size_tenfold(small):
    dataset = data.load_fdu(generated.DOMAINS, sample=True)

    def sizes(what):
        grown = limits.grown(dataset, what)
        return torch.tensor([grown.corpus().lengths.mean(), grown.inputs, len(grown.train)])

    ratios = [sizes(what) / sizes(None) for what in ("length", "vocabulary", "domains")]
    torch.testing.assert_close(torch.stack(ratios), 1 + 9 * torch.eye(3).double(), atol=0, rtol=0.1)
