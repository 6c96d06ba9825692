import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mdat.fast.optimizers import Adam, descend


@pytest.fixture(params=[pytest.param("compiled", marks=pytest.mark.slow), "operators"])
def both_ways(request, monkeypatch):
    if request.param == "operators":
        monkeypatch.setenv("MDAT_COMPILE", "0")


def test_lazy_adam_is_adam_when_every_row_has_a_gradient(both_ways):
    start = torch.randn(23, 37)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    lazy, stock = Adam([ours], 0.01), torch.optim.Adam([theirs], 0.01)
    for _ in range(5):
        theirs.grad = torch.randn_like(start)
        ours.grad = theirs.grad.to_sparse(1)
        lazy.step()
        stock.step()
    assert_close(ours, theirs)


def test_lazy_adam_is_torchs_sparse_adam_when_rows_are_missing(both_ways):
    start = torch.randn(20, 4)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    lazy, stock = Adam([ours], 0.01), torch.optim.SparseAdam([theirs], 0.01)
    for _ in range(8):
        used = (torch.rand(20, 1) < 0.3) & (torch.arange(20)[:, None] > 0)
        gradient = ((torch.rand(20, 4) + 0.5) * used).to_sparse(1)
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        lazy.step()
        stock.step()
    assert_close(ours, theirs)
    assert torch.equal(ours[0], start[0]) and not torch.equal(ours, start)


def test_a_transposed_gradient_moves_the_right_weights():
    weight, slope = nn.Parameter(torch.zeros(3, 4)), torch.randn(4, 3)
    descend(Adam([weight], 0.1), (weight.T * slope).sum())
    assert_close(weight.data, -0.1 * slope.T.sign())


@pytest.mark.parametrize(
    "options", [{"betas": (0.5, 0.6), "eps": 0.1}, {"weight_decay": 0.5}, {"amsgrad": True}]
)
def test_a_groups_own_options_count_and_its_state_is_torchs(options):
    ours, theirs = ([nn.Parameter(torch.ones(5)) for _ in "12"] for _ in "12")
    fast, stock = (
        kind([{"params": pair[:1]}, {"params": pair[1:], "lr": 0.3, **options}], 0.1)
        for kind, pair in ((Adam, ours), (torch.optim.Adam, theirs))
    )
    for _ in range(3):
        slope = torch.randn(5)
        descend(fast, sum(ours) @ slope)
        descend(stock, sum(theirs) @ slope)
    assert_close(ours, theirs)
    assert_close(fast.state_dict()["state"], stock.state_dict()["state"])


@pytest.mark.slow
def test_adam_does_not_import_torchs_compiler():
    code = """
import sys, torch
from mdat.fast.optimizers import Adam, descend
for dtype in (torch.float32, torch.float64):
    weight = torch.ones(1, dtype=dtype, requires_grad=True)
    descend(optimizer := Adam([weight], 0.1), weight.sum())
    optimizer.load_state_dict(optimizer.state_dict())
sys.exit("torch._dynamo" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)
