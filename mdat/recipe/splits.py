"""Holds out development and test rows from a user's table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdat.errors import UserError
from mdat.names import UNLABELLED, normalise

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
        return (
            f"Rows: {len(self.train)} training, {len(self.unlabelled)} unlabelled, "
            f"{len(self.dev)} development, {len(self.test)} test"
            + f"; {len(self.unused)} set aside (copies of held-out texts, or unlabelled test rows)"
            * bool(len(self.unused))
        )


def hold_out(
    texts: Sequence[str], labels: np.ndarray, domains: np.ndarray, seed: int, given_test: int = 0
) -> Splits:
    """A tenth of each domain's texts of each class for development, and a tenth for the test.

    The last `given_test` rows, if any, are the test set instead. All copies of a text go one
    way, whatever their domains, and each domain's class keeps at least one text to train on.
    """
    numbers: dict[str, int] = {}
    text = np.array([numbers.setdefault(normalise(text), len(numbers)) for text in texts])
    labelled, given = labels != UNLABELLED, np.arange(len(texts)) >= len(texts) - given_test
    side = np.full(len(numbers), TRAIN)  # of each different text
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
        raise UserError(
            f"too few different labelled texts{' outside the test file' * (given_test > 0)} to "
            "hold any out: label at least 20, and better 300"
        )
    return Splits(train[labelled[train]], train[~labelled[train]], dev, test, unused)
