import torch
from torch import nn
from torch.testing import assert_close

from mdat.fast import optimizers
from mdat.fast.optimizers import Adam, descend


def test_lazy_adam_is_adam_when_every_row_has_a_gradient():
    start = torch.randn(optimizers.BLOCK // 2 + 3, 4)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    lazy, stock = Adam([ours], 0.01), torch.optim.Adam([theirs], 0.01)
    for _ in range(5):
        theirs.grad = torch.randn_like(start)
        ours.grad = theirs.grad.to_sparse(1)
        lazy.step()
        stock.step()
    assert_close(ours, theirs)


def test_lazy_adam_is_torchs_sparse_adam_when_rows_are_missing():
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
