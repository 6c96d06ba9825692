"""Sparse weights, and their product with sparse features, in numpy alone.

Adding up weights one by one costs about ten nanoseconds each, and a common n-gram has a weight for
every class. So such keys get a dense row, which is copied and multiplied whole.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

DENSE = 16  # a key gets a dense row if its weights fill one part in this many
RUN = 16  # of a text's dense rows, which are multiplied at once
CELLS = 1 << 16  # weights that are copied at once, so that they stay in the processor's cache
DIRECT = 1 << 22  # keys up to this are looked up in an array, and larger ones by bisection


@dataclass(frozen=True)
class Table:
    """Sparse weights: key i has the next `sizes[i]` items of `classes` and of `values`."""

    keys: np.ndarray  # sorted
    sizes: np.ndarray
    classes: np.ndarray
    values: np.ndarray

    @staticmethod
    def of(keys: np.ndarray, classes: np.ndarray, values: np.ndarray) -> "Table":
        """From one key, class and value for each weight, in the narrowest types that hold them."""
        order = np.lexsort((classes, keys))
        parts = *np.unique(keys, return_counts=True), classes[order]
        keys, sizes, classes = (a.astype(np.min_scalar_type(a.max(initial=0))) for a in parts)
        return Table(keys, sizes, classes, values[order].astype(np.float16))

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


class Product:
    """A table whose keys are feature * `groups` + group. All of a text's keys have one group."""

    def __init__(self, table: Table, groups: int, classes: int) -> None:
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
        self.weights = np.zeros((int(dense.sum()) + 2, width), np.float32)  # -1 takes the sparse
        column = (used.cumsum(1) - 1).astype(np.int32).reshape(-1)[cells]
        self.weights[self.rows.repeat(sizes), column] = table.values
        self.direct = None
        if (largest := int(table.keys.max(initial=0))) <= DIRECT:
            self.direct = np.zeros(largest + 2, np.int32)
            self.direct[table.keys] = self.rows

    def times(
        self, rows: np.ndarray, keys: np.ndarray, values: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """(texts, classes). Each entry has a text's row, in order; each text has a group."""
        found, height = self._look_up(keys), len(groups)
        scores = np.zeros((height, self.classes))
        if len(rare := np.flatnonzero(found < 0)):
            owners, classes, weights = self.table.find(keys[rare])
            cells = (rows[rare] * self.classes)[owners] + classes
            scores += np.bincount(cells, values[rare][owners] * weights, scores.size).reshape(
                scores.shape
            )
        common = np.flatnonzero(found > 0)
        sums = self._dense(rows[common], found[common], values[common], height)
        scores[np.arange(height)[:, None], self.columns[groups]] += sums
        return scores

    def _look_up(self, keys: np.ndarray) -> np.ndarray:
        if self.direct is not None:
            return self.direct.take(keys, mode="clip")
        places = np.searchsorted(self.table.index[0], keys).clip(max=len(self.rows) - 1)
        return self.rows[places] * (self.table.keys[places] == keys)

    def _dense(
        self, rows: np.ndarray, found: np.ndarray, values: np.ndarray, height: int
    ) -> np.ndarray:
        """Pads each text to whole runs, so that its sum does not depend on the other texts."""
        bounds = np.searchsorted(rows, np.arange(height + 1))
        counts = np.diff(bounds)
        runs = counts // RUN + 1
        first = runs.cumsum() - runs
        places = np.arange(len(rows)) + (first * RUN - bounds[:-1]).repeat(counts)
        total, width = int(runs.sum()), self.weights.shape[1]
        chosen, factors = np.zeros((total, RUN), np.intp), np.zeros((total, 1, RUN), np.float32)
        chosen.reshape(-1)[places], factors.reshape(-1)[places] = found, values
        sums, step = np.empty((total, 1, width), np.float32), CELLS // (RUN * width) + 1
        for start in range(0, total, step):
            part = slice(start, start + step)
            np.matmul(factors[part], self.weights.take(chosen[part], 0), out=sums[part])
        return np.add.reduceat(sums[:, 0], first)
