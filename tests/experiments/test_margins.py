"""The margin theory's quantities: equations 7 to 13, and 16, and Theorem 4.4."""

import json
from math import log, sqrt

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from experiments import bound, margins
from experiments.margins import (
    estimate_discrepancy,
    estimate_rademacher,
    margin,
    margin_disparity,
    margin_error,
    ramp_loss,
)
from mdat import train_amazon

RHO = log(4)


def test_the_margin_error_by_hand():
    scores = torch.tensor([[3.0, 1.0, 0.0], [0.0, 1.0, 0.5], [2.0, 0.0, 3.0]])
    labels = torch.tensor([0, 1, 0])
    assert margin(scores, labels).tolist() == [1.0, 0.25, -0.5]
    assert margin_error(scores, labels, 1.0) == pytest.approx((0 + 0.75 + 1) / 3)
    assert margin_error(scores, labels, 0.0) == pytest.approx(1 / 3)


@given(st.integers(0, 1000), st.floats(0.01, 5), st.floats(0.01, 5))
def test_the_disparity_bounds_disagreement_and_grows_with_the_margin(seed, rho, more):
    one, other = torch.randn(2, 30, 4, generator=torch.Generator().manual_seed(seed))
    disagreement = (one.argmax(1) != other.argmax(1)).float().mean().item()
    found = [margin_disparity(one, other, r) for r in (0, rho, rho + more)]
    assert found[0] == pytest.approx(disagreement)
    assert found == sorted(found) and found[-1] <= 1
    assert ramp_loss(torch.tensor([rho + more]), rho) == 0


def rows(shift):
    """Rows to fit on and rows to score on. The classifier reads only the unshifted feature."""
    samples = []
    for _ in range(2):
        features = torch.randn(1500, 8) + torch.tensor([0, shift, *[0] * 6])
        samples.append((features, torch.stack([features[:, 0], -features[:, 0]], 1)))
    return tuple(samples)


def test_the_discrepancy_is_near_zero_within_a_distribution_and_grows_with_a_shift(monkeypatch):
    monkeypatch.setattr(margins, "FIT_STEPS", 150)
    monkeypatch.setattr(margins, "FIT_RATE", 0.02)
    same, near, far = (estimate_discrepancy(rows(0), rows(shift), RHO) for shift in (0, 1, 5))
    assert abs(same) < 0.03 and 0.15 < near < 0.45 and 0.75 < far <= 1


def test_the_rademacher_estimate_of_linear_heads_meets_the_closed_form(monkeypatch):
    """On n orthogonal unit rows, weights of norm w follow any signs with a mean of w / sqrt(n)."""
    monkeypatch.setattr(margins, "SIGN_RATE", 0.1)
    head = nn.Linear(25, 1, bias=False)
    head.weight.data = 3 * nn.functional.normalize(torch.randn(1, 25))
    found = estimate_rademacher(head, torch.eye(25), lambda scores: scores[:, 0])
    assert 0.59 < found <= 0.6 + 1e-6


@pytest.mark.slow
def test_the_bound_sums_the_theorems_terms(
    tiny, run_script, tmp_path, monkeypatch, capsys, refusal
):
    monkeypatch.setattr(margins, "FIT_STEPS", 2)
    monkeypatch.setattr(bound, "estimate_rademacher", lambda *_: 0.5)
    run_script(train_amazon, tmp_path, "--folds", 0)
    bound.main([str(tmp_path), "--out", str(tmp_path)])
    out = capsys.readouterr().out
    assert "not below 1" in out and "Lambda is unknown" in out and "Only an estimate" in out
    (run,) = json.loads((tmp_path / "bound/results.json").read_text())["runs"]
    confidence = sqrt(log(120) / (2 * 144))  # delta is 1/60, and three folds are 144 rows
    fitted = sum(d["margin_error"] + d["discrepancy"] for d in run["domains"].values()) / 3
    assert run["sum"] == pytest.approx(fitted + (8 + 2 + 2) * 0.5 / log(4) + 3 * confidence)

    assert "above 0" in refusal(bound.main, tmp_path, "--rho", 0)
    (tmp_path / "fold-0-seed-0.pt").unlink()
    for folder in (tmp_path, tmp_path / "bound", tmp_path / "absent"):
        assert "not the --out folder of train_amazon.py" in refusal(bound.main, folder)
