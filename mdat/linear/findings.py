"""What the hidden-domain trials show: whether to adapt, and how far to trust the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdat.linear.calibration import Calibration, factors, learn_calibration
from mdat.linear.expectation import Expectation
from mdat.linear.sample import Sample
from mdat.linear.settings import Hiding, Recipe

UNSCORED = -1


class Gain(NamedTuple):
    """In points of accuracy, over the hidden domains."""

    mean: float
    error: float  # the standard error
    worst: float
    clear: bool  # more than chance would explain, and with no domain clearly harmed

    @staticmethod
    def of(changes: Sequence[np.ndarray], settings: Hiding, least: float = 0) -> "Gain":
        """From each domain's rows: 1 where one was put right, and -1 where one was put wrong."""
        each = 100 * np.array([rows.mean() for rows in changes])
        errors = 100 * np.array([rows.std() / len(rows) ** 0.5 for rows in changes])
        error = (max(each.var(ddof=1), np.mean(errors**2)) / len(each)) ** 0.5
        harms = (each + settings.clear * errors < -settings.harm).any()
        clear = bool(each.mean() - settings.clear * error > least and not harms)
        mean, error, worst = np.round([each.mean(), error, each.min()], 2).tolist()
        return Gain(mean, error, worst, clear)


@dataclass(frozen=True)
class Trust:
    """How the hidden domains did on rows that they had not adapted to."""

    calibration: Calibration
    accuracies: np.ndarray  # by domain
    signs: np.ndarray  # by domain; see `sign`
    commonest: float
    beats_commonest: bool
    right: np.ndarray  # for each labelled row: 1, 0 or UNSCORED

    @staticmethod
    def of(results: Sequence[Any], sample: Sample, recipe: Recipe) -> "Trust":
        settings, rows = recipe.hiding, np.concatenate([each.rows for each in results])
        scores = np.concatenate([each.scores for each in results])
        truth, weights = sample.labels[rows], sample.weights[rows]
        calibration = learn_calibration(scores, truth, weights, recipe.blending.pull)
        right = np.full(len(sample), UNSCORED, np.int8)
        right[rows] = np.concatenate([each.right for each in results])

        commonest = [each.commonest == each.labels for each in results]
        leads = [each.right - hits for each, hits in zip(results, commonest, strict=True)]
        beats_commonest = Gain.of(leads, settings, settings.worth).clear
        errors = np.array([1 - each.right.mean() for each in results])
        if beats_commonest:  # then the rows that a trial lacks would have helped
            fitted = np.mean([each.fitted for each in results]) / sample.weights.sum()
            errors *= fitted**settings.learning
        return Trust(
            calibration,
            accuracies=100 * (1 - errors),
            signs=np.array([sign(r.scores, calibration, r.foreign, settings) for r in results]),
            commonest=100 * float(np.median([hits.mean() for hits in commonest])),
            beats_commonest=beats_commonest,
            right=right,
        )

    def expect(self, settings: Hiding, own_sign: float | None = None) -> Expectation:
        """For a domain whose rows show this sign; with none, for any domain."""
        values = self.accuracies
        if self.beats_commonest and own_sign is not None:
            values = values - self.signs + own_sign
        # A few domains may agree by luck, so their spread is pooled with a usual one.
        count, freedom = len(values), len(values) - 1 + settings.usual_weight
        squares = count * values.var() + settings.usual_weight * settings.usual_spread**2
        reach = special.stdtrit(freedom, 0.95) * (squares / freedom * (1 + 1 / count)) ** 0.5
        middle = np.median(values)
        figures = np.clip([middle, middle - reach, middle + reach, self.commonest], 0, 100)
        expected, low, high, commonest = figures.round(1).tolist()
        return Expectation(expected, low, high, commonest, self.beats_commonest, count)


def sign(scores: np.ndarray, calibration: Calibration, foreign: float, settings: Hiding) -> float:
    """What a domain's rows say of its accuracy without any label, in points.

    It rises with the model's confidence, and falls with the share of words that are its own.
    """
    confidence = special.softmax(scores * factors(scores, calibration), 1).max(1).mean()
    return float(100 * (settings.by_confidence * confidence - settings.by_foreign * foreign))
