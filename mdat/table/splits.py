"""Holds out rows from a table: a tenth for development and for the test, or each of K folds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdat.errors import UserError
from mdat.table.names import UNLABELLED, normalise

TRAIN, DEV, TEST, UNUSED = range(4)
PATTERN = np.array([TRAIN, TRAIN, DEV, TRAIN, TRAIN, TRAIN, TRAIN, TEST, TRAIN, TRAIN])
FEWEST = 20  # different labelled texts that are worth a score
# In a normalised text: a retweet's prefix, a link, a mention or an address, and an id. They are
# runs of ASCII, since a whole sentence of some scripts is one word.
TELLING = r"://|www\.|@\w|\d{3}|[#-]\d|\d[a-z]+\d"
PASSING = re.compile(rf"(?<![!-~])(?:(?:rt|via) (?=@)|[!-~]*?(?:{TELLING})[!-~]*)", re.ASCII)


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
    """As `text_numbers`, but texts that differ only in links, mentions or ids have one too."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(_core(text), len(numbers)) for text in texts], np.int64)


def _core(text: str) -> str:
    text = normalise(text)
    if not re.search(r"[@\d]|://|www\.", text):
        return text
    words = PASSING.sub("", text).split()
    if len(words) > 5:  # in a sentence, even a short number may be an id
        words = [word for word in words if not word.strip("#()[].,:").isdecimal()]
    return " ".join(words) or text


def strata(label_sets: np.ndarray) -> np.ndarray:
    """Each row's rarest label, so that a split by these spreads the rare ones. 0 for no label."""
    rarest_first = np.argsort(label_sets.sum(0), kind="stable")
    if not len(rarest_first):
        return np.zeros(len(label_sets), np.int64)
    return np.where(label_sets.any(1), rarest_first[label_sets[:, rarest_first].argmax(1)], 0)


def hold_out(
    texts: Sequence[str], labels: np.ndarray, domains: np.ndarray, seed: int, given_test: int = 0
) -> Splits:
    """As `held_out`, for a learner that cannot do without development and test rows."""
    splits = held_out(group_numbers(texts), labels, domains, seed, given_test)
    if not (len(splits.dev) and len(splits.test)):
        where = " outside the test file" if given_test else ""
        cure = f"label at least {FEWEST}, and better 300"
        raise UserError(f"too few different labelled texts{where} to hold any out: {cure}")
    return splits


def held_out(
    text: np.ndarray,
    labels: np.ndarray,
    domains: np.ndarray,
    seed: int,
    given_test: int = 0,
    label_sets: np.ndarray | None = None,
) -> Splits:
    """A tenth of each domain's texts of each class for development, and a tenth for the test.

    The last `given_test` rows, if any, are the test set instead. Rows with one number in `text`
    go one way, whatever their domains, and each domain's class keeps a text to train on.
    """
    labelled, given = labels != UNLABELLED, np.arange(len(text)) >= len(text) - given_test
    side = np.full(text.max(initial=0) + 1, TRAIN)  # of each different text
    side[text[given & labelled]] = TEST

    rows = np.random.RandomState(seed).permutation(np.flatnonzero(labelled & (side[text] != TEST)))
    cell = domains * (labels.max(initial=0) + 1) + labels
    firsts = rows[np.sort(np.unique(text[rows], return_index=True)[1])]  # one row for each text
    firsts = firsts[np.argsort(cell[firsts], kind="stable")]
    # One pattern runs on through all the cells, so that small ones get their share between them.
    pattern = np.where((PATTERN == TEST) & (given_test > 0), TRAIN, PATTERN)
    side[text[firsts]] = np.resize(pattern, len(firsts)) if len(firsts) >= FEWEST else TRAIN
    starved = rows[~np.isin(cell[rows], cell[rows[side[text[rows]] == TRAIN]])]
    side[text[starved[np.unique(cell[starved], return_index=True)[1]]]] = TRAIN
    if label_sets is not None:  # each label is trained on and, with three texts or more, tested
        for wanted in [TRAIN] if given_test or len(firsts) < FEWEST else [TEST, TRAIN]:
            for has in label_sets[firsts].T:
                own = text[firsts[has]]
                if len(own) >= (3 if wanted == TEST else 1) and wanted not in side[own]:
                    side[own[0 if wanted == TEST else -1]] = wanted

    part = side[text]
    part[(part != TRAIN) & ~labelled] = UNUSED
    if given_test:
        part[given != (part == TEST)] = UNUSED
    train, dev, test, unused = (np.flatnonzero(part == k) for k in (TRAIN, DEV, TEST, UNUSED))
    return Splits(train[labelled[train]], train[~labelled[train]], dev, test, unused)


def deal_rounds(
    texts: Sequence[str],
    labels: np.ndarray,
    domains: np.ndarray,
    seed: int,
    count: int,
    groups: np.ndarray | None = None,
) -> list[Round]:
    """Deals each domain's texts of each class out to `count` folds. Near-copies go one way."""
    text, labelled = group_numbers(texts) if groups is None else groups, labels != UNLABELLED
    rows = np.random.RandomState(seed).permutation(np.flatnonzero(labelled))
    firsts = rows[np.sort(np.unique(text[rows], return_index=True)[1])]
    if len(firsts) < count:
        raise UserError(f"--cross-validate {count}: only {len(firsts)} different texts have labels")
    firsts = firsts[np.lexsort((domains[firsts], labels[firsts]))]
    fold = np.full(text.max() + 1, -1)
    fold[text[firsts]] = np.arange(len(firsts)) % count
    held = [fold[text] == number for number in range(count)]
    return [Round(np.flatnonzero(~out), np.flatnonzero(out & labelled)) for out in held]
