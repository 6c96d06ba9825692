"""Texts with their labels, domains and splits: what every learner is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdat.table.findings import Finding
from mdat.table.names import UNLABELLED, Value, speller
from mdat.table.splits import Round, Splits, group_numbers, strata

if TYPE_CHECKING:
    from scipy import sparse

ONLY_DOMAIN = "all"  # the name of the domain, when the rows have none
COLUMNS = "text", "label", "domain"


@dataclass(frozen=True)
class Table:
    """A user's files, a caller's lists or a benchmark. Rows are named by their numbers."""

    texts: Sequence[str]  # as a model reads them
    label_of: np.ndarray  # each row's place in `all_labels`, or UNLABELLED
    domain_of: np.ndarray  # and in `all_domains`
    labels: list[Value]  # what a model can answer; a class need not have a row
    domains: list[str]
    splits: Splits
    rounds: Sequence[Round] = ()  # of a cross-validation, which then stands in for the splits
    weights: np.ndarray | None = None
    counts: "sparse.csr_array | None" = None  # Amazon's ready-made features, in place of texts
    # With several labels a row: (rows, all_labels). A labelled row's `label_of` is then a stratum.
    label_sets: np.ndarray | None = None
    descriptions: Mapping[Value, str] = field(default_factory=dict)  # of some of the labels
    groups: np.ndarray | None = None  # what `groups_of` gives, once it has been worked out
    # How it was read, which a model keeps so as to read new rows alike.
    columns: dict[str, str] = field(default_factory=lambda: {role: role for role in COLUMNS})
    header: bool = True
    written: Mapping[int, str] = field(default_factory=dict)  # the rows that were HTML, as given
    findings: Sequence[Finding] = ()  # what the user should know of the reading
    # The rest is for a table that was read from files.
    files: Sequence[Path] = ()
    file_of: Sequence[str] = ()  # by row
    line_of: Sequence[int] = ()  # where each row starts, from 1
    at_random: np.ndarray | None = None  # the rows that `predict.py --next` drew at random
    given_test: int = 0  # this many last rows are a test file's
    test_labels: Sequence[Value] = ()  # which only that file has
    test_domains: Sequence[str] = ()

    @staticmethod
    def of(
        texts: Iterable[str],
        labels: Iterable[Any],
        domains: Iterable[Value] | None = None,
        weights: Sequence[float] | np.ndarray | None = None,
        classes: Sequence[Value] | None = None,
        descriptions: Mapping[Value, str] | None = None,
    ) -> "Table":
        """All for training. A label of None marks an unlabelled row; a weight of 0, an unused one.

        For several labels a row, `labels` holds lists or sets, or is an indicator matrix.
        `classes` orders the labels, which are otherwise sorted.
        """
        if isinstance(labels, np.ndarray) and labels.ndim == 2:
            classes = range(labels.shape[1]) if classes is None else classes
            labels = [[classes[n] for n in np.flatnonzero(row).tolist()] for row in labels]
        texts, labels = _plain(texts), _plain(labels)
        domains = [ONLY_DOMAIN] * len(texts) if domains is None else _plain(domains)
        weights = np.ones(len(texts)) if weights is None else np.asarray(weights, float)
        if not len(texts) == len(labels) == len(domains) == len(weights):
            raise ValueError("texts, labels, domains and weights must have one length")
        if not (np.isfinite(weights).all() and (weights >= 0).all()):
            raise ValueError("weights must be finite, and not negative")
        has_label, used = np.array([label is not None for label in labels], bool), weights > 0
        train, unlabelled = np.flatnonzero(used & has_label), np.flatnonzero(used & ~has_label)
        given = [labels[row] for row in train.tolist()]
        several = any(isinstance(label, list | tuple | set | frozenset) for label in given)
        if several:
            given = [[each] if isinstance(each, Value) else each for each in given]
        if classes is None:
            met = {label for each in given for label in each} if several else set(given)
            classes = sorted(met, key=lambda label: (isinstance(label, str), label))
        numbers = {label: number for number, label in enumerate(classes)}
        label_of, label_sets = np.full(len(texts), UNLABELLED, np.int64), None
        if several:
            label_sets = np.zeros((len(texts), len(classes)), bool)
            rows = np.repeat(train, [len(each) for each in given])
            label_sets[rows, [numbers[label] for each in given for label in each]] = True
            label_of[train] = strata(label_sets[train])
        else:
            label_of[train] = [numbers[label] for label in given]

        named, spell = [*compress(domains, used)], speller((), exact=True)
        usual = {name: spell(name) for name in dict.fromkeys(named)}  # each one's first spelling
        places = {name: place for place, name in enumerate(dict.fromkeys(usual.values()))}
        names, domain_of = [*map(str, places)], np.zeros(len(texts), np.int64)
        domain_of[used] = [places[usual[name]] for name in named]
        splits = Splits(train, unlabelled, train[:0], train[:0], np.flatnonzero(~used))
        table = Table(texts, label_of, domain_of, list(classes), names or [ONLY_DOMAIN], splits)
        described = dict(descriptions or {})
        return replace(table, weights=weights, label_sets=label_sets, descriptions=described)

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

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        """One number for near-copies, which must stay on one side of any split."""
        if self.groups is not None:
            return self.groups[rows]
        return group_numbers(self.inputs(rows))

    def as_written(self, row: int) -> str:
        """A row's text as the user gave it, markup and all."""
        return self.written.get(row) or self.texts[row]

    def place(self, row: int) -> tuple[str, int]:
        """A row's file and line. Of a table from no file, it is "" and the row's number."""
        return (self.file_of[row], self.line_of[row]) if self.file_of else ("", int(row))

    def domain_names(self, rows: np.ndarray) -> list[str]:
        names = self.all_domains
        return [names[number] for number in self.domain_of[rows]]


def _plain(values: Iterable) -> list:
    """By place, whatever the container's own index is; numpy's scalars become Python's."""
    return [value.item() if isinstance(value, np.generic) else value for value in values]
