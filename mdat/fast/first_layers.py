"""The extractors' first layers, where nearly all the arithmetic is.

These are the CPU's forms. `uncompiled.py` has the convolution for a machine without a C compiler,
and `stacked.py` the GPU's forms. `models.py` states the same layers in plain PyTorch, and the
tests hold every form to its outputs and gradients.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdat.fast import stacked
from mdat.rows import Rows, upload


def weighted_sums(table, index, weights, offsets):
    return F.embedding_bag(index, table, offsets, mode="sum", per_sample_weights=weights)


def bag_linear(rows: Rows, weight: Tensor, sparse: bool) -> Tensor:
    """`counts @ weight` for bags of features; `weight` is (features, outputs).

    With `sparse`, the gradient on a CPU holds only the rows of `weight` that the batch uses.
    """
    assert rows.counts is not None
    if sparse and not stacked.suits(weight):
        return _SparseLinear.apply(weight, rows)
    return weighted_sums(weight, rows.ids, rows.counts, upload(rows.offsets[:-1], weight.device))


class _SparseLinear(torch.autograd.Function):
    """A weighted sum of rows, whose gradient lists each used row once."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: Rows) -> Tensor:
        assert rows.counts is not None
        live = np.flatnonzero(rows.counts.numpy() != 0)  # dropout leaves zeros
        ids, counts = rows.ids.numpy()[live], rows.counts.numpy()[live]
        offsets = live.searchsorted(rows.offsets)
        ctx.entries, ctx.shape = (ids, counts, offsets), weight.shape
        return weighted_sums(weight.detach(), *map(torch.from_numpy, (ids, counts, offsets[:-1])))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ids, counts, offsets = ctx.entries
        owners = np.arange(len(gradient)).repeat(np.diff(offsets))
        order = ids.argsort(kind="stable")
        firsts = np.flatnonzero(np.diff(ids[order], prepend=-1))  # each used row's first entry
        entries = owners[order], counts[order], firsts
        values = weighted_sums(gradient, *map(torch.from_numpy, entries))
        index = torch.from_numpy(ids[order[firsts]])[None]
        sparse = torch.sparse_coo_tensor(
            index, values, ctx.shape, is_coalesced=True, check_invariants=False
        )
        return sparse, None
