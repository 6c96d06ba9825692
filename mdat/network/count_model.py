"""The shared-private model of `train.py --network`: weighted counts in, any number of domains."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdat.fast.first_layers import bag_linear
from mdat.models import MLP, PREDICT_ROWS
from mdat.rows import Rows, upload

UNSEEN = -1  # the domain of a row that gets no private vector
ENCODED_DROPOUT = 0.5
PRIVATE_SCALE = 0.5  # slows the private features, so that the shared ones learn what they can


@dataclass(frozen=True)
class Inputs:
    """What the model reads of each row."""

    counts: Rows  # of n-grams, or of any ready-made features
    domains: Tensor  # (rows,)
    encoded: Tensor  # (rows, dimension) from a pretrained encoder; without one, (rows, 0)

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, index: np.ndarray) -> "Inputs":
        return Inputs(self.counts.take(index), self.domains[index], self.encoded[index])

    def hide_domains(self, share: float) -> "Inputs":
        """The same rows, with a random share of them as if from an unseen domain."""
        hidden = torch.rand(len(self), device=self.domains.device) < share
        return replace(self, domains=self.domains.masked_fill(hidden, UNSEEN))

    def to(self, device: torch.device) -> "Inputs":
        return Inputs(
            self.counts.to(device), *(upload(x, device) for x in (self.domains, self.encoded))
        )


class Weighting(nn.Module):
    """Counts to (1 + log count) * scale, at unit length for each of two kinds of feature."""

    scales: Tensor
    kinds: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("scales", torch.ones(features))
        self.register_buffer("kinds", torch.zeros(features, dtype=torch.uint8))

    def fit(self, counts: Rows, rows: np.ndarray, kinds: np.ndarray | None = None) -> None:
        """Make the scales the idf of these rows of `counts`."""
        self.scales.copy_(1 + torch.log((1 + len(rows)) / (1 + self._frequency(counts, rows))))
        if kinds is not None:
            self.kinds.copy_(torch.from_numpy(kinds))

    def favour_telling(self, counts: Rows, rows: np.ndarray, labels: np.ndarray) -> None:
        """Multiply the scales by how well each feature tells these rows' classes apart.

        That is the range over classes of log(its share in the class / the class's share of all
        features). For two classes it is the log-count ratio of Wang and Manning (2012), unsigned.
        """
        classes = np.unique(labels[rows])
        total = self._frequency(counts, rows).sum().clamp(min=1)
        low, high = torch.tensor(torch.inf), torch.tensor(-torch.inf)
        for label in classes:
            frequency = self._frequency(counts, rows[labels[rows] == label])
            share = frequency.sum().clamp(min=1) / total
            lift = torch.log(frequency / share + len(classes))  # smoothed towards no preference
            low, high = torch.minimum(low, lift), torch.maximum(high, lift)
        self.scales *= (high - low + 0.1).to(self.scales.device)

    def _frequency(self, counts: Rows, rows: np.ndarray) -> Tensor:
        """How many of the rows have each feature."""
        frequency = torch.zeros(len(self.scales))
        for part in np.array_split(rows, len(rows) // 10_000 + 1):
            frequency += counts.take(part).ids.bincount(minlength=len(frequency))
        return frequency

    def forward(self, rows: Rows) -> Rows:
        assert rows.counts is not None
        ids = rows.ids.long()
        values = (1 + rows.counts.float().log()).clamp(min=0) * self.scales.index_select(0, ids)
        group = 2 * rows.owners() + self.kinds.index_select(0, ids)
        squares = values.new_zeros(2 * len(rows)).scatter_add_(0, group, values.square())
        lengths = squares.clamp(min=1e-12).sqrt()
        return Rows(ids, rows.offsets, values / lengths.index_select(0, group))


class PrivateLayers(nn.Module):
    """Every F_d^i, as one layer each in one table, so a step costs the same for any number.

    Each reads only the first `inputs` features, which keeps many domains within memory.
    """

    def __init__(self, domains: int, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.inputs, self.dropout = inputs, dropout
        self.weight = nn.Parameter(torch.zeros(domains * inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(domains, outputs))

    def forward(self, rows: Rows, domains: Tensor) -> Tensor:
        assert rows.counts is not None
        known, domains = domains != UNSEEN, domains.clamp(min=0)
        owners = rows.owners()
        used = (rows.ids < self.inputs) & known.index_select(0, owners)
        ids = domains.index_select(0, owners) * self.inputs + rows.ids * used
        counts = F.dropout(rows.counts, self.dropout, self.training) * used
        outputs = bag_linear(replace(rows, ids=ids, counts=counts), self.weight, sparse=True)
        return (outputs + F.embedding(domains, self.bias)) * known[:, None]


class CountModel(nn.Module):
    """F_s is a one-layer MLP on the weighted counts, beside any encoder's standardised features."""

    kind = "counts"
    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        features: int,
        encoded: int,
        domains: int,
        classes: int,
        shared: int,
        private: int,
        private_features: int,
        dropout: float,
        private_scale: float,
    ) -> None:
        super().__init__()
        self.config: dict[str, Any] = dict(features=features, encoded=encoded, domains=domains)
        self.config |= dict(classes=classes, shared=shared, private=private, dropout=dropout)
        self.config |= dict(private_features=private_features, private_scale=private_scale)
        self.weighting = Weighting(features)
        self.register_buffer("mean", torch.zeros(encoded))
        self.register_buffer("spread", torch.ones(()))
        self.shared = MLP(features, [], shared, dropout, sparse=True)
        self.private = PrivateLayers(domains, private_features, private, dropout)
        self.classifier = self.auxiliary()

    def standardise(self, encoded: Tensor) -> None:
        """Take the mean and the overall spread of the encoder's features from these."""
        if len(self.mean):
            spread, mean = torch.std_mean(encoded, 0, correction=0)
            self.mean.copy_(mean)
            self.spread.copy_(spread.square().mean().sqrt().clamp(min=1e-6))

    def auxiliary(self) -> nn.Module:
        """A new head, for C or C'. It is linear: a hidden layer did worse on small tables."""
        inputs = sum(self.config[part] for part in ("shared", "encoded", "private"))
        return nn.Linear(inputs, self.config["classes"], device=self.mean.device)

    def features(self, inputs: Inputs) -> Tensor:
        rows = self.weighting(inputs.counts)
        encoded = (inputs.encoded - self.mean) / self.spread
        encoded = F.dropout(encoded, ENCODED_DROPOUT, self.training)
        private = self.config["private_scale"] * self.private(rows, inputs.domains)
        return torch.cat([self.shared(rows), encoded, private], 1)

    @torch.no_grad()
    def predict(self, inputs: Inputs, rows: np.ndarray | None = None) -> np.ndarray:
        """(rows, classes) probabilities, for all rows or the given ones."""
        self.eval()
        rows = np.arange(len(inputs)) if rows is None else rows
        probabilities = np.empty((len(rows), self.config["classes"]), np.float32)
        for start in range(0, len(rows), PREDICT_ROWS):
            part = inputs.take(rows[start : start + PREDICT_ROWS]).to(self.mean.device)
            logits = self.classifier(self.features(part))
            probabilities[start : start + len(part)] = logits.softmax(1).cpu().numpy()
        return probabilities
