"""A model's answers on labelled rows, and the figures that a page shows of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mdat.model.decision import right
from mdat.report.scores import Estimate, confidence_bins, mentions, wilson
from mdat.table.table import Table

THRESHOLDS = 0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
Lines = Any  # a `np.recarray`, whose indexing numpy does not type


def lines(**columns: object) -> Lines:
    """A table whose lines have the columns' names as attributes."""
    return np.rec.fromarrays([*map(np.asarray, columns.values())], names=[*columns])  # type: ignore[call-overload]


@dataclass(frozen=True)
class Answers:
    """The arrays have one item for each of the table's `rows`."""

    table: Table
    rows: np.ndarray
    truth: np.ndarray
    guess: np.ndarray
    confidence: np.ndarray

    @cached_property
    def right(self) -> np.ndarray:
        return right(self.truth, self.guess)

    @cached_property
    def domain(self) -> np.ndarray:
        return self.table.domain_of[self.rows]

    @cached_property
    def mistakes(self) -> np.ndarray:
        """The places of the wrong answers, the surest first."""
        wrong = np.flatnonzero(~self.right)
        return wrong[np.argsort(-self.confidence[wrong], kind="stable")]

    @cached_property
    def confusions(self) -> Lines:
        """Each kind of mistake in one label a row, the commonest first, with its surest row."""
        pairs = np.column_stack([self.truth, self.guess])[self.mistakes]
        kinds, first, counts = np.unique(pairs, axis=0, return_index=True, return_counts=True)
        example, of = self.rows[self.mistakes[first]], np.bincount(self.truth)[kinds[:, 0]]
        found = lines(truth=kinds[:, 0], guess=kinds[:, 1], rows=counts, of=of, example=example)
        return found[np.lexsort((first, -counts))]

    def matrix(self, labels: list[int]) -> np.ndarray:
        """The rows of each of these labels that were given each."""
        return (self.truth[:, None] == labels).T @ (self.guess[:, None] == labels).astype(int)

    def classes(self, domain: int | None = None) -> Lines:
        """Those that have rows, by rising F1; then those only predicted. A share of none is NaN."""
        inside = slice(None) if domain is None else self.domain == domain
        _, labels, has, given = mentions(self.truth[inside], self.guess[inside])
        label, place = np.unique(labels, return_inverse=True)
        rows, named, hits = (np.bincount(place, v).astype(int) for v in (has, given, has & given))
        with np.errstate(invalid="ignore"):
            shares = {"precision": 100 * hits / named, "recall": 100 * hits / rows}
        found = lines(label=label, rows=rows, named=named, f1=200 * hits / (rows + named), **shares)
        return found[np.lexsort((found.f1, rows == 0))]

    def reliability(self) -> list[tuple[float, Estimate, int]]:
        """For each bin of confidence that has rows: their mean confidence, accuracy and number."""
        bins = confidence_bins(self.confidence)
        each = (bins == number for number in np.unique(bins))
        return [(100 * self.confidence[rows].mean(), *self._accuracy(rows)) for rows in each]

    def thresholds(self, *more: float) -> list[tuple[float, Estimate, int]]:
        """The accuracy and the number of the rows that reach each threshold, if any do."""
        each = ((least, self.confidence >= least) for least in sorted({*THRESHOLDS, *more}))
        useful = ((n, rows) for n, rows in each if rows.any() and not (n and rows.all()))
        return [(least, *self._accuracy(rows)) for least, rows in useful]

    def _accuracy(self, rows: np.ndarray) -> tuple[Estimate, int]:
        return wilson(self.right[rows].mean(), rows.sum()), rows.sum()
