"""The extractors, the classifiers and the shared-private model of MDAT (Wu 2024, section 4.2).

`bag_linear` and `convolve_max` are fast operations. Their plain PyTorch definitions, with the same
arguments, stand beside them in `mdat/fast/layers.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from mdat.fast.layers import bag_linear, convolve_max, drop, embed_each
from mdat.rows import BLANK, Rows

PREDICT_ROWS, PREDICT_ENTRIES = 512, 1 << 16  # scored at once, which bounds the memory
SHARED_ALONE = ""  # as a domain's name: it has no private extractor


def uniform(*shape: int, bound: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Dropout(nn.Dropout):
    """torch's, but faster on a CPU."""

    def forward(self, values: Tensor) -> Tensor:
        return drop(values, self.p) if self.training else values


class MLP(nn.Module):
    """An extractor for bags of features: linear layers, with dropout before and ReLU between.

    With `sparse`, the first layer has a sparse gradient, which needs `mdat.fast`'s Adam.
    """

    def __init__(
        self, inputs: int, hidden: Sequence[int], outputs: int, dropout: float, sparse: bool = False
    ) -> None:
        super().__init__()
        self.dropout, self.sparse = dropout, sparse
        widths = [*hidden, outputs]
        self.weight = uniform(inputs, widths[0], bound=inputs**-0.5)  # as nn.Linear
        self.bias = nn.Parameter(torch.zeros(widths[0]))
        self.layers = nn.Sequential()
        for width, following in pairwise(widths):
            self.layers.extend([nn.ReLU(), Dropout(dropout), nn.Linear(width, following)])

    def forward(self, rows: Rows) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        first = bag_linear(rows, self.weight, dropout, self.sparse)  # dropout(counts) @ weight
        return self.layers(first + self.bias)  # (rows, outputs)


class CNN(nn.Module):
    """An extractor for embedded text: one convolution, the maximum over time, a linear layer."""

    def __init__(
        self, dimension: int, widths: Sequence[int], kernels: int, outputs: int, dropout: float
    ) -> None:
        super().__init__()
        self.widths, pooled = list(widths), len(widths) * kernels
        # A fifth of nn.Conv1d's scale: at Adam's 1e-4, larger noise takes epochs to outgrow.
        self.weight = uniform(sum(widths), kernels, dimension, bound=0.01)
        self.bias = nn.Parameter(torch.zeros(pooled))
        self.layers = nn.Sequential(nn.ReLU(), Dropout(dropout), nn.Linear(pooled, outputs))

    def forward(self, rows: Rows) -> Tensor:
        pooled = convolve_max(rows, self.weight, self.widths)  # conv1d, then the maximum over time
        return self.layers(pooled + self.bias)  # (rows, widths * kernels) to (rows, outputs)


class Classifier(nn.Sequential):
    """C, or C': one hidden layer as wide as the input. Gives logits."""

    def __init__(self, inputs: int, classes: int, dropout: float) -> None:
        super().__init__(Dropout(dropout), nn.Linear(inputs, inputs), nn.ReLU())
        self.extend([Dropout(dropout), nn.Linear(inputs, classes)])


class DomainHeads(nn.Module):
    """C' for the centroid form: a classifier per domain, on the shared features alone."""

    def __init__(self, domains: int, shared: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.shared = shared
        self.heads = nn.ModuleList(Classifier(shared, classes, dropout) for _ in range(domains))

    def forward(self, features: Tensor) -> Tensor:
        shared = features[:, : self.shared]
        return torch.stack([head(shared) for head in self.heads], 1)  # (rows, domains, classes)


class SharedPrivate(nn.Module):
    """F_s, one F_d^i for each of `domains`, and C. Any other domain's private vector is zero.

    `extractor(outputs)` builds one extractor: any module from `Rows` to (rows, outputs).
    `private_dropout` drops a row's whole private vector, so that F_s goes on learning.
    """

    def __init__(
        self,
        extractor: Callable[[int], nn.Module],
        domains: Sequence[str],
        shared: int,
        private: int,
        dropout: float,
        classes: int,
        private_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.domains, self.private_size = list(domains), private
        self.shared = extractor(shared)
        self.private = nn.ModuleList(extractor(private) for _ in domains)
        self.classifier = Classifier(shared + private, classes, dropout)
        self.config: dict[str, Any] = dict(
            domains=self.domains, shared=shared, private=private, dropout=dropout, classes=classes
        )
        self.private_dropout = nn.Dropout1d(private_dropout)

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        """F^i(x) = [F_s(x), F_d^i(x)], where `sizes` says how many rows in turn each domain has."""
        rows, *parts = self.read([rows, *rows.split(sizes.values())])
        shared, extractors = self.shared(rows), dict(zip(self.domains, self.private, strict=True))
        private = [
            extractors[domain](part)
            if domain in extractors and len(part)
            else shared.new_zeros(len(part), self.private_size)
            for domain, part in zip(sizes, parts, strict=True)
        ]
        return torch.cat([shared, self.private_dropout(torch.cat(private))], 1).relu()

    def read(self, parts: list[Rows]) -> list[Rows]:
        """What the extractors get of their rows."""
        return parts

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
        parts = (part.to(self.device) for part in rows.batches(PREDICT_ROWS, PREDICT_ENTRIES))
        none = torch.empty(0, self.config["classes"], device=self.device)
        return torch.cat([none, *(self(part, {domain: len(part)}).softmax(1) for part in parts)])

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
        private_dropout: float = 0.0,
    ) -> None:
        def extractor(outputs: int) -> MLP:
            return MLP(inputs, hidden, outputs, dropout, sparse)

        super().__init__(extractor, domains, shared, private, dropout, classes, private_dropout)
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

        super().__init__(extractor, domains, shared, private, dropout, classes, private_dropout)
        self.vectors = nn.Parameter(vectors.clone())  # (words, dimension); row BLANK stays zero
        self.config |= dict(widths=list(widths), kernels=kernels)
        self.config |= dict(word_dropout=word_dropout, private_dropout=private_dropout)

    def read(self, parts: list[Rows]) -> list[Rows]:
        return embed_each(parts, self.vectors)

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        if self.training:  # a dropped word reads as an unknown one
            dropped = torch.rand(len(rows.ids), device=self.device) < self.config["word_dropout"]
            rows = replace(rows, ids=rows.ids.masked_fill(dropped, BLANK))
        return super().features(rows, sizes)
