"""Rows as blocks of features, and a linear function of those blocks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mdat.linear.jobs import spread
from mdat.linear.settings import Recipe
from mdat.table.splits import strata

NGRAMS, ENCODED = "ngrams", "encoded"
DENSE = 1 << 24  # the most values that are made dense at once
BOTH_HOLD = 1 / 300  # a feature is multiplied as dense if this share of the pairs both hold it
PIECE = 15_000  # the most texts that one task reads
PART_CLASS = 20  # a part has at least this many rows of each class, or all of them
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
    labels: np.ndarray  # (rows,) class numbers; with several labels a row, (rows, classes) bool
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

    @property
    def several(self) -> bool:
        return self.labels.ndim == 2

    @property
    def strata(self) -> np.ndarray:
        """One class for each row, to spread evenly over folds and parts."""
        return strata(self.labels) if self.several else self.labels

    def members(self) -> tuple[np.ndarray, ...]:
        """The row and the class of every label."""
        return self.labels.nonzero() if self.several else (np.arange(len(self)), self.labels)

    def take(self, rows: np.ndarray) -> "Sample":
        features = {name: block[rows] for name, block in self.features.items()}
        return Sample(features, self.labels[rows], self.slots[rows], self.weights[rows], self.shape)

    def by_slot(self) -> Iterator[tuple[int, np.ndarray]]:
        return grouped(self.slots)

    def read(self) -> "Sample":
        """With the n-grams as a matrix, which all but `take` and the counts need."""
        if not isinstance(self.ngrams, Unread):
            return self
        return replace(self, features=self.features | {NGRAMS: self.ngrams.read()})

    def parts(self, recipe: Recipe) -> Iterator["Sample"]:
        """Many rows, dealt out class by class. A rare class is in every part."""
        count = len(self) // recipe.part_rows
        if count < 2:
            yield self
            return
        classes = [rows for _, rows in grouped(self.strata)]
        # How many parts each class is dealt out to, before it begins again.
        hands = np.clip([len(rows) // PART_CLASS for rows in classes], 1, count)
        for part in range(count):
            dealt = (rows[part % n :: n] for rows, n in zip(classes, hands, strict=True))
            yield self.take(np.sort(np.concatenate([*dealt])))

    def some(self, recipe: Recipe) -> "Sample":
        """These rows, read; or if they are many, one of their parts."""
        return next(self.parts(recipe)).read()

    def narrow(self) -> tuple["Sample", np.ndarray]:
        """These rows with only the n-grams that they hold, and those n-grams' numbers."""
        x = self.read().ngrams
        used, columns = renumber(x.indices, x.shape[1])
        ngrams = sparse.csr_array((x.data, columns, x.indptr), (len(self), len(used)))
        return replace(self, features=self.features | {NGRAMS: ngrams}), used

    def sizes(self) -> np.ndarray:
        """The weight of each class's rows."""
        rows, classes = self.members()
        return np.bincount(classes, self.weights[rows], self.classes)

    def counts(self, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(slots, classes): the same, for each domain."""
        some = replace(self, features={}).take(np.arange(len(self))[among])
        rows, classes = some.members()
        cells = some.slots[rows] * self.classes + classes
        return np.bincount(cells, some.weights[rows], math.prod(self.shape)).reshape(self.shape)

    def totals(self, values: Any) -> Any:
        """(classes, features): the weighted sum of each class's rows of `values`."""
        rows, classes = (each.astype(np.int32) for each in self.members())
        weights = self.weights[rows].astype(np.float32)
        return sparse.csr_array((weights, (classes, rows)), (self.classes, len(self))) @ values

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
    found = np.empty((height, classes), np.float32)
    step = DENSE // 16 // (classes + len(common)) + 1
    for start in range(0, height, step):
        part = x[start : start + step]
        found[start : start + step] = part[:, common].toarray() @ dense + (part @ weights).toarray()
    return found


def indicator(labels: np.ndarray, classes: int) -> np.ndarray:
    """(rows, classes): whether each row has each label."""
    return labels if labels.ndim == 2 else labels[:, None] == np.arange(classes)


def grouped(numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each different number, and its places."""
    order = np.argsort(numbers, kind="stable")
    different, starts = np.unique(numbers[order], return_index=True)
    return zip(different.tolist(), np.split(order, starts)[1:], strict=True)


def renumber(numbers: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, for numbers below `limit`, but faster."""
    numbers, places, met = numbers.astype(np.intp), np.empty(limit, np.int32), np.zeros(limit, bool)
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
