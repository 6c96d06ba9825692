"""The figures of a report, from a model's answers on labelled rows. Needs only numpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Z = 1.96  # of a 95% interval
DRAWS = 500  # of the bootstrap, and of the permutation test
BINS = 10  # of confidence, of equal width


@dataclass(frozen=True)
class Answers:
    """One item for each scored row. `truth` and `guess` number `labels`; `domain`, `domains`."""

    texts: Sequence[str]
    places: Sequence[str]  # such as "reviews.csv:12"
    truth: np.ndarray
    guess: np.ndarray
    confidence: np.ndarray
    domain: np.ndarray
    labels: Sequence[str]
    domains: Sequence[str]

    @property
    def right(self) -> np.ndarray:
        return self.truth == self.guess

    def by_domain(self) -> dict[int, np.ndarray]:
        order = np.argsort(self.domain, kind="stable")
        numbers, starts = np.unique(self.domain[order], return_index=True)
        return dict(zip(numbers.tolist(), np.split(order, starts[1:]), strict=True))


class Estimate(NamedTuple):
    """In percent, with its 95% interval."""

    value: float
    low: float
    high: float


class Lead(NamedTuple):
    """One model's score less another's, in points, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """Whether it is more than chance would explain."""
        return self.low > 1e-9 or self.high < -1e-9


class ClassScores(NamedTuple):
    """By class; a share of no rows is NaN."""

    rows: np.ndarray
    predicted: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray


def wilson(share: float, rows: float) -> Estimate:
    """Wilson's interval, which stays honest with few rows, and when all of them are right."""
    pull = Z * Z / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = Z * (share * (1 - share) / rows + pull / rows / 4) ** 0.5 / (1 + pull)
    return Estimate(100 * share, 100 * max(centre - reach, 0), 100 * min(centre + reach, 1))


def accuracy(right: np.ndarray, domain: np.ndarray) -> Estimate:
    """The mean over domains. Uneven domains count as fewer rows, by Kish's effective size."""
    weights = 1 / np.bincount(domain)[domain]
    return wilson(
        float(np.average(right, weights=weights)), weights.sum() ** 2 / (weights @ weights)
    )


def resampled(answers: Answers, guesses: Sequence[np.ndarray]) -> np.ndarray:
    """(guesses, 2, 1 + DRAWS): mean accuracy and macro-F1 over domains; measured, then redrawn.

    This is the Bayesian bootstrap: rows get random weights, so no draw loses a rare class. All the
    guesses get the same weights.
    """
    (domain, truth, *kinds), counts = _distinct(answers.domain, answers.truth, *guesses)
    found = np.empty((len(guesses), 2, 1 + DRAWS))
    for number, guess in enumerate(kinds):
        random, score = np.random.RandomState(0), _scoring(truth, guess, domain)
        for draw in range(1 + DRAWS):
            found[number, :, draw] = score(random.gamma(counts) if draw else counts)
    return found


def paired_lead(
    truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray, domain: np.ndarray
) -> dict[str, Lead]:
    """The lead of `ours` over `theirs` in "accuracy" and "macro_f1", as means over the domains.

    The interval reaches as far as 95% of the leads that arise when each row's two guesses are
    swapped at random, so a lead is clear when a paired permutation test says so. A bootstrap would
    call a lead of one row clear, if no row went the other way.
    """
    (domain, truth, ours, theirs), counts = _distinct(domain, truth, ours, theirs)
    score = _scoring(np.tile(truth, 2), np.append(ours, theirs), np.tile(domain, 2))

    def lead(swapped: np.ndarray) -> np.ndarray:
        kept = counts - swapped
        return score(np.append(kept, swapped)) - score(np.append(swapped, kept))

    random = np.random.RandomState(0)
    by_chance = [lead(random.binomial(counts, 0.5)) for _ in range(DRAWS)]
    values = lead(np.zeros_like(counts)).tolist()
    reaches = np.percentile(np.abs(by_chance), 95, axis=0, method="higher").tolist()
    return {
        name: Lead(value, max(value - reach, -100), min(value + reach, 100))
        for name, value, reach in zip(("accuracy", "macro_f1"), values, reaches, strict=True)
    }


def _distinct(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns with each distinct row once, and how many rows each of those stands for."""
    kinds, counts = np.unique(np.stack(columns, 1), axis=0, return_counts=True)
    return kinds.T, counts


def _scoring(
    truth: np.ndarray, guess: np.ndarray, domain: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from the rows' weights to accuracy and macro-F1, as means over the domains."""
    domain, classes = np.unique(domain, return_inverse=True)[1], max(truth.max(), guess.max()) + 1
    cells, cell = np.unique(domain * classes + truth, return_inverse=True)  # a class in a domain
    owner, right = cells // classes, guess == truth
    named = np.searchsorted(cells, domain * classes + guess).clip(max=len(cells) - 1)
    present = cells[named] == domain * classes + guess  # a domain counts only its own classes

    def score(weights: np.ndarray) -> np.ndarray:
        rows, hits = np.bincount(cell, weights), np.bincount(cell, weights * right)
        f1 = 2 * hits / (rows + np.bincount(named, weights * present, len(cells)))
        accuracies = np.bincount(owner, hits) / np.bincount(owner, rows)
        macro_f1s = np.bincount(owner, f1) / np.bincount(owner)
        return 100 * np.array([accuracies.mean(), macro_f1s.mean()])

    return score


def spread(values: np.ndarray) -> Estimate:
    """From one line of `resampled`. The draws are centred on the measured value, which a rare
    class would otherwise leave outside its own interval."""
    low, middle, high = np.percentile(values[1:], [2.5, 50, 97.5])
    return Estimate(values[0], values[0] + low - middle, values[0] + high - middle)


def class_scores(truth: np.ndarray, guess: np.ndarray, classes: int) -> ClassScores:
    rows, predicted, hits = (
        np.bincount(v, None, classes) for v in (truth, guess, truth[truth == guess])
    )
    with np.errstate(invalid="ignore"):
        shares = hits / predicted, hits / rows, 2 * hits / (rows + predicted)
    return ClassScores(rows, predicted, *(100 * share for share in shares))


def reliability(answers: Answers) -> list[tuple[float, Estimate, int]]:
    """For each bin of confidence that has rows: their mean confidence, accuracy and number."""
    bins, found = np.minimum(answers.confidence * BINS, BINS - 1).astype(int), []
    for number in np.unique(bins):
        right, sure = answers.right[bins == number], answers.confidence[bins == number]
        found.append((100 * float(sure.mean()), wilson(right.mean(), len(right)), len(right)))
    return found


def coverage(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """At each confidence, highest first: the percent of rows that reach it, and of those right."""
    order = np.argsort(-answers.confidence, kind="stable")
    last = np.flatnonzero(np.diff(answers.confidence[order], append=-1))  # ties go together
    return 100 * (last + 1) / len(order), 100 * answers.right[order].cumsum()[last] / (last + 1)
