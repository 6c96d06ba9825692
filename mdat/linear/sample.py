"""Rows as blocks of features, and a linear function of those blocks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mdat.linear.jobs import spread
from mdat.linear.solver_settings import Fitting

NGRAMS, ENCODED = "ngrams", "encoded"
DENSE = 1 << 24  # the most values that are made dense at once
BOTH_HOLD = 1 / 300  # a feature is multiplied as dense if this share of the pairs both hold it
PIECE = 15_000  # the most texts that one task reads
Blocks = dict[str, Any]  # NGRAMS, a sparse matrix; and with an encoder ENCODED, a dense one


@dataclass(frozen=True)
class Unread:
    """Stands for the n-grams' matrix of a large table, which is ten times the size of its texts."""

    vocabulary: Any  # which has a length, and `entries(texts)`
    texts: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.texts), len(self.vocabulary)

    def __getitem__(self, rows: np.ndarray) -> "Unread":
        return Unread(self.vocabulary, self.texts[rows])

    def read(self) -> sparse.csr_array:
        if not len(self.texts):
            return sparse.csr_array(self.shape, dtype=np.float32)
        if len(self.texts) > PIECE:
            pieces = np.array_split(np.arange(len(self.texts)), len(self.texts) // PIECE + 1)
            return sparse.vstack([*spread(self[rows].read for rows in pieces)], "csr")
        return matrix(self.vocabulary.entries(self.texts), len(self.vocabulary))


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
        order = np.argsort(self.slots, kind="stable")
        slots, starts = np.unique(self.slots[order], return_index=True)
        return zip(slots.tolist(), np.split(order, starts)[1:], strict=True)

    def read(self) -> "Sample":
        """With the n-grams as a matrix, which all but `take` and the counts need."""
        if not isinstance(self.ngrams, Unread):
            return self
        return replace(self, features=self.features | {NGRAMS: self.ngrams.read()})

    def parts(self, fitting: Fitting) -> Iterator["Sample"]:
        """Many rows, dealt out class by class. A rare class is in every part."""
        count = len(self) // fitting.part_rows
        if count < 2:
            yield self
            return
        order = np.argsort(self.labels, kind="stable")
        classes = np.split(order, np.unique(self.labels[order], return_index=True)[1][1:])
        # How many parts each class is dealt out to, before it begins again.
        hands = np.clip([len(rows) // fitting.part_class for rows in classes], 1, count)
        for part in range(count):
            dealt = (rows[part % n :: n] for rows, n in zip(classes, hands, strict=True))
            yield self.take(np.sort(np.concatenate([*dealt])))

    def some(self, fitting: Fitting) -> "Sample":
        """These rows, read; or if they are many, one of their parts."""
        return next(self.parts(fitting)).read()

    def narrow(self) -> tuple["Sample", np.ndarray]:
        """These rows with only the n-grams that they hold, and those n-grams' numbers."""
        x = self.read().ngrams
        used, columns = renumber(x.indices, x.shape[1])
        ngrams = sparse.csr_array((x.data, columns, x.indptr), (len(self), len(used)))
        return replace(self, features=self.features | {NGRAMS: ngrams}), used

    def sizes(self) -> np.ndarray:
        """The weight of each class's rows."""
        return np.bincount(self.labels, self.weights, self.classes)

    def counts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(slots, classes): the same, for each domain."""
        cells = (self.slots * self.classes + self.labels)[rows]
        return np.bincount(cells, self.weights[rows], math.prod(self.shape)).reshape(self.shape)

    def totals(self, values: sparse.csr_array | np.ndarray) -> sparse.csr_array:
        """(classes, features): the weighted sum of each class's rows of `values`."""
        order = np.argsort(self.labels, kind="stable").astype(np.int32)
        starts = np.searchsorted(self.labels[order], np.arange(self.classes + 1)).astype(np.int32)
        parts = self.weights[order].astype(np.float32), order, starts
        return sparse.csr_array(parts, (self.classes, len(self))) @ values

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
        return Expert.of(sample, {}, np.zeros(sample.classes))

    @staticmethod
    def of(sample: Sample, weights: Blocks, bias: np.ndarray) -> "Expert":
        """With zeros for the sample's other blocks."""
        weights = weights.copy()
        for name in sample.features.keys() - weights.keys():
            empty = sparse.csr_array if name == NGRAMS else np.zeros
            weights[name] = empty((sample.classes, sample.features[name].shape[1]), dtype="f")
        return Expert(weights, bias)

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
        return scores.astype(np.float32) + product(sample.ngrams, self.ngrams)


def product(x: sparse.csr_array, weights: sparse.csr_array) -> np.ndarray:
    """x @ weights.T, dense. With many classes, only the features that are common are made dense."""
    (height, width), classes = x.shape, weights.shape[0]
    if width * classes <= DENSE:
        return x @ weights.toarray("F").T
    weights = weights.T.tocsr()
    pairs = np.bincount(x.indices, minlength=width) * np.diff(weights.indptr)
    is_common = pairs > BOTH_HOLD * height * classes
    common = np.flatnonzero(is_common)
    dense = weights[common].toarray()
    weights.data[is_common.repeat(np.diff(weights.indptr))] = 0
    weights.eliminate_zeros()
    found, step = (
        np.empty((height, classes), np.float32),
        DENSE // 16 // (classes + len(common)) + 1,
    )
    for start in range(0, height, step):
        part = x[start : start + step]
        found[start : start + step] = part[:, common].toarray() @ dense + (part @ weights).toarray()
    return found


def renumber(numbers: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, for numbers below `limit`, but faster."""
    numbers, places = numbers.astype(np.intp), np.empty(limit, np.int32)
    if len(numbers) < limit / 4:  # then the few distinct ones are quicker sorted than sought
        places[numbers] = each = np.arange(len(numbers), dtype=np.int32)
        used = np.sort(numbers[places.take(numbers) == each].astype(np.int32))
    else:
        met = np.zeros(limit, bool)
        met[numbers] = True
        used = np.flatnonzero(met).astype(np.int32)
    places[used] = np.arange(len(used), dtype=np.int32)
    return used, places.take(numbers)


def matrix(batches: Iterable[tuple], features: int) -> sparse.csr_array:
    """From `Vocabulary.entries`, with 32-bit indices, which liblinear needs."""
    parts = []
    for count, rows, columns, values in batches:
        places = rows.astype(np.int32), columns.astype(np.int32)
        parts.append(sparse.csr_array((values, places), (count, features)))
    return sparse.vstack(parts, "csr")


def with_values(x: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, x.indices, x.indptr), x.shape)
