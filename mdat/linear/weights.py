"""Sparse weights, and their product with sparse features, in numpy alone.

Adding up weights one by one costs about ten nanoseconds each, and a common n-gram has a weight for
every class. So such keys get a dense row, which is copied and multiplied whole.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdat.linear.features import Entries

DENSE = 16  # a key gets a dense row if its weights fill one part in this many
RUN = 32  # of a text's features, which are multiplied at once
CELLS = 1 << 16  # weights that are copied at once, so that they stay in the processor's cache
DIRECT = 1 << 22  # keys up to this are looked up in an array, and larger ones by bisection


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


class Runs(NamedTuple):
    """Each text's features, padded to whole runs, so that its sum depends on no other text."""

    features: np.ndarray  # (runs, RUN)
    values: np.ndarray  # 0 in the padding
    first: np.ndarray  # for each text, its first run
    counts: np.ndarray  # and how many it has

    @staticmethod
    def of(entries: Entries) -> "Runs":
        sizes = np.bincount(entries.rows, minlength=entries.height)
        counts = sizes // RUN + 1
        narrow = entries.rows.astype(np.min_scalar_type(entries.height))  # which sorts much faster
        order, first = np.argsort(narrow, kind="stable"), counts.cumsum() - counts
        left = (sizes + RUN * first).repeat(counts) - RUN * np.arange(counts.sum())
        filled = np.arange(RUN) < left[:, None]
        features, values = np.zeros(filled.shape, np.int64), np.zeros(filled.shape, np.float32)
        features[filled], values[filled] = entries.features.take(order), entries.values.take(order)
        return Runs(features, values, first, counts)


class Product:
    """A table whose keys are feature * `groups` + group. All of a text's keys have one group."""

    def __init__(self, table: SparseWeights, groups: int, classes: int) -> None:
        self.table, self.classes = table, classes
        sizes = table.sizes.astype(np.int32)
        cells = (table.keys % np.uint32(groups) * np.uint32(classes)).repeat(sizes) + table.classes
        used = np.zeros((groups, classes), bool)
        used.reshape(-1)[cells] = True
        # A domain often has few of the classes, so each group's rows hold only its own.
        width = max(int(used.sum(1).max()), 1)
        self.columns = np.argsort(~used, axis=1, kind="stable")[:, :width]
        dense = sizes * DENSE >= width
        # For each key its row; 0 is a row of zeros, for no key, and -1 marks a sparse key.
        self.rows = np.where(dense, dense.cumsum(dtype=np.int32), np.int32(-1))
        self.weights = np.zeros((int(dense.sum()) + 2, width), np.float32)
        column = (used.cumsum(1) - 1).astype(np.int32).reshape(-1)[cells]
        self.weights[self.rows.repeat(sizes), column] = table.values
        self.weights[-1] = 0  # where the sparse keys have just been written
        self.direct = None
        if (largest := int(table.keys.max(initial=0))) <= DIRECT:
            self.direct = np.zeros(largest + 2, np.int32)
            self.direct[table.keys] = self.rows

    def times(self, runs: Runs, keys: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """(texts, classes). `keys` stands in for the runs' features; each text has a group."""
        found, width = self._look_up(keys), self.weights.shape[1]
        sums, step = np.empty((len(keys), 1, width), np.float32), CELLS // (RUN * width) + 1
        for start in range(0, len(keys), step):
            part = slice(start, start + step)
            np.matmul(runs.values[part, None], self.weights.take(found[part], 0), out=sums[part])
        scores, texts = np.zeros((len(groups), self.classes)), np.arange(len(groups))
        scores[texts[:, None], self.columns[groups]] = np.add.reduceat(sums[:, 0], runs.first)
        if width > DENSE and len(rare := np.flatnonzero(found < 0)):
            owners, classes, weights = self.table.find(keys.take(rare))
            cells = (texts.repeat(runs.counts)[rare // RUN] * self.classes)[owners] + classes
            amounts = runs.values.take(rare)[owners] * weights
            scores += np.bincount(cells, amounts, scores.size).reshape(scores.shape)
        return scores

    def _look_up(self, keys: np.ndarray) -> np.ndarray:
        if self.direct is not None:
            return self.direct.take(keys, mode="clip")
        places = np.searchsorted(self.table.index[0], keys).clip(max=len(self.rows) - 1)
        return self.rows[places] * (self.table.keys[places] == keys)
