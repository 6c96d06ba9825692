"""The extractors' first layers, where nearly all the arithmetic is. Only torch operators.

These are the CPU's forms, and `stacked.py` has the GPU's. `models.py` states the same layers in
plain PyTorch, and the tests hold both to its outputs and gradients.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdat.fast import stacked
from mdat.fast.rows import BLANK, Rows, offsets_of, ranges, upload
from mdat.fast.threads import spread

CHUNK = 16  # windows pooled at once; a document's windows are filled up to a multiple
BLOCK = 128 * CHUNK  # windows scored at once, so that their scores stay in the CPU's cache
SHARES = 8  # the most threads that one extractor's kernels are divided among


def embed(rows: Rows, vectors: Tensor) -> Rows:
    """Attach word vectors to text: on a CPU, only those it uses, which keeps gradients small."""
    if stacked.suits(vectors):
        return replace(rows, vectors=vectors)
    words, ids = map(torch.from_numpy, _distinct(rows.ids.numpy()))
    return replace(rows, ids=ids, vectors=F.embedding(words, vectors, padding_idx=BLANK))


def convolve_max(parts: Sequence[Rows], weights: Sequence[Tensor], widths: Sequence[int]) -> Tensor:
    """Each kernel's best score over each document: (rows, len(widths) * kernels).

    Each part of one embedded text has its own weight, (sum(widths), kernels, dimension): a slice
    per position of each width in turn. A window starts at every token and reads zero vectors past
    the document's end. An empty document has one window.
    """
    if stacked.suits(weights[0]):
        return stacked.convolve_max(parts, weights, widths)
    learning = torch.is_grad_enabled()
    if len(parts) > 1 or torch.get_num_threads() == 1:
        return torch.cat(_Convolutions.apply(parts[0].vectors, parts, widths, learning, *weights))
    shares = weights[0].chunk(min(torch.get_num_threads(), SHARES), 1)  # some kernels a thread
    best = _Convolutions.apply(parts[0].vectors, [*parts] * len(shares), widths, learning, *shares)
    return torch.cat([share.unflatten(1, (len(widths), -1)) for share in best], 2).flatten(1)


def bag_linear(rows: Rows, weight: Tensor, sparse: bool) -> Tensor:
    """`counts @ weight` for bags of features; `weight` is (features, outputs).

    With `sparse`, the gradient on a CPU holds only the rows of `weight` that the batch uses.
    """
    assert rows.counts is not None
    offsets = upload(rows.offsets[:-1], weight.device)
    if sparse and not stacked.suits(weight):
        return _SparseLinear.apply(weight, rows, offsets)
    return _weighted_sums(weight, rows.ids, rows.counts, offsets)


def _distinct(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different ids in order, BLANK first, and `ids` as positions among them."""
    used = np.bincount(ids, minlength=1) > 0
    used[BLANK] = True
    words = np.flatnonzero(used)
    position = np.empty(len(used), np.int64)
    position[words] = np.arange(len(words))
    return words, position[ids]


def _weighted_sums(table: Tensor, index: Tensor, weights: Tensor, offsets: Tensor) -> Tensor:
    return F.embedding_bag(index, table, offsets, mode="sum", per_sample_weights=weights)


def _sums_by_key(
    table: Tensor, index: np.ndarray, weights: np.ndarray, keys: np.ndarray, size: int
) -> Tensor:
    """Row k of the result sums `weights * table[index]` over the entries whose key is k."""
    order = np.argsort(keys.astype(np.min_scalar_type(size)), kind="stable")  # a radix sort
    offsets = offsets_of(np.bincount(keys, minlength=size))[:-1]
    return _weighted_sums(table, *map(torch.from_numpy, (index[order], weights[order], offsets)))


class _Convolutions(torch.autograd.Function):
    """One `_Convolution` for each part and its weight, spread over the threads."""

    @staticmethod
    def forward(
        ctx: Any,
        vectors: Tensor,
        parts: Sequence[Rows],
        widths: Sequence[int],
        learning: bool,
        *weights: Tensor,
    ) -> tuple[Tensor, ...]:
        ctx.shape = vectors.shape
        ctx.each = [_Convolution(weight.detach(), widths, learning) for weight in weights]
        return tuple(spread(_Convolution.forward, zip(ctx.each, parts, strict=True)))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        found = spread(_Convolution.backward, zip(ctx.each, gradients, strict=True))
        to_vectors = gradients[0].new_zeros(ctx.shape)
        for convolution, (to_words, _) in zip(ctx.each, found, strict=True):
            to_vectors.numpy()[convolution.words] += to_words.numpy()
        return to_vectors, None, None, None, *(to_weight for _, to_weight in found)


class _Convolution:
    """Multiplies each distinct word by the kernels once; a window is a sum of those products."""

    def __init__(self, weight: Tensor, widths: Sequence[int], learning: bool) -> None:
        self.weight, self.widths, self.learning = weight.contiguous(), widths, learning

    def forward(self, rows: Rows) -> Tensor:
        assert rows.vectors is not None
        self.words, ids = _distinct(rows.ids.numpy())
        self.vectors = rows.vectors.index_select(0, torch.from_numpy(self.words))
        # The documents in one run, with blanks between them so that no window sees two.
        windows, widest = np.maximum(rows.lengths, 1), max(self.widths)
        bounds = offsets_of(windows + widest - 1)
        tokens = np.full(bounds[-1], BLANK, np.int32)
        tokens[ranges(bounds[:-1], rows.lengths)] = ids
        chunks = -(-windows // CHUNK)
        last = (bounds[:-1] + windows - 1).repeat(chunks * CHUNK)
        at = np.minimum(ranges(bounds[:-1], chunks * CHUNK), last)  # fills up with the last window
        self.text = np.stack([tokens[at + position] for position in range(widest)])
        first_chunks = torch.from_numpy(offsets_of(chunks)[:-1])

        best, self.winners = [], []
        for part in self.weight.split(list(self.widths)):
            width, kernels, _ = part.shape
            table = self.vectors @ part.flatten(0, 1).T  # (words, width * kernels)
            index = np.stack([self.text[place] * width + place for place in range(width)], 1)
            table = table.view(-1, kernels)
            score, window = _best_windows(table, index, first_chunks, self.learning)
            best.append(score)
            self.winners.append(window)
        return torch.cat(best, 1)

    def backward(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """The gradients of the part's distinct words' vectors, and of the weight."""
        # Only a kernel's winning window has a gradient, and dropout zeroes many of those.
        kernels = self.weight.shape[1]
        word_parts, size_parts, amount_parts = [], [], []
        parts = zip(self.widths, self.winners, gradient.split(kernels, 1), strict=True)
        for width, winners, part in parts:
            live = part.numpy().T != 0  # kernel after kernel
            word_parts.append(self.text[:width].take(winners.numpy().T[live], 1).ravel())
            size_parts += [live.sum(1)] * width
            amount_parts += [part.numpy().T[live]] * width
        words, sizes, amounts = map(np.concatenate, (word_parts, size_parts, amount_parts))

        flat = self.weight.flatten(0, 1)  # (slots, dimension)
        entries = words, amounts, offsets_of(sizes)[:-1].astype(np.int32)
        to_weight = _weighted_sums(self.vectors, *map(torch.from_numpy, entries))
        slots = np.arange(len(flat)).repeat(sizes)
        to_words = _sums_by_key(flat, slots, amounts, words, len(self.words))
        return to_words, to_weight.view_as(self.weight)


def _best_windows(
    table: Tensor, index: np.ndarray, first_chunks: Tensor, locate: bool
) -> tuple[Tensor, Tensor]:
    """Each document's best score for each kernel and, to `locate` it, the row of `index`."""
    scores, windows = [], []
    offsets = torch.from_numpy(np.arange(BLOCK, dtype=np.int32) * index.shape[1])
    for start in range(0, len(index), BLOCK):
        part = torch.from_numpy(index[start : start + BLOCK])
        block = torch.embedding_bag(table, part.flatten(), offsets[: len(part)])[0]
        if not locate:
            scores.append(block.unflatten(0, (-1, CHUNK)).amax(1))
            continue
        # As an image in channels-last layout, the only pooling that is vectorised with indices.
        image = block[None, :, None].permute(0, 3, 1, 2)  # (1, kernels, windows, 1)
        score, window = F.max_pool2d_with_indices(image, (CHUNK, 1))
        scores.append(score[0, :, :, 0].T)
        windows.append(window[0, :, :, 0].T)
    pooled = torch.cat(scores)  # (chunks, kernels)
    # Mode 2 is "max"; unlike F.embedding_bag, this form also returns who won.
    best, _, _, chunk = torch.embedding_bag(pooled, torch.arange(len(pooled)), first_chunks, mode=2)
    if not locate:
        return best, chunk
    block_starts = torch.from_numpy(chunk.numpy() // (BLOCK // CHUNK) * BLOCK)
    return best, torch.cat(windows).gather(0, chunk) + block_starts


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
