"""Holds out rows from a table: a tenth for development and for the test, or each of K folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdat.errors import UserError
from mdat.table.names import UNLABELLED, normalise

TRAIN, DEV, TEST, UNUSED = range(4)
PATTERN = np.array([TRAIN, TRAIN, DEV, TRAIN, TRAIN, TRAIN, TRAIN, TEST, TRAIN, TRAIN])


@dataclass(frozen=True)
class Splits:
    """Row numbers. `unused` rows repeat a held-out text, so training must not see them."""

    train: np.ndarray
    unlabelled: np.ndarray
    dev: np.ndarray
    test: np.ndarray
    unused: np.ndarray

    @property
    def seen(self) -> np.ndarray:
        """The rows that training may read."""
        return np.concatenate([self.train, self.unlabelled])

    def describe(self) -> str:
        line = (
            f"Rows: {len(self.train)} training, {len(self.unlabelled)} unlabelled, "
            f"{len(self.dev)} development, {len(self.test)} test"
        )
        if aside := len(self.unused):
            line += f"; {aside} set aside (copies of held-out texts, or unlabelled test rows)"
        return line


class Round(NamedTuple):
    """The rows that one model learns from, the unlabelled ones too, and the rows that score it."""

    seen: np.ndarray
    scored: np.ndarray


def text_numbers(texts: Sequence[str]) -> np.ndarray:
    """Numbers the different texts as they are met, so that copies have one number."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(normalise(text), len(numbers)) for text in texts], np.int64)


def group_numbers(texts: Sequence[str]) -> np.ndarray:
    """As `text_numbers`, but near-copies have one number too."""
    return text_numbers(texts)


def strata(label_sets: np.ndarray) -> np.ndarray:
    """Each row's rarest label, so that a split by these spreads the rare ones. 0 for no label."""
    rarest_first = np.argsort(label_sets.sum(0), kind="stable")
    if not len(rarest_first):
        return np.zeros(len(label_sets), np.int64)
    return np.where(label_sets.any(1), rarest_first[label_sets[:, rarest_first].argmax(1)], 0)


def hold_out(
    texts: Sequence[str], labels: np.ndarray, domains: np.ndarray, seed: int, given_test: int = 0
) -> Splits:
    """A tenth of each domain's texts of each class for development, and a tenth for the test.

    The last `given_test` rows, if any, are the test set instead. All copies of a text go one
    way, whatever their domains, and each domain's class keeps at least one text to train on.
    """
    text = text_numbers(texts)
    labelled, given = labels != UNLABELLED, np.arange(len(texts)) >= len(texts) - given_test
    side = np.full(text.max(initial=0) + 1, TRAIN)  # of each different text
    side[text[given & labelled]] = TEST

    rows = np.random.RandomState(seed).permutation(np.flatnonzero(labelled & (side[text] != TEST)))
    cell = domains * (labels.max() + 1) + labels
    firsts = rows[np.sort(np.unique(text[rows], return_index=True)[1])]  # one row for each text
    firsts = firsts[np.argsort(cell[firsts], kind="stable")]
    # One pattern runs on through all the cells, so that small ones get their share between them.
    pattern = np.where((PATTERN == TEST) & (given_test > 0), TRAIN, PATTERN)
    side[text[firsts]] = np.resize(pattern, len(firsts))
    starved = rows[~np.isin(cell[rows], cell[rows[side[text[rows]] == TRAIN]])]
    side[text[starved[np.unique(cell[starved], return_index=True)[1]]]] = TRAIN

    part = side[text]
    part[(part != TRAIN) & ~labelled] = UNUSED
    if given_test:
        part[given != (part == TEST)] = UNUSED
    train, dev, test, unused = (np.flatnonzero(part == k) for k in (TRAIN, DEV, TEST, UNUSED))
    if not (len(dev) and len(test)):
        where = " outside the test file" if given_test else ""
        raise UserError(
            f"too few different labelled texts{where} to hold any out: label at least 20, and "
            "better 300"
        )
    return Splits(train[labelled[train]], train[~labelled[train]], dev, test, unused)


def deal_rounds(
    texts: Sequence[str], labels: np.ndarray, domains: np.ndarray, seed: int, count: int
) -> list[Round]:
    """Deals each domain's texts of each class out to `count` folds. Copies of a text go one way."""
    text, labelled = text_numbers(texts), labels != UNLABELLED
    rows = np.random.RandomState(seed).permutation(np.flatnonzero(labelled))
    firsts = rows[np.sort(np.unique(text[rows], return_index=True)[1])]
    if len(firsts) < count:
        raise UserError(f"--cross-validate {count}: only {len(firsts)} different texts have labels")
    firsts = firsts[np.lexsort((domains[firsts], labels[firsts]))]
    fold = np.full(text.max() + 1, -1)
    fold[text[firsts]] = np.arange(len(firsts)) % count
    held = [fold[text] == number for number in range(count)]
    return [Round(np.flatnonzero(~out), np.flatnonzero(out & labelled)) for out in held]
