"""Makes the highest probability say how often its class is right. It changes no label.

A row's scores are multiplied by stretch / (1 + spread) ** power, where the spread is how far the
classes lie below the best, on average. One temperature would not do: texts that repeat telling
phrases get scores far out, and to tame those it would leave all the others too unsure.
"""

from typing import NamedTuple

import numpy as np

NEVER = -1e4  # the bias of a class that a domain must not answer with
PULL = 0.5  # of learned weights towards their starting values; it matters on tiny tables


class Calibration(NamedTuple):
    stretch: float = 1
    power: float = 0


UNCALIBRATED = Calibration()


def factors(scores: np.ndarray, calibration: Calibration | np.ndarray) -> np.ndarray:
    """(rows, 1), from one calibration or one for each row."""
    stretch, power = np.asarray(calibration).T
    spread = scores.max(1) - scores.mean(1, where=scores > NEVER / 2)
    return (stretch / (1 + spread) ** power)[:, None]


def learn_calibration(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, pull: float = PULL
) -> Calibration:
    """From rows that the scores were not fitted to. `pull` is towards no change."""
    from scipy import optimize  # which serving does without

    right, behind = scores.argmax(1) == labels, scores - scores.max(1, keepdims=True).astype(float)
    log_spread = np.log1p(-behind.mean(1))

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = behind * np.exp(values[0] - values[1] * log_spread)[:, None]
        odds = np.exp(scaled.clip(min=-30))
        confidence = (1 / odds.sum(1)).clip(max=1 - 1e-9)
        by_log_factor = -confidence * (odds * scaled).sum(1)  # of the confidence's logarithm
        slope = -weights * by_log_factor * np.where(right, 1, -confidence / (1 - confidence))
        value = -weights @ np.log(np.where(right, confidence, 1 - confidence))
        slopes = np.array([slope.sum(), -slope @ log_spread])
        return value + 4 * pull * values @ values, slopes + 8 * pull * values

    found = optimize.minimize(loss, np.zeros(2), jac=True, bounds=[(-3, 2), (0, 0.9)]).x
    return Calibration(float(np.exp(found[0])), float(found[1]))
