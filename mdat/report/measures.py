"""The figures of a report, from a model's answers on labelled rows. Needs only numpy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdat.report.scores import DRAWS, confidence_bins, distinct_rows, weighted_scores

Z = 1.96  # of a 95% interval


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
    (domain, truth, *kinds), counts = distinct_rows(answers.domain, answers.truth, *guesses)
    found = np.empty((len(guesses), 2, 1 + DRAWS))
    for number, guess in enumerate(kinds):
        random, score = np.random.RandomState(0), weighted_scores(truth, guess, domain)
        for draw in range(1 + DRAWS):
            found[number, :, draw] = score(random.gamma(counts) if draw else counts)
    return found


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
    bins, found = confidence_bins(answers.confidence), []
    for number in np.unique(bins):
        right, sure = answers.right[bins == number], answers.confidence[bins == number]
        found.append((100 * float(sure.mean()), wilson(right.mean(), len(right)), len(right)))
    return found


def coverage(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """At each confidence, highest first: the percent of rows that reach it, and of those right."""
    order = np.argsort(-answers.confidence, kind="stable")
    last = np.flatnonzero(np.diff(answers.confidence[order], append=-1))  # ties go together
    return 100 * (last + 1) / len(order), 100 * answers.right[order].cumsum()[last] / (last + 1)
