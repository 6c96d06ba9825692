"""The extractors' first layers, where nearly all the arithmetic is. Only torch operators.

`experiments/plain.py` states the same layers with `nn.Conv1d` and `nn.Linear`, and the tests
hold these to its outputs and gradients. `docs/speed.md` explains the approach.
(This file cannot be `kernels.py`: transformers imports a package of that name.)
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rows import BLANK, Rows, offsets_of, ranges

CHUNK = 16  # windows pooled at once; a document's windows are filled up to a multiple
BLOCK = 128 * CHUNK  # windows scored at once, so that their scores stay in the CPU's cache


def embed(rows: Rows, vectors: Tensor) -> Rows:
    """Attach word vectors to text: on a CPU, only those it uses, which keeps gradients small."""
    if vectors.device.type != "cpu":
        return replace(rows, vectors=vectors)
    words, ids = distinct(rows.ids)
    return replace(rows, ids=ids, vectors=F.embedding(words, vectors, padding_idx=BLANK))


def convolve_max(rows: Rows, weight: Tensor, widths: Sequence[int]) -> Tensor:
    """Each kernel's best score over each document: (rows, len(widths) * kernels).

    `weight` is (sum(widths), kernels, dimension): a slice per position of each width in turn.
    A window starts at every token and reads zero vectors past the document's end. An empty
    document has one window.
    """
    assert rows.vectors is not None
    if weight.device.type != "cpu":
        return masked_convolve_max(rows, weight, widths)
    rows = embed(rows, rows.vectors)
    positions, starts, windows, size = _lay_out(rows, max(widths))
    tokens = np.full(size, BLANK)
    tokens[positions] = rows.ids.numpy()
    return _TableConvolution.apply(rows.vectors, weight, widths, tokens, starts, windows)


def masked_convolve_max(rows: Rows, weight: Tensor, widths: Sequence[int]) -> Tensor:
    """`convolve_max` for a GPU: convolve all documents as one, skip the windows between them."""
    assert rows.vectors is not None
    positions, starts, windows, size = _lay_out(rows, max(widths))
    token_at, window_at, owner = (
        torch.from_numpy(index).to(weight.device, non_blocking=True)
        for index in (positions, ranges(starts, windows), np.arange(len(rows)).repeat(windows))
    )
    tokens = rows.ids.new_full((size,), BLANK).index_copy(0, token_at, rows.ids)
    text = F.embedding(tokens, rows.vectors, padding_idx=BLANK).T  # (dimension, size)
    convolved = [F.conv1d(text, part.permute(1, 2, 0)) for part in weight.split(list(widths))]
    scores = torch.cat([part.T.index_select(0, window_at) for part in convolved], 1)
    lowest = scores.new_full((len(rows), scores.shape[1]), -torch.inf)
    return lowest.scatter_reduce(0, owner[:, None].expand_as(scores), scores, "amax")


def bag_linear(rows: Rows, weight: Tensor, sparse: bool) -> Tensor:
    """`counts @ weight` for bags of features; `weight` is (features, outputs).

    With `sparse`, the gradient on a CPU holds only the rows of `weight` that the batch uses.
    """
    assert rows.counts is not None
    offsets = torch.from_numpy(rows.offsets[:-1]).to(weight.device, non_blocking=True)
    if sparse and weight.device.type == "cpu":
        return _SparseLinear.apply(weight, rows, offsets)
    return _weighted_sums(weight, rows.ids, rows.counts, offsets)


def distinct(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The different ids in order, BLANK first, and `ids` as positions among them. CPU only."""
    used = np.bincount(ids.numpy(), minlength=1) > 0
    used[BLANK] = True
    words = np.flatnonzero(used)
    position = np.empty(len(used), np.int64)
    position[words] = np.arange(len(words))
    return torch.from_numpy(words), torch.from_numpy(position[ids.numpy()])


def _lay_out(rows: Rows, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Put the documents in one run, with blanks between them so that no window sees two.

    Returns each token's position, each document's start and window count, and the run's size.
    """
    windows = np.maximum(rows.lengths, 1)
    bounds = offsets_of(windows + width - 1)
    return ranges(bounds[:-1], rows.lengths), bounds[:-1], windows, int(bounds[-1])


def _weighted_sums(
    table: Tensor, index: Tensor, weights: Tensor, offsets: Tensor | None = None
) -> Tensor:
    return F.embedding_bag(index, table, offsets, mode="sum", per_sample_weights=weights)


def _sums_by_key(
    table: Tensor, index: np.ndarray, weights: np.ndarray, keys: np.ndarray, size: int
) -> Tensor:
    """Row k of the result sums `weights * table[index]` over the entries whose key is k."""
    order = np.argsort(keys.astype(np.min_scalar_type(size)), kind="stable")  # a radix sort
    offsets = offsets_of(np.bincount(keys, minlength=size))[:-1]
    return _weighted_sums(table, *map(torch.from_numpy, (index[order], weights[order], offsets)))


class _TableConvolution(torch.autograd.Function):
    """Multiplies each distinct word by the kernels once; a window is a sum of those products."""

    @staticmethod
    def forward(
        ctx: Any,
        vectors: Tensor,
        weight: Tensor,
        widths: Sequence[int],
        tokens: np.ndarray,
        starts: np.ndarray,
        windows: np.ndarray,
    ) -> Tensor:
        kernels = weight.shape[1]
        chunks = -(-windows // CHUNK)
        last = (starts + windows - 1).repeat(chunks * CHUNK)
        at = np.minimum(ranges(starts, chunks * CHUNK), last)  # fills up with the last window
        words = tokens[at[:, None] + np.arange(max(widths))]  # (windows, widest)
        first_chunks = torch.from_numpy(offsets_of(chunks)[:-1])

        best, winners = [], []
        for width, part in zip(widths, weight.split(list(widths)), strict=True):
            table = vectors @ part.flatten(0, 1).T.contiguous()  # (words, width * kernels)
            index = torch.from_numpy(words[:, :width] * width + np.arange(width))
            score, window = _best_windows(table.view(-1, kernels), index, first_chunks)
            best.append(score)
            winners.append(window)
        ctx.save_for_backward(vectors, weight)
        ctx.widths, ctx.tokens, ctx.at, ctx.winners = widths, tokens, at, winners
        return torch.cat(best, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        # Only a kernel's winning window has a gradient, and dropout zeroes many of those.
        vectors, weight = ctx.saved_tensors
        kernels = weight.shape[1]
        word_parts, slot_parts, amount_parts = [], [], []
        parts = zip(ctx.widths, ctx.winners, gradient.split(kernels, 1), strict=True)
        for (width, winners, part), first in zip(parts, offsets_of(ctx.widths), strict=False):
            amount = part.T.flatten().numpy()  # kernel after kernel
            live = np.flatnonzero(amount != 0)
            at, kernel = ctx.at[winners.T.flatten().numpy()[live]], live // len(gradient)
            word_parts += [ctx.tokens[at + position] for position in range(width)]
            slot_parts += [kernel + (first + position) * kernels for position in range(width)]
            amount_parts += [amount[live]] * width
        words, slots, amounts = map(np.concatenate, (word_parts, slot_parts, amount_parts))

        flat = weight.flatten(0, 1)  # (slots, dimension); `slots` is in order already
        offsets = np.searchsorted(slots, np.arange(len(flat)))
        to_weight = _weighted_sums(vectors, *map(torch.from_numpy, (words, amounts, offsets)))
        to_vectors = _sums_by_key(flat, slots, amounts, words, len(vectors))
        return to_vectors, to_weight.view_as(weight), None, None, None, None


def _best_windows(table: Tensor, index: Tensor, first_chunks: Tensor) -> tuple[Tensor, Tensor]:
    """Each document's best score for each kernel, and the row of `index` that scored it."""
    scores, windows = [], []
    for start in range(0, len(index), BLOCK):
        block = F.embedding_bag(index[start : start + BLOCK], table, mode="sum")
        # As an image in channels-last layout, the only pooling that is vectorised with indices.
        image = block[None, :, None].permute(0, 3, 1, 2)  # (1, kernels, windows, 1)
        score, window = F.max_pool2d_with_indices(image, (CHUNK, 1))
        scores.append(score[0, :, :, 0].T)
        windows.append(window[0, :, :, 0].T + start)
    pooled = torch.cat(scores)  # (chunks, kernels)
    # Mode 2 is "max"; unlike F.embedding_bag, this form also returns who won.
    best, _, _, chunk = torch.embedding_bag(pooled, torch.arange(len(pooled)), first_chunks, mode=2)
    return best, torch.cat(windows).gather(0, chunk)


class _SparseLinear(torch.autograd.Function):
    """A weighted sum of rows, whose gradient lists each used row once."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: Rows, offsets: Tensor) -> Tensor:
        assert rows.counts is not None
        ctx.rows, ctx.shape = rows, weight.shape
        return _weighted_sums(weight.detach(), rows.ids, rows.counts, offsets)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows = ctx.rows
        live = np.flatnonzero(rows.counts.numpy())  # dropout leaves zeros
        owner = rows.owners().numpy()[live]
        used, keys = np.unique(rows.ids.numpy()[live], return_inverse=True)
        values = _sums_by_key(gradient, owner, rows.counts.numpy()[live], keys, len(used))
        index = torch.from_numpy(used)[None]
        sparse = torch.sparse_coo_tensor(
            index, values, ctx.shape, is_coalesced=True, check_invariants=False
        )
        return sparse, None, None
