"""A user's tables, read and split: what `train.py` trains on, unless it runs a benchmark."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mdat.errors import UserError
from mdat.files.columns import Layout
from mdat.files.examples import read_examples, sample_examples
from mdat.names import UNLABELLED, normalise
from mdat.recipe.splits import Splits, hold_out


@dataclass(frozen=True)
class Tables:
    """What to train on. With no files, it is the generated sample."""

    files: Sequence[Path]
    layout: Layout
    test: Path | None = None
    folds: int = 0  # of a cross-validation, which then stands in for the held-out rows


class Round(NamedTuple):
    """The rows that one model learns from, the unlabelled ones too, and the rows that score it."""

    seen: np.ndarray
    scored: np.ndarray


class Corpus:
    """The tables' rows, and their splits. Prints what it read."""

    def __init__(self, tables: Tables, seed: int) -> None:
        layout, self.tables = tables.layout, tables
        self.examples = read_examples(tables.files, layout) if tables.files else sample_examples()
        examples, own = self.examples, len(self.examples.texts)
        self.own_rows = own  # those of any test file come after them
        print(examples.describe())
        # Labels and domains that only a test file has are numbered after these.
        self.labels = examples.label_names.usual()
        self.domains = [str(name) for name in examples.domain_names.usual()]
        self.columns, self.header = examples.remembered(layout), not layout.no_header
        if tables.test:
            self._add_test(tables.test, layout)
        self.scored_domains = self.domains + [
            str(name) for name in examples.domain_names.usual()[len(self.domains) :]
        ]
        self.label_of, self.domain_of = np.array(examples.labels), np.array(examples.domains)
        given = len(examples.texts) - own
        self.rounds = self._cut(tables.folds, seed) if tables.folds else []
        if self.rounds:
            labelled, none = self.label_of != UNLABELLED, np.zeros(0, int)
            self.splits = Splits(
                np.flatnonzero(labelled), np.flatnonzero(~labelled), none, none, none
            )
            print(f"Rows: {labelled.sum()} in {tables.folds} folds, {np.sum(~labelled)} unlabelled")
        else:
            self.splits = hold_out(examples.texts, self.label_of, self.domain_of, seed, given)
            print(self.splits.describe(), flush=True)
        if len(set(self.label_of[self.splits.train])) < 2:
            raise UserError("without the rows that repeat a test text, one class is left to learn")
        self.trained = np.unique(self.domain_of[self.splits.train])  # the domains with labels

    def _add_test(self, path: Path, layout: Layout) -> None:
        examples = self.examples
        notes = len(examples.notes)
        examples.read_test(path, layout)
        print("\n".join(examples.notes[notes:]))
        if new := examples.label_names.usual()[len(self.labels) :]:
            print(f"  labels that training lacks, which count as errors: {new}")
        if new := examples.domain_names.usual()[len(self.domains) :]:
            print(f"  domains that training lacks, which get the shared features alone: {new}")

    def _cut(self, count: int, seed: int) -> list[Round]:
        """Deals each domain's texts of each class out to the folds. Copies of a text go one way."""
        numbers: dict[str, int] = {}
        text = np.array(
            [numbers.setdefault(normalise(t), len(numbers)) for t in self.examples.texts]
        )
        labelled = self.label_of != UNLABELLED
        rows = np.random.RandomState(seed).permutation(np.flatnonzero(labelled))
        firsts = rows[np.sort(np.unique(text[rows], return_index=True)[1])]
        if len(firsts) < count:
            raise UserError(
                f"--cross-validate {count}: only {len(firsts)} different texts have labels"
            )
        firsts = firsts[np.lexsort((self.domain_of[firsts], self.label_of[firsts]))]
        fold = np.full(len(numbers), -1)
        fold[text[firsts]] = np.arange(len(firsts)) % count
        held = [fold[text] == number for number in range(count)]
        if any(len(set(self.label_of[labelled & ~out])) < 2 for out in held):
            raise UserError(
                f"--cross-validate {count}: a fold would have one class to learn from; label more "
                "rows of the others"
            )
        return [Round(np.flatnonzero(~out), np.flatnonzero(out & labelled)) for out in held]

    def description(self) -> dict[str, Any]:
        """What a saved model remembers of its table."""
        domains = [self.domains[number] for number in self.trained]
        return {
            "labels": self.labels,
            "domains": domains,
            "unlabelled_domains": [name for name in self.domains if name not in domains],
            "columns": self.columns,
            "header": self.header,
        }

    def digest(self) -> str:
        """A hash of everything that was read, whatever the files are called."""
        digest = hashlib.sha256(ascii([self.labels, self.domains, len(self.splits.test)]).encode())
        examples = self.examples
        for row in zip(examples.texts, examples.labels, examples.domains, strict=True):
            digest.update(ascii(row).encode())
        return digest.hexdigest()[:16]
