"""Texts with their labels, domains and splits: what every learner is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdat.errors import UserError
from mdat.table.names import UNLABELLED, Value, canonical
from mdat.table.splits import Round, Splits

if TYPE_CHECKING:
    from scipy import sparse

    from mdat.table.examples import Examples

ONLY_DOMAIN = "all"  # the name of the domain, when the rows have none
COLUMNS = "text", "label", "domain"


@dataclass(frozen=True)
class Table:
    """A user's files, a caller's lists or a benchmark. Rows are named by their numbers."""

    texts: Sequence[str]
    label_of: np.ndarray  # each row's place in `all_labels`, or UNLABELLED
    domain_of: np.ndarray  # and in `all_domains`
    labels: list[Value]  # what a model can answer
    domains: list[str]
    splits: Splits
    rounds: Sequence[Round] = ()  # of a cross-validation, which then stands in for the splits
    weights: np.ndarray | None = None
    counts: "sparse.csr_array | None" = None  # Amazon's ready-made features, in place of texts
    # The rest is for a table that was read from files.
    files: Sequence[Path] = ()
    examples: "Examples | None" = None  # which knows each row's file and line
    columns: dict[str, str] = field(default_factory=lambda: {role: role for role in COLUMNS})
    header: bool = True
    given_test: int = 0  # this many last rows are a test file's
    test_labels: Sequence[Value] = ()  # which only that file has
    test_domains: Sequence[str] = ()

    @staticmethod
    def of(
        texts: Iterable[str],
        labels: Iterable[Value | None],
        domains: Iterable[Value] | None = None,
        weights: Sequence[float] | np.ndarray | None = None,
        classes: Sequence[Value] | None = None,
    ) -> "Table":
        """All for training. A label of None marks an unlabelled row; a weight of 0, an unused one.

        `classes` orders the labels, which are otherwise sorted.
        """
        texts, labels = _plain(texts), _plain(labels)
        domains = [ONLY_DOMAIN] * len(texts) if domains is None else _plain(domains)
        weights = np.ones(len(texts)) if weights is None else np.asarray(weights, float)
        if not len(texts) == len(labels) == len(domains) == len(weights):
            raise ValueError("texts, labels, domains and weights must have one length")
        if not (np.isfinite(weights).all() and (weights >= 0).all()):
            raise ValueError("weights must be finite, and not negative")
        has_label, used = np.array([label is not None for label in labels], bool), weights > 0
        train, unlabelled = np.flatnonzero(used & has_label), np.flatnonzero(used & ~has_label)
        if classes is None:
            classes = sorted({labels[row] for row in train}, key=lambda v: (isinstance(v, str), v))
        label_numbers = {label: number for number, label in enumerate(classes)}
        label_of = np.full(len(texts), UNLABELLED, np.int64)
        label_of[train] = [label_numbers[labels[row]] for row in train]

        names: list[str] = []  # each domain's first spelling
        domain_numbers: dict[str, int] = {}
        domain_of = np.zeros(len(texts), np.int64)
        for row in (*train, *unlabelled):
            domain_of[row] = domain_numbers.setdefault(canonical(domains[row]), len(names))
            if len(domain_numbers) > len(names):
                names.append(str(domains[row]))
        splits = Splits(train, unlabelled, train[:0], train[:0], np.flatnonzero(~used))
        return Table(texts, label_of, domain_of, list(classes), names, splits, weights=weights)

    def __len__(self) -> int:
        return len(self.label_of)

    @property
    def all_labels(self) -> list[Value]:
        return [*self.labels, *self.test_labels]

    @property
    def all_domains(self) -> list[str]:
        return [*self.domains, *self.test_domains]

    @property
    def own_rows(self) -> np.ndarray:
        """All but a test file's."""
        return np.arange(len(self) - self.given_test)

    @property
    def seen(self) -> np.ndarray:
        """The training rows, labelled or not, in their order."""
        return np.sort(self.splits.seen)

    def labelled(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.label_of[rows] != UNLABELLED]

    def inputs(self, rows: np.ndarray) -> Any:
        """What a model reads of these rows: their texts, or their ready-made counts."""
        return [self.texts[row] for row in rows] if self.counts is None else self.counts[rows]

    def domain_names(self, rows: np.ndarray) -> list[str]:
        names = self.all_domains
        return [names[number] for number in self.domain_of[rows]]

    def require_classes(self, rows: np.ndarray) -> None:
        if len(np.unique(self.label_of[self.labelled(rows)])) < 2:
            raise UserError("training needs labelled rows of at least two classes")


def _plain(values: Iterable) -> list:
    """By place, whatever the container's own index is; numpy's scalars become Python's."""
    return [value.item() if isinstance(value, np.generic) else value for value in values]
