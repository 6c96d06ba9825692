"""Rows as blocks of features, and a linear function of those blocks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

NGRAMS, ENCODED = "ngrams", "encoded"
DENSE = 1 << 22  # the most weights that are made dense at once
Blocks = dict[str, Any]  # NGRAMS, a sparse matrix; and with an encoder ENCODED, a dense one


@dataclass(frozen=True)
class Sample:
    """Rows to learn from."""

    features: Blocks  # each (rows, features)
    labels: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    shape: tuple[int, int]  # how many slots and classes there are

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def ngrams(self) -> sparse.csr_array:
        return self.features[NGRAMS]

    @property
    def classes(self) -> int:
        return self.shape[1]

    def take(self, rows: np.ndarray) -> "Sample":
        features = {name: block[rows] for name, block in self.features.items()}
        return Sample(features, self.labels[rows], self.slots[rows], self.weights[rows], self.shape)

    def by_slot(self) -> Iterator[tuple[int, np.ndarray]]:
        for slot in np.unique(self.slots):
            yield int(slot), np.flatnonzero(self.slots == slot)

    def narrow(self) -> tuple["Sample", np.ndarray]:
        """These rows with only the n-grams that they hold, and those n-grams' numbers."""
        x, used = self.ngrams, np.zeros(self.ngrams.shape[1], bool)
        used[x.indices] = True
        parts = x.data, (used.cumsum(dtype=np.int32) - 1)[x.indices], x.indptr
        ngrams = sparse.csr_array(parts, (len(self), int(used.sum())))
        narrowed = replace(self, features=self.features | {NGRAMS: ngrams})
        return narrowed, np.flatnonzero(used).astype(np.int32)

    def sizes(self) -> np.ndarray:
        """The weight of each class's rows."""
        return np.bincount(self.labels, self.weights, self.classes)

    def counts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(slots, classes): the same, for each domain."""
        cells = (self.slots * self.classes + self.labels)[rows]
        return np.bincount(cells, self.weights[rows], math.prod(self.shape)).reshape(self.shape)

    def totals(self, values: sparse.csr_array | np.ndarray) -> sparse.csr_array:
        """(classes, features): the weighted sum of each class's rows of `values`."""
        places = self.labels.astype(np.int32), np.arange(len(self), dtype=np.int32)
        shape = self.classes, len(self)
        return sparse.csr_array((self.weights.astype(np.float32), places), shape) @ values

    def holders(self) -> sparse.csr_array:
        """(classes, n-grams): the weight of the class's rows that hold the n-gram."""
        return self.totals(with_values(self.ngrams, np.ones_like(self.ngrams.data)))


@dataclass(frozen=True)
class Expert:
    """A linear function of the features, which gives a score for each class."""

    weights: Blocks  # each (classes, features)
    bias: np.ndarray

    @staticmethod
    def zero(sample: Sample) -> "Expert":
        weights = {}
        for name, block in sample.features.items():
            empty = sparse.csr_array if sparse.issparse(block) else np.zeros
            weights[name] = empty((sample.classes, block.shape[1]), dtype=np.float32)
        return Expert(weights, np.zeros(sample.classes))

    @property
    def ngrams(self) -> sparse.csr_array:
        return self.weights[NGRAMS]

    def with_block(self, name: str, weights: Any) -> "Expert":
        return replace(self, weights=self.weights | {name: weights})

    def with_bias(self, bias: np.ndarray) -> "Expert":
        return replace(self, bias=bias)

    def __add__(self, other: "Expert") -> "Expert":
        weights = {name: block + other.weights[name] for name, block in self.weights.items()}
        return Expert(weights, self.bias + other.bias)

    def __mul__(self, factor: float) -> "Expert":
        weights = {name: block * float(factor) for name, block in self.weights.items()}
        return Expert(weights, self.bias * float(factor))

    def mixed(self, mix: sparse.csr_array) -> "Expert":
        """The expert whose classes are these (new classes, classes) sums of this one's."""
        return Expert({name: mix @ block for name, block in self.weights.items()}, mix @ self.bias)

    def scores(self, sample: Sample) -> np.ndarray:
        scores = np.tile(self.bias, (len(sample), 1))
        if ENCODED in self.weights:
            scores = scores + sample.features[ENCODED] @ self.weights[ENCODED].T
        scores = scores.astype(np.float32)
        used = np.flatnonzero(np.diff(self.ngrams.indptr))
        for part in np.array_split(used, len(used) * self.ngrams.shape[1] // DENSE + 1):
            scores[:, part] += sample.ngrams @ self.ngrams[part].T.toarray("C")
        return scores


def matrix(batches: Iterable[tuple], features: int) -> sparse.csr_array:
    """From `Vocabulary.entries`, with 32-bit indices, which liblinear needs."""
    parts = []
    for count, rows, columns, values in batches:
        places = rows.astype(np.int32), columns.astype(np.int32)
        parts.append(sparse.csr_array((values, places), (count, features)))
    return sparse.vstack(parts, "csr")


def with_values(x: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, x.indices, x.indptr), x.shape)
