"""The weights of a trained model, and the scores that they give. Needs only numpy.

A row's score for a class is exactly

    sharing[slot] * (its features . shared weights) + its features . private weights + bias[slot]

before calibration.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from mdat.linear.calibration import NEVER, factors
from mdat.linear.features import Entries

TABLES = "shared", "private"
CELLS = 1 << 19  # features times classes that are added up at once


@dataclass(frozen=True)
class SparseWeights:
    """Sparse weights: key i has the next `sizes[i]` items of `classes` and of `values`."""

    keys: np.ndarray  # sorted
    sizes: np.ndarray
    classes: np.ndarray
    values: np.ndarray

    @staticmethod
    def of(keys: np.ndarray, classes: np.ndarray, values: np.ndarray) -> "SparseWeights":
        """From one key, class and value for each weight, in the narrowest types that hold them."""
        order = np.lexsort((classes, keys))
        parts = *np.unique(keys, return_counts=True), classes[order]
        keys, sizes, classes = (a.astype(np.min_scalar_type(a.max(initial=0))) for a in parts)
        return SparseWeights(keys, sizes, classes, values[order].astype(np.float16))

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @cached_property
    def index(self) -> tuple[np.ndarray, np.ndarray]:
        return self.keys.astype(np.int64), self.sizes.cumsum(dtype=np.int64)

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each weight of each of `keys`: that key's place in `keys`, the class, the value."""
        known, ends = self.index
        if not len(known):
            return np.zeros(0, np.int64), self.classes, self.values
        places = np.searchsorted(known, keys).clip(max=len(known) - 1)
        sizes = (self.sizes[places] * (known[places] == keys)).astype(np.int64)
        owners = np.arange(len(keys), dtype=np.int64).repeat(sizes)
        items = np.arange(len(owners), dtype=np.int64) + (ends[places] - sizes.cumsum())[owners]
        return owners, self.classes[items], self.values[items]


@dataclass(frozen=True)
class Linear:
    shared: SparseWeights  # its key is the feature
    private: SparseWeights  # its key is feature * slots + slot
    shared_encoded: np.ndarray  # (classes, dimension); with no encoder, the dimension is 0
    private_encoded: np.ndarray  # (slots, classes, dimension)
    sharing: np.ndarray  # (slots,)
    bias: np.ndarray  # (slots, classes)
    calibration: np.ndarray | None = None  # (slots, 2); format 2 has none

    def arrays(self) -> dict[str, np.ndarray]:
        """By the names that a model folder gives them."""
        found = dict(vars(self))
        for name in TABLES:
            table = found.pop(name)
            found |= {f"{name}.{part}": array for part, array in table.__getstate__().items()}
        return {name: array for name, array in found.items() if array is not None}

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "Linear":
        parts = [part.name for part in fields(SparseWeights)]
        shared, private = (SparseWeights(*(arrays[f"{n}.{p}"] for p in parts)) for n in TABLES)
        rest = {part.name: arrays[part.name] for part in fields(Linear) if part.name in arrays}
        return Linear(shared, private, **rest)

    def answers(self, slot: int) -> np.ndarray:
        """For each class, whether a row of this slot can be given it."""
        return self.bias[slot] > NEVER / 2

    def terms(self, entries: Entries, slots: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """The n-grams' shared terms, then their private ones: each as entry, class and amount."""
        slot, features = slots[entries.rows], entries.features.astype(np.int64)
        terms: list[tuple[np.ndarray, ...]] = []
        for table, keys, values in (
            (self.shared, features, entries.values * self.sharing[slot]),
            (self.private, features * len(self.bias) + slot, entries.values),
        ):
            owners, classes, weights = table.find(keys)
            terms.append((owners, classes, values[owners] * weights))
        return terms

    def ngram_scores(self, entries: Entries, slots: np.ndarray) -> np.ndarray:
        """(rows, classes): the sums of the terms."""
        count = self.bias.shape[1]
        scores, step = np.zeros(entries.height * count), CELLS // count + 1
        for start in range(0, len(entries.rows), step):
            some = Entries(entries.height, *(each[start : start + step] for each in entries[1:]))
            for owners, classes, amounts in self.terms(some, slots):
                np.add.at(scores, (some.rows * count)[owners] + classes, amounts.astype(float))
        return scores.reshape(-1, count)

    def encoded_scores(self, encoded: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """(rows, classes), from an encoder's (rows, dimension)."""
        scores = np.empty((len(slots), self.bias.shape[1]))
        for slot in np.unique(slots):
            weights = self.sharing[slot] * self.shared_encoded + self.private_encoded[slot]
            scores[slots == slot] = encoded[slots == slot] @ weights.T
        return scores

    def factors(self, scores: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """(rows, 1): what multiplies `scores` to calibrate them."""
        if self.calibration is None:
            return np.ones((len(scores), 1))
        return factors(scores, self.calibration[slots])
