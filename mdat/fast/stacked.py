"""The GPU's way: networks of one shape run as a few large calls, not one after another.

A batch of 8 leaves a GPU idle between launches. Nothing here waits for the GPU, as every shape
follows from the rows' lengths, which stay on the host.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdat.rows import BLANK, Rows, offsets_of, ranges, upload

LENGTH_STEP = 1024  # cuDNN makes a new plan for each shape of a convolution, so lengths are rounded
PREDICT_TOKENS = 1 << 16  # convolved at once in prediction; a token takes about 8 KB


def suits(tensor: Tensor) -> bool:
    return tensor.device.type != "cpu"


def layers(networks: Iterable[Any], inputs: Tensor) -> Tensor:
    """Network g on `inputs[g]`, which is (rows, features). Only linear layers may have weights."""
    for same in zip(*networks, strict=True):
        if isinstance(same[0], nn.Linear):
            weight, bias = (torch.stack([getattr(x, p) for x in same]) for p in ("weight", "bias"))
            inputs = torch.baddbmm(bias[:, None], inputs, _in_order(weight).mT)
        else:
            inputs = same[0](inputs)
    return inputs


def later_layers(extractors: Sequence[Any], first: Tensor, parts: Sequence[Rows]) -> Tensor:
    """Each extractor's `bias` and `layers`, on its part's rows of the first layers' outputs."""
    sizes = [len(part) for part in parts]
    if len(set(sizes)) > 1:
        pairs = zip(extractors, first.split(sizes), strict=True)
        return torch.cat([extractor.layers(part + extractor.bias) for extractor, part in pairs])
    biases = torch.stack([extractor.bias for extractor in extractors])
    inputs = first.unflatten(0, (len(parts), -1)) + biases[:, None]
    return layers([extractor.layers for extractor in extractors], inputs).flatten(0, 1)


def bags(parts: Sequence[Rows], weights: Sequence[Tensor]) -> tuple[Rows, Tensor]:
    """The parts as one, and one table, in which part g's features have the rows of weight g."""
    rows = Rows.join(parts)
    shifts = np.arange(len(parts)).repeat([len(part.ids) for part in parts]) * len(weights[0])
    return replace(rows, ids=rows.ids + upload(shifts, rows.ids.device)), torch.cat([*weights])


def convolve_max(parts: Sequence[Rows], weights: Sequence[Tensor], widths: Sequence[int]) -> Tensor:
    """`first_layers.convolve_max` as a grouped convolution, with a run of text for each part.

    In prediction, texts of any length come many at a time, so they are taken in batches.
    """
    if torch.is_grad_enabled() or len(parts) * run_length(parts, widths) <= PREDICT_TOKENS:
        return _convolve_max(parts, weights, widths)
    best = [
        _convolve_max([batch], [weight], widths)
        for part, weight in zip(parts, weights, strict=True)
        for batch in _batches(part, widths)
    ]
    return torch.cat(best)


def _batches(rows: Rows, widths: Sequence[int]) -> Iterator[Rows]:
    """As many rows at a time as fit in PREDICT_TOKENS. A longer row is a batch of its own."""
    bounds, start = _bounds(rows, widths), 0
    while start < len(rows):
        fitting = int(bounds.searchsorted(bounds[start] + PREDICT_TOKENS, "right")) - 1
        stop = max(fitting, start + 1)
        yield rows.span(start, stop)
        start = stop


def _bounds(rows: Rows, widths: Sequence[int]) -> np.ndarray:
    """Where each document starts in a run. Blanks stand between them, so no window sees two."""
    return offsets_of(np.maximum(rows.lengths, 1) + max(widths) - 1)


def _convolve_max(
    parts: Sequence[Rows], weights: Sequence[Tensor], widths: Sequence[int]
) -> Tensor:
    vectors, rows, groups = parts[0].vectors, Rows.join(parts), len(parts)
    assert vectors is not None
    windows = np.maximum(rows.lengths, 1)
    bounds = [_bounds(part, widths) for part in parts]
    size = run_length(parts, widths)
    starts = np.concatenate([run[:-1] + group * size for group, run in enumerate(bounds)])
    indices = ranges(starts, rows.lengths), ranges(starts, windows), offsets_of(windows)[:-1]
    token_at, window_at, first_windows = (upload(index, vectors.device) for index in indices)

    tokens = rows.ids.new_full((groups * size,), BLANK).index_copy(0, token_at, rows.ids)
    text = F.embedding(tokens.view(groups, size), vectors, padding_idx=BLANK).mT.flatten(0, 1)
    convolved = []  # each (groups, kernels, size)
    for part in _in_order(torch.stack([*weights])).split(list(widths), 1):
        padded, weight = F.pad(text, (0, part.shape[1] - 1)), part.permute(0, 2, 3, 1).flatten(0, 1)
        convolved.append(F.conv1d(padded, weight, groups=groups).view(groups, -1, size))
    scores = torch.cat(convolved, 1).mT.flatten(0, 1)  # (groups * size, widths * kernels)
    return F.embedding_bag(window_at, scores.contiguous(), first_windows, mode="max")


def run_length(parts: Sequence[Rows], widths: Sequence[int]) -> int:
    """The length of the convolution's input: room for the longest part, rounded up."""
    longest = max(int(_bounds(part, widths)[-1]) for part in parts)
    return -(-longest // LENGTH_STEP) * LENGTH_STEP


def _in_order(stack: Tensor) -> Tensor:
    """The same, but its gradient is made contiguous in one copy, and not one for each network."""
    return stack.flatten().view_as(stack)
