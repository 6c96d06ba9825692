"""The weights of a trained model, and the scores that they give. Needs only numpy.

A row's score for a class is exactly

    sharing[slot] * (its features . shared weights) + its features . private weights + bias[slot]

before calibration.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from mdat.linear.calibration import NEVER, factors
from mdat.linear.features import Entries
from mdat.linear.weights import Product, Runs, SparseWeights

TABLES = "shared", "private"


@dataclass(frozen=True)
class Linear:
    shared: SparseWeights  # its key is the feature
    private: SparseWeights  # its key is feature * slots + slot
    shared_encoded: np.ndarray  # (classes, dimension); with no encoder, the dimension is 0
    private_encoded: np.ndarray  # (slots, classes, dimension)
    sharing: np.ndarray  # (slots,)
    bias: np.ndarray  # (slots, classes)
    calibration: np.ndarray | None = None  # (slots, 2); format 2 has none

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @cached_property
    def _products(self) -> tuple[Product, Product]:
        slots, classes = self.bias.shape
        return Product(self.shared, 1, classes), Product(self.private, slots, classes)

    def arrays(self) -> dict[str, np.ndarray]:
        """By the names that a model folder gives them."""
        found = self.__getstate__()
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

    def scores(
        self, entries: Entries, slots: np.ndarray, encoded: np.ndarray | None = None
    ) -> np.ndarray:
        """(rows, classes). `encoded` is an encoder's (rows, dimension)."""
        scores = self.bias[slots].astype(np.float64)
        runs, (shared, private) = Runs.of(entries), self._products
        scores += shared.times(runs, runs.features, slots * 0) * self.sharing[slots, None]
        keys = runs.features * len(self.bias) + slots.repeat(runs.counts)[:, None]
        scores += private.times(runs, keys, slots)
        if encoded is None:
            return scores
        for slot in np.unique(slots):
            weights = self.sharing[slot] * self.shared_encoded + self.private_encoded[slot]
            scores[slots == slot] += encoded[slots == slot] @ weights.T
        return scores

    def factors(self, scores: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """(rows, 1): what multiplies `scores` to calibrate them."""
        if self.calibration is None:
            return np.ones((len(scores), 1))
        return factors(scores, self.calibration[slots])


def probabilities(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(1, keepdims=True))
    return (odds / odds.sum(1, keepdims=True)).astype(np.float32)
