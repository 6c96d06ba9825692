"""The same models in plain PyTorch: what the fast path is tested against, and timed against.

Dense or padded batches of 8, `nn.Linear` or `nn.Conv1d`, a loop over domains, and stock Adam.
"""

from collections.abc import Mapping
from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from mdat.fast.rows import BLANK, Rows
from models import CNN, MLP, SharedPrivate, SharedPrivateCNN

Group = tuple[str, Tensor, Tensor]  # a domain, a few of its rows, and their lengths


class PlainMLP(nn.Module):
    def __init__(self, fast: MLP) -> None:
        super().__init__()
        self.dropout = nn.Dropout(fast.dropout)
        self.first = nn.Linear(fast.weight.shape[0], fast.weight.shape[1])
        self.first.weight.data = fast.weight.data.T.contiguous()
        self.first.bias.data = fast.bias.data.clone()
        self.layers = deepcopy(fast.layers)

    def forward(self, counts: Tensor, lengths: Tensor) -> Tensor:
        return self.layers(self.first(self.dropout(counts)))


class PlainCNN(nn.Module):
    def __init__(self, fast: CNN) -> None:
        super().__init__()
        _, kernels, dimension = fast.weight.shape
        self.widths = fast.widths
        self.convolutions = nn.ModuleList()
        parts = fast.weight.data.split(fast.widths), fast.bias.data.split(kernels)
        for weight, bias in zip(*parts, strict=True):
            convolution = nn.Conv1d(dimension, kernels, len(weight))
            convolution.weight = nn.Parameter(weight.permute(1, 2, 0).contiguous())
            convolution.bias = nn.Parameter(bias.clone())
            self.convolutions.append(convolution)
        self.layers = deepcopy(fast.layers)

    def forward(self, text: Tensor, lengths: Tensor) -> Tensor:
        text = text.transpose(1, 2)  # (rows, dimension, time)
        padding = torch.arange(text.shape[2], device=text.device) >= lengths.clamp(min=1)[:, None]
        pooled = []
        for width, convolution in zip(self.widths, self.convolutions, strict=True):
            scores = convolution(F.pad(text, (0, width - 1)))
            pooled.append(scores.masked_fill(padding[:, None], -torch.inf).max(2).values)
        return self.layers(torch.cat(pooled, 1))


class PlainSharedPrivate(nn.Module):
    """Starts from a copy of `fast`'s weights."""

    def __init__(self, fast: SharedPrivate) -> None:
        super().__init__()
        self.embedding: nn.Module = nn.Identity()
        plain: type = PlainMLP
        if isinstance(fast, SharedPrivateCNN):
            vectors = fast.vectors.data.clone()
            self.embedding = nn.Embedding.from_pretrained(vectors, False, padding_idx=BLANK)
            plain = PlainCNN
        self.word_dropout = fast.config.get("word_dropout", 0.0)
        self.private_dropout = nn.Dropout1d(fast.config.get("private_dropout", 0.0))
        self.shared = plain(fast.shared)
        self.private = nn.ModuleDict(
            {d: plain(fast.private[i]) for i, d in enumerate(fast.domains)}
        )
        self.classifier = deepcopy(fast.classifier)

    def features(self, groups: list[Group]) -> Tensor:
        features = []
        for domain, inputs, lengths in groups:
            if self.training and self.word_dropout:
                dropped = torch.rand(inputs.shape, device=inputs.device) < self.word_dropout
                inputs = inputs.masked_fill(dropped, BLANK)
            inputs = self.embedding(inputs)
            private = self.private_dropout(self.private[domain](inputs, lengths))
            features.append(torch.cat([self.shared(inputs, lengths), private], 1))
        return torch.cat(features).relu()


def plain_groups(rows: Rows, sizes: Mapping[str, int], inputs: int, size: int) -> list[Group]:
    """A batch in groups of `size` rows of one domain, as dense counts or padded token ids."""
    groups = []
    for domain, own in zip(sizes, rows.split(sizes.values()), strict=True):
        for first in range(0, len(own), size):
            group = own.span(first, first + size)
            groups.append((domain, _dense(group, inputs), torch.tensor(group.lengths)))
    return groups


def _dense(rows: Rows, inputs: int) -> Tensor:
    if rows.counts is None:
        padded = pad_sequence(list(rows.ids.split(rows.lengths.tolist())), True, BLANK)
        return padded if padded.shape[1] else F.pad(padded, (0, 1), value=BLANK)
    row = torch.arange(len(rows)).repeat_interleave(torch.tensor(rows.lengths))
    counts = rows.counts.new_zeros(len(rows), inputs)
    return counts.index_put((row, rows.ids), rows.counts, accumulate=True)
