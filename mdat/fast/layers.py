"""The extractors' first layers, where nearly all the arithmetic is.

Each stands under its plain definition, and the tests hold it to the same outputs and gradients.
Nothing here waits for a GPU, as every shape follows from the rows' lengths, which stay on the host.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdat.fast.build import compiled, kernels, launch
from mdat.rows import BLANK, Rows, offsets_of, ranges, upload


def plain_convolve_max(rows: Rows, weight: Tensor, widths: Sequence[int]) -> Tensor:
    """Each kernel's best score over each document: (rows, len(widths) * kernels).

    `weight` is (sum(widths), kernels, dimension): a slice per position of each width in turn.
    A window starts at every token, and reads zero vectors past the document's end.
    """
    assert rows.vectors is not None, "a convolution reads embedded text"
    ids, padding = rows.padded()
    text = F.embedding(ids, rows.vectors, padding_idx=BLANK).mT  # (rows, dimension, time)
    best = []
    for part in weight.split([*widths]):
        scores = F.conv1d(F.pad(text, (0, len(part) - 1)), part.permute(1, 2, 0))
        best.append(scores.masked_fill(padding[:, None], -torch.inf).max(2).values)
    return torch.cat(best, 1)


def convolve_max(rows: Rows, weight: Tensor, widths: Sequence[int]) -> Tensor:
    """The same, with no padding. Each of `rows.vectors` is multiplied by the kernels once.

    A window's score is a sum of those products, and only the best window has a gradient.
    """
    assert rows.vectors is not None, "a convolution reads embedded text"
    # The documents in one run, with blanks between them so that no window sees two.
    windows, device = np.maximum(rows.lengths, 1), weight.device
    starts = offsets_of(windows + max(widths) - 1)
    places = upload(ranges(starts[:-1], rows.lengths), device)
    text = rows.ids.new_full((starts[-1],), BLANK).index_copy_(0, places, rows.ids)
    if compiled(rows.vectors, weight):
        return _Convolution.apply(rows.vectors, weight, np.array(widths, np.int64), text, starts)

    words = text[upload(ranges(starts[:-1], windows)[:, None] + np.arange(max(widths)), device)]
    every, firsts = torch.arange(len(words), device=device), upload(offsets_of(windows), device)
    best = []
    for part in weight.split([*widths]):
        width = len(part)
        products = (rows.vectors @ part.flatten(0, 1).T).view(-1, part.shape[1])
        terms = words[:, :width] * width + torch.arange(width, device=device)  # (windows, width)
        scores = F.embedding_bag(terms, products.detach(), mode="sum")  # (windows, kernels)
        # Mode 2 is "max"; unlike F.embedding_bag, this form also returns who won.
        winners = torch.embedding_bag(scores, every, firsts[:-1], mode=2)[3]  # (rows, kernels)
        won = products.gather(0, terms[winners].mT.flatten(0, 1))
        best.append(won.unflatten(0, (-1, width)).sum(1))
    return torch.cat(best, 1)


def embed(rows: Rows, vectors: Tensor) -> Rows:
    """As `replace(rows, vectors=vectors)`, but with only the vectors that the rows use."""
    return embed_each([rows], vectors)[0]


def embed_each(parts: Sequence[Rows], vectors: Tensor) -> list[Rows]:
    """`embed` for several at once, so that the whole table gets one gradient and not many."""
    words, ids = zip(*(_distinct(part.ids) for part in parts), strict=True)
    tables = F.embedding(torch.cat(words), vectors, padding_idx=BLANK).split([*map(len, words)])
    return [replace(p, ids=i, vectors=t) for p, i, t in zip(parts, ids, tables, strict=True)]


def _distinct(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The different ids, BLANK first, and `ids` as places among them."""
    if not ids.is_cpu:  # finding the repeats would wait for the GPU
        return F.pad(ids, (1, 0), value=BLANK), torch.arange(1, len(ids) + 1, device=ids.device)
    used = np.zeros(ids.numpy().max(initial=BLANK) + 1, bool)
    used[ids.numpy()] = used[BLANK] = True
    words, places = np.flatnonzero(used), np.empty(len(used), np.int64)
    places[words] = np.arange(len(words))
    return torch.from_numpy(words), torch.from_numpy(places[ids.numpy()])


class _Convolution(torch.autograd.Function):
    """`convolve_max` in `convolution.c`."""

    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, weight: Tensor, widths: np.ndarray, text: Tensor, starts: Any
    ) -> Tensor:
        (words, dimension), size, rows = vectors.shape, weight.shape[1], len(starts) - 1
        if widths.min() < 1 or weight.shape != (widths.sum(), size, dimension):  # C checks nothing
            raise ValueError("the weight must be (sum(widths), kernels, dimension)")
        if text.numpy().min(initial=BLANK) < 0 or text.numpy().max(initial=BLANK) >= words:
            raise IndexError("a token has no word vector")
        lanes, threads = kernels().width, torch.get_num_threads()
        ctx.vectors = F.pad(vectors.detach(), (0, -dimension % lanes)).contiguous()
        ctx.weight, best = weight.detach().contiguous(), weight.new_empty(rows, len(widths) * size)
        ctx.layer = (  # the first fields of Layer
            *(ctx.vectors, words, dimension, ctx.vectors.shape[1], text, starts, rows),
            *(widths.max() - 1, ctx.weight, widths, len(widths), size),
            torch.empty_like(best, dtype=torch.int32),
        )
        room = lanes * (5 * dimension + (words + 8) * widths.max())  # a tile, and its products
        jobs, scratch = len(widths) * -(-size // lanes), best.new_empty(threads, room)
        launch("convolve", jobs, threads, *ctx.layer, best, scratch, room)
        return best

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        threads = torch.get_num_threads()
        shares = min(threads, 8)  # each has a gradient of its own for every word
        to_weight = torch.empty_like(ctx.weight)
        to_words = gradient.new_empty(shares, *ctx.vectors.shape)
        room = 2 * ctx.vectors.shape[1] + 8 * len(gradient)  # two rows, and a Winner for each row
        given = *ctx.layer, gradient.detach().contiguous(), gradient.new_empty(threads, room), room
        launch("convolve_backward", shares, threads, *given, to_weight, to_words, shares)
        return reduce(Tensor.add_, to_words)[:, : to_weight.shape[2]], to_weight, None, None, None


def drop(values: Tensor, share: float) -> Tensor:
    """As `F.dropout`, whose Bernoulli draws take three times as long as uniform ones on a CPU."""
    if values.is_cpu and 0 < share < 1:
        return values * torch.rand_like(values).ge_(share).div_(1 - share)
    return F.dropout(values, share)


def plain_bag_linear(rows: Rows, weight: Tensor, dropout: float) -> Tensor:
    """A linear layer on bags of features, after dropout. `weight` is (features, outputs)."""
    return F.dropout(rows.dense(len(weight)), dropout) @ weight


def bag_linear(rows: Rows, weight: Tensor, dropout: float, sparse: bool = False) -> Tensor:
    """The same, as a sum of `weight`'s rows. With `sparse`, so is its gradient on a CPU."""
    assert rows.counts is not None, "this layer reads bags of features, not token ids"
    counts = drop(rows.counts, dropout)
    if sparse and weight.is_cpu:
        live = np.flatnonzero(counts.numpy())  # dropout leaves zeros
        entries = rows.ids.numpy()[live], counts.numpy()[live], live.searchsorted(rows.offsets)
        return _SparseLinear.apply(weight, *entries)
    return _sums(weight, rows.ids, counts, rows.offsets[:-1])


class _SparseLinear(torch.autograd.Function):
    """A weighted sum of rows, whose gradient lists each used row once."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, ids: Any, counts: Any, offsets: np.ndarray) -> Tensor:
        ctx.entries, ctx.shape = (ids, counts, offsets), weight.shape
        return _sums(weight.detach(), ids, counts, offsets[:-1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ids, counts, offsets = ctx.entries
        owners = np.arange(len(gradient)).repeat(np.diff(offsets))
        order = ids.argsort(kind="stable")
        firsts = np.flatnonzero(np.diff(ids[order], prepend=-1))  # each used row's first entry
        index = torch.from_numpy(ids[order[firsts]])[None]
        values = _sums(gradient, owners[order], counts[order], firsts)
        flags: dict = {"is_coalesced": True, "check_invariants": False}
        return torch.sparse_coo_tensor(index, values, ctx.shape, **flags), None, None, None


def _sums(table: Tensor, *entries: np.ndarray | Tensor) -> Tensor:
    """For each run of entries from one offset to the next, the sum of `weights * table[index]`."""
    index, weights, offsets = (upload(part, table.device) for part in entries)
    return F.embedding_bag(index, table, offsets, mode="sum", per_sample_weights=weights)
