"""The extractors' first layers, where nearly all the arithmetic is.

These are the CPU's forms. `uncompiled.py` has the convolution for a machine without a C compiler,
and `stacked.py` the GPU's forms. `models.py` states the same layers in plain PyTorch, and the
tests hold every form to its outputs and gradients.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdat.fast import compiled, stacked, uncompiled
from mdat.fast.uncompiled import SHARES, weighted_sums
from mdat.rows import BLANK, Rows, distinct, offsets_of, ranges, upload


def embed(rows: Rows, vectors: Tensor) -> Rows:
    """Attach word vectors to text: on a CPU, only those it uses, which keeps gradients small."""
    if stacked.suits(vectors):
        return replace(rows, vectors=vectors)
    words, ids = map(torch.from_numpy, distinct(rows.ids.numpy()))
    return replace(rows, ids=ids, vectors=F.embedding(words, vectors, padding_idx=BLANK))


def convolve_max(parts: Sequence[Rows], weights: Sequence[Tensor], widths: Sequence[int]) -> Tensor:
    """Each kernel's best score over each document: (rows, len(widths) * kernels).

    Each part of one embedded text has its own weight, (sum(widths), kernels, dimension): a slice
    per position of each width in turn. A window starts at every token and reads zero vectors past
    the document's end. An empty document has one window.
    """
    if stacked.suits(weights[0]):
        return stacked.convolve_max(parts, weights, widths)
    vectors = parts[0].vectors
    assert vectors is not None, "the CNN reads embedded text"
    if compiled.suits(vectors, *weights):
        return _Convolution.apply(vectors, parts, widths, *weights)
    return uncompiled.convolve_max(parts, weights, widths)


def bag_linear(rows: Rows, weight: Tensor, sparse: bool) -> Tensor:
    """`counts @ weight` for bags of features; `weight` is (features, outputs).

    With `sparse`, the gradient on a CPU holds only the rows of `weight` that the batch uses.
    """
    assert rows.counts is not None
    if sparse and not stacked.suits(weight):
        return _SparseLinear.apply(weight, rows)
    return weighted_sums(weight, rows.ids, rows.counts, upload(rows.offsets[:-1], weight.device))


class _Convolution(torch.autograd.Function):
    """Each part's distinct words are multiplied by its kernels once, in `convolution.c`."""

    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, parts: Sequence[Rows], widths: Sequence[int], *weights: Tensor
    ) -> Tensor:
        (vocabulary, dimension), kernels = vectors.shape, weights[0].shape[1]
        rows, widest, lanes = Rows.join(parts), max(widths), compiled.lanes()
        ids = rows.ids.numpy()
        # C checks nothing.
        shapes = [(sum(widths), kernels, dimension)] * len(parts)
        if min(widths) < 1 or [weight.shape for weight in weights] != shapes:
            raise ValueError("each part needs a weight of (sum(widths), kernels, dimension)")
        if ids.min(initial=BLANK) < 0 or ids.max(initial=BLANK) >= vocabulary:
            raise IndexError("a token has no word vector")

        # The documents in one run, with blanks between them so that no window sees two.
        starts = offsets_of(np.maximum(rows.lengths, 1) + widest - 1)
        part_rows = offsets_of([len(part) for part in parts])
        shifts = np.arange(len(parts) + 1) * vocabulary  # each part's words count as its own
        text = (BLANK + shifts[:-1]).repeat(np.diff(starts[part_rows]))
        text[ranges(starts[:-1], rows.lengths)] += ids - BLANK
        keys, text = distinct(text)
        ctx.words, part_words = keys % vocabulary, keys.searchsorted(shifts)

        padded = F.pad(vectors, (0, -dimension % lanes)).contiguous()
        ctx.weights, ctx.shape = [weight.contiguous() for weight in weights], vectors.shape
        best = vectors.new_empty(len(rows), len(widths) * kernels)
        ctx.layer = (  # the fields of Layer
            *(padded, dimension, padded.shape[1], ctx.words, text, starts, widest - 1),
            *(part_rows, part_words, compiled.struct(ctx.weights), np.array(widths, np.int64)),
            *(len(widths), kernels, torch.empty_like(best, dtype=torch.int32)),
        )
        # A tile of the weight, then its products with a part's words.
        scratch = _scratch(5 * dimension + (np.diff(part_words).max() + 8) * widest)
        jobs = len(parts) * len(widths) * -(-kernels // lanes)
        compiled.run("convolve", jobs, *ctx.layer, *scratch, best)
        return best

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (padded, *_), parts, words = ctx.layer, len(ctx.weights), torch.from_numpy(ctx.words)
        shares = min(-(-torch.get_num_threads() // parts), SHARES)
        to_weights = [torch.empty_like(weight) for weight in ctx.weights]
        to_words = padded.new_empty(shares, len(words), padded.shape[1])
        scratch = _scratch(2 * padded.shape[1] + 2 * len(gradient))  # two rows, and the Winners
        found = gradient.contiguous(), compiled.struct(to_weights), to_words, shares, len(words)
        compiled.run("convolve_backward", parts * shares, *ctx.layer, *scratch, *found)
        to_vectors = torch.zeros_like(padded)
        for share in to_words:
            to_vectors.index_add_(0, words, share)
        return to_vectors[:, : ctx.shape[1]], None, None, *to_weights


def _scratch(vectors: int) -> tuple[Tensor, int]:
    """Room for this many of the CPU's vectors for each thread, and a thread's size in numbers."""
    size = int(vectors) * compiled.lanes()
    return torch.empty(torch.get_num_threads(), size, dtype=torch.float32), size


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
