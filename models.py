"""The extractors, the classifiers and the shared-private model of MDAT (Wu 2024, section 4.2).

Each extractor's `forward` states its first layer in plain PyTorch, beside a call to its fast equal
in `mdat/fast`. The tests hold the two to the same outputs and gradients. The fast one is the
default: to change a first layer, edit the plain lines and set `fast = False`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdat.fast import stacked
from mdat.fast.first_layers import bag_linear, convolve_max, embed
from mdat.fast.later_layers import through
from mdat.rows import BLANK, Rows

PREDICT_ROWS = 512  # rows scored at once; bounds the memory that prediction takes


def uniform(*shape: int, bound: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def in_turn(extractors: Sequence[nn.Module], parts: Sequence[Rows]) -> Tensor:
    """Each extractor's outputs on its own part of the rows, end to end."""
    return torch.cat([extractor(part) for extractor, part in zip(extractors, parts, strict=True)])


class MLP(nn.Module):
    """An extractor for bags of features: linear layers, with dropout before and ReLU between.

    With `sparse`, the fast first layer has a sparse gradient, which needs `mdat.fast`'s Adam.
    """

    fast = True

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int],
        outputs: int,
        dropout: float,
        sparse: bool = False,
    ) -> None:
        super().__init__()
        self.dropout, self.sparse = dropout, sparse
        widths = [*hidden, outputs]
        self.weight = uniform(inputs, widths[0], bound=inputs**-0.5)  # as nn.Linear
        self.bias = nn.Parameter(torch.zeros(widths[0]))
        self.layers = nn.Sequential()
        for width, following in pairwise(widths):
            self.layers.extend([nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, following)])

    def forward(self, rows: Rows) -> Tensor:
        if self.fast:
            return through(self.layers, self.first_layer(rows, self.weight) + self.bias)
        counts = F.dropout(rows.dense(len(self.weight)), self.dropout, self.training)
        return self.layers(counts @ self.weight + self.bias)  # (rows, inputs) to (rows, outputs)

    def first_layer(self, rows: Rows, weight: Tensor) -> Tensor:
        assert rows.counts is not None, "the MLP reads bags of features, not token ids"
        rows = replace(rows, counts=F.dropout(rows.counts, self.dropout, self.training))
        return bag_linear(rows, weight, self.sparse)

    @staticmethod
    def together(mlps: Sequence["MLP"], parts: Sequence[Rows]) -> Tensor:
        """The fast equal of `in_turn`."""
        if not stacked.suits(mlps[0].weight):
            return in_turn(mlps, parts)
        first = mlps[0].first_layer(*stacked.bags(parts, [mlp.weight for mlp in mlps]))
        return stacked.later_layers(mlps, first, parts)


class CNN(nn.Module):
    """An extractor for embedded text: one convolution, the maximum over time, a linear layer."""

    fast = True

    def __init__(
        self, dimension: int, widths: Sequence[int], kernels: int, outputs: int, dropout: float
    ) -> None:
        super().__init__()
        self.widths, pooled = list(widths), len(widths) * kernels
        # A fifth of nn.Conv1d's scale: at Adam's 1e-4, larger noise takes epochs to outgrow.
        self.weight = uniform(sum(widths), kernels, dimension, bound=0.01)
        self.bias = nn.Parameter(torch.zeros(pooled))
        self.layers = nn.Sequential(nn.ReLU(), nn.Dropout(dropout), nn.Linear(pooled, outputs))

    def forward(self, rows: Rows) -> Tensor:
        if self.fast:
            best = convolve_max([rows], [self.weight], self.widths)
            return through(self.layers, best + self.bias)
        assert rows.vectors is not None, "the CNN reads embedded text"
        ids, padding = rows.padded()
        text = F.embedding(ids, rows.vectors, padding_idx=BLANK).mT  # (rows, dimension, time)
        pooled = []
        for weight in self.weight.split(self.widths):  # (width, kernels, dimension)
            scores = F.conv1d(F.pad(text, (0, len(weight) - 1)), weight.permute(1, 2, 0))
            pooled.append(scores.masked_fill(padding[:, None], -torch.inf).max(2).values)
        return self.layers(torch.cat(pooled, 1) + self.bias)

    @staticmethod
    def together(cnns: Sequence["CNN"], parts: Sequence[Rows]) -> Tensor:
        """The fast equal of `in_turn`."""
        pooled = convolve_max(parts, [cnn.weight for cnn in cnns], cnns[0].widths)
        return stacked.later_layers(cnns, pooled, parts)


def _runner(extractor: Any) -> Callable[..., Tensor]:
    """`together` stands for its own class's `forward`, and so not for a subclass's."""
    owner = next(cls for cls in type(extractor).__mro__ if {"forward", "together"} & {*vars(cls)})
    fast = "together" in vars(owner) and getattr(extractor, "fast", True)
    return extractor.together if fast else in_turn


class Classifier(nn.Sequential):
    """C, or C': one hidden layer as wide as the input. Gives logits."""

    def __init__(self, inputs: int, classes: int, dropout: float) -> None:
        super().__init__(nn.Dropout(dropout), nn.Linear(inputs, inputs), nn.ReLU())
        self.extend([nn.Dropout(dropout), nn.Linear(inputs, classes)])


class DomainHeads(nn.Module):
    """C' for the centroid form: a classifier per domain, on the shared features alone."""

    def __init__(self, domains: int, shared: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.shared = shared
        self.heads = nn.ModuleList(Classifier(shared, classes, dropout) for _ in range(domains))

    def forward(self, features: Tensor) -> Tensor:
        shared = features[:, : self.shared].expand(len(self.heads), -1, -1)
        return stacked.layers(self.heads, shared).transpose(0, 1)  # (rows, domains, classes)


class SharedPrivate(nn.Module):
    """F_s, one F_d^i for each of `domains`, and C. Any other domain's private vector is zero.

    `extractor(outputs)` builds one extractor: any module from `Rows` to (rows, outputs).
    """

    def __init__(
        self,
        extractor: Callable[[int], nn.Module],
        domains: Sequence[str],
        shared: int,
        private: int,
        dropout: float,
        classes: int,
    ) -> None:
        super().__init__()
        self.domains, self.private_size = list(domains), private
        self.shared = extractor(shared)
        self.private = nn.ModuleList(extractor(private) for _ in domains)
        self.classifier = Classifier(shared + private, classes, dropout)
        self.config: dict[str, Any] = dict(
            domains=self.domains, shared=shared, private=private, dropout=dropout, classes=classes
        )

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        """F^i(x) = [F_s(x), F_d^i(x)], where `sizes` says how many rows in turn each domain has."""
        shared = self.shared(rows)
        parts = dict(zip(sizes, rows.split(sizes.values()), strict=True))
        zeros = shared.new_zeros(len(rows), self.private_size)
        private = dict(zip(sizes, zeros.split([*sizes.values()]), strict=True))
        if known := [domain for domain in sizes if sizes[domain] and domain in self.domains]:
            extractors: list = [self.private[self.domains.index(domain)] for domain in known]
            outputs = _runner(self.shared)(extractors, [parts[domain] for domain in known])
            private |= zip(known, outputs.split([sizes[domain] for domain in known]), strict=True)
        return torch.cat([shared, torch.cat([*private.values()])], 1).relu()

    def forward(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        return self.classifier(self.features(rows, sizes))

    def auxiliary(self, heads: int | None = None) -> nn.Module:
        """A new C': shaped like C, or with `heads`, one per domain for the centroid form."""
        shared, classes, dropout = (self.config[key] for key in ("shared", "classes", "dropout"))
        if heads is None:
            return Classifier(shared + self.private_size, classes, dropout).to(self.device)
        return DomainHeads(heads, shared, classes, dropout).to(self.device)

    @torch.no_grad()
    def predict(self, rows: Rows, domain: str) -> Tensor:
        """(rows, classes) probabilities. Leaves the model in evaluation mode."""
        self.eval()
        probabilities = torch.empty(len(rows), self.config["classes"], device=self.device)
        for start in range(0, len(rows), PREDICT_ROWS):
            part = rows.span(start, start + PREDICT_ROWS).to(self.device)
            probabilities[start : start + len(part)] = self(part, {domain: len(part)}).softmax(1)
        return probabilities

    def plain(self) -> Self:
        """From now on, run this model in plain PyTorch."""
        for extractor in (self.shared, *self.private):
            vars(extractor)["fast"] = False
        return self

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class SharedPrivateMLP(SharedPrivate):
    """The model for Amazon reviews."""

    kind = "mlp"

    def __init__(
        self,
        domains: Sequence[str],
        inputs: int,
        hidden: Sequence[int],
        shared: int,
        private: int,
        dropout: float,
        classes: int = 2,
        sparse: bool = False,
    ) -> None:
        def extractor(outputs: int) -> MLP:
            return MLP(inputs, hidden, outputs, dropout, sparse)

        super().__init__(extractor, domains, shared, private, dropout, classes)
        self.config |= dict(inputs=inputs, hidden=list(hidden))


class SharedPrivateCNN(SharedPrivate):
    """The model for FDU-MTL. All its CNNs read, and train, one table of word vectors."""

    kind = "cnn"

    def __init__(
        self,
        domains: Sequence[str],
        vectors: Tensor,
        widths: Sequence[int],
        kernels: int,
        shared: int,
        private: int,
        dropout: float,
        classes: int = 2,
        word_dropout: float = 0.0,
        private_dropout: float = 0.0,
    ) -> None:
        def extractor(outputs: int) -> CNN:
            return CNN(vectors.shape[1], widths, kernels, outputs, dropout)

        super().__init__(extractor, domains, shared, private, dropout, classes)
        self.vectors = nn.Parameter(vectors.clone())  # (words, dimension); row BLANK stays zero
        self.config |= dict(widths=list(widths), kernels=kernels)
        self.config |= dict(word_dropout=word_dropout, private_dropout=private_dropout)

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        if self.training:  # a dropped word reads as an unknown one
            dropped = torch.rand(len(rows.ids), device=self.device) < self.config["word_dropout"]
            rows = replace(rows, ids=rows.ids.masked_fill(dropped, BLANK))
        features = super().features(embed(rows, self.vectors), sizes)
        shared, private = features.split([self.config["shared"], self.private_size], 1)
        # Drops a row's whole private vector, so that the shared extractor goes on learning.
        private = F.dropout1d(private, self.config["private_dropout"], self.training)
        return torch.cat([shared, private], 1)
