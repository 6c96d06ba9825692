"""`first_layers.convolve_max` in torch's operators, for a CPU without the compiled kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mdat.fast.threads import spread
from mdat.rows import BLANK, Rows, distinct, offsets_of, ranges

CHUNK = 16  # windows pooled at once; a document's windows are filled up to a multiple
BLOCK = 128 * CHUNK  # windows scored at once, so that their scores stay in the CPU's cache
SHARES = 8  # the most threads that one extractor's kernels are divided among


def convolve_max(parts: Sequence[Rows], weights: Sequence[Tensor], widths: Sequence[int]) -> Tensor:
    vectors, learning = parts[0].vectors, torch.is_grad_enabled()
    if len(parts) > 1 or torch.get_num_threads() == 1:
        return torch.cat(_Convolutions.apply(vectors, parts, widths, learning, *weights))
    shares = weights[0].chunk(min(torch.get_num_threads(), SHARES), 1)  # some kernels a thread
    best = _Convolutions.apply(vectors, [*parts] * len(shares), widths, learning, *shares)
    return torch.cat([share.unflatten(1, (len(widths), -1)) for share in best], 2).flatten(1)


def weighted_sums(table: Tensor, index: Tensor, weights: Tensor, offsets: Tensor) -> Tensor:
    return F.embedding_bag(index, table, offsets, mode="sum", per_sample_weights=weights)


def _sums_by_key(
    table: Tensor, index: np.ndarray, weights: np.ndarray, keys: np.ndarray, size: int
) -> Tensor:
    """Row k of the result sums `weights * table[index]` over the entries whose key is k."""
    order = np.argsort(keys.astype(np.min_scalar_type(size)), kind="stable")  # a radix sort
    offsets = offsets_of(np.bincount(keys, minlength=size))[:-1]
    return weighted_sums(table, *map(torch.from_numpy, (index[order], weights[order], offsets)))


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
        self.words, ids = distinct(rows.ids.numpy())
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
        to_weight = weighted_sums(self.vectors, *map(torch.from_numpy, entries))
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
