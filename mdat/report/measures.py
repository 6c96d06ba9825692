"""The sums beneath every score, and intervals. Labels come in either of `Decision`'s forms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SCORES = "accuracy", "macro_f1", "micro_f1"  # with one label a row, the last is the first
Z = 1.96  # of a 95% interval
DRAWS = 500  # of the bootstrap, and of the permutation test
BINS = 10  # of confidence, of equal width


class Estimate(NamedTuple):
    """In percent, with its 95% interval."""

    value: float
    low: float
    high: float


def widened(guess: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """With a column for each label that only the scored rows have."""
    if guess.ndim == 1:
        return guess
    return np.pad(guess, [(0, 0), (0, truth.shape[1] - guess.shape[1])])


def mentions(truth: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each label that a row has or is given: the row, the label, has it, is given it."""
    if truth.ndim > 1:
        rows, labels = np.nonzero(truth | (guess := widened(guess, truth)))
        return rows, labels, truth[rows, labels], guess[rows, labels]
    wrong = np.flatnonzero(truth != guess)
    rows, labels = np.append(np.arange(len(truth)), wrong), np.append(truth, guess[wrong])
    return rows, labels, truth[rows] == labels, guess[rows] == labels


def scorer(truth: np.ndarray, guess: np.ndarray, domain: np.ndarray) -> Callable:
    """A function from the rows' weights to (SCORES, domains that have rows), in percent."""
    rows, labels, has, given = mentions(truth, guess)
    labels, domain = (np.unique(column, return_inverse=True)[1] for column in (labels, domain))
    width, count = labels.max(initial=0) + 1, domain.max() + 1
    cells, cell = np.unique(domain[rows] * width + labels, return_inverse=True)  # label in domain
    owner, own = cells // width, np.bincount(cell, has) > 0  # macro-F1 is of a domain's own labels
    exact = np.bincount(rows, has != given, len(truth)) == 0

    def score(weights: np.ndarray) -> np.ndarray:
        def ratio(group: np.ndarray, part: np.ndarray, whole: np.ndarray, empty: object) -> object:
            part, whole = np.bincount(group, part, count), np.bincount(group, whole, count)
            return np.divide(part, whole, out=np.ones(count) * empty, where=whole > 0)

        hits = 2 * np.bincount(cell, weights[rows] * (has & given))
        tries = np.bincount(cell, weights[rows] * (1 + (has & given)))
        micro = ratio(owner, hits, tries, 1)
        macro = ratio(owner[own], hits[own] / tries[own], own[own], micro)
        return 100 * np.array([ratio(domain, weights * exact, weights, 1), macro, micro])

    return score


def distinct_rows(*columns: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The columns with each distinct row once, and how many rows each of those stands for."""
    keys = np.column_stack([np.packbits(c, 1) if c.ndim > 1 else c for c in columns])
    _, firsts, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
    return [column[firsts] for column in columns], counts


def wilson(share: float, rows: float) -> Estimate:
    """Wilson's interval, which stays honest with few rows, and when all of them are right."""
    pull = Z * Z / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = Z * (share * (1 - share) / rows + pull / rows / 4) ** 0.5 / (1 + pull)
    return Estimate(100 * share, 100 * max(centre - reach, 0), 100 * min(centre + reach, 1))


def intervals(truth: np.ndarray, guess: np.ndarray, domain: np.ndarray) -> dict[str, Estimate]:
    """Each score's mean over the domains.

    F1 has the Bayesian bootstrap: rows get random weights, so no draw loses a rare class. The draws
    are centred on the measured value, which a rare class would leave outside its own interval.
    """
    (kinds, counts), random = distinct_rows(truth, guess, domain), np.random.RandomState(0)
    score = scorer(*kinds)
    values, draws = score(counts).mean(1), [score(random.gamma(counts)) for _ in range(DRAWS)]
    low, middle, high = np.percentile(np.mean(draws, 2), [2.5, 50, 97.5], axis=0)
    ends = np.clip([values + low - middle, values + high - middle], 0, 100)
    weights = 1 / np.bincount(domain)[domain]  # uneven domains count as fewer rows, by Kish's rule
    accuracy = wilson(values[0] / 100, weights.sum() ** 2 / (weights @ weights))
    return dict(zip(SCORES, map(Estimate, values, *ends), strict=True)) | {"accuracy": accuracy}


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    return np.minimum(confidence * BINS, BINS - 1).astype(int)


def miscalibration(confidence: np.ndarray, right: np.ndarray) -> float:
    gaps = np.bincount(confidence_bins(confidence), confidence - right)
    return round(float(100 * np.abs(gaps).sum() / max(len(right), 1)), 4)
