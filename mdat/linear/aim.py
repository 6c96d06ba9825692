"""Moves the decisions towards the rare classes, as far as the metric gains on held-out rows."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from mdat.linear.sample import indicator

if TYPE_CHECKING:
    from mdat.linear.blend import HeldOut

# The choice has the best macro-F1 of those that multiply the fewest errors by no more than this.
MORE_ERRORS = {"accuracy": 1, "both": 1.04, "macro-f1": np.inf}
SHARPNESS = 4  # of the guesses that are scored: near ties count in part, for steadiness
EVEN = 0.2  # classes whose log shares are all this close need no tilt


def choose_tilt(
    held: "HeldOut", scores: np.ndarray, commonness: np.ndarray, trusts: np.ndarray, metric: str
) -> float:
    """How much of each class's `commonness` to take off its score."""
    present = commonness[held.of_rows(lambda counts: counts) > 0]
    if not len(present) or np.ptp(present) <= EVEN:
        return 0
    tilts = np.linspace(0, 1, 21).tolist()
    guesses = (softmax(SHARPNESS * (scores - tilt * commonness), 1) for tilt in tilts)
    return tilts[_best(held, guesses, trusts, metric)]


def choose_thresholds(
    held: "HeldOut", scores: np.ndarray, trusts: np.ndarray, metric: str
) -> list[float]:
    """One level for all labels, and a slope by their sizes: rare ones lack the rows for more."""
    sizes = held.labels.sum(0) + 1
    commonness = np.log(sizes) - np.average(np.log(sizes), weights=sizes)
    grid = product(np.linspace(-2.5, 0.5, 13), (0, 0.2, 0.4))
    levels = [(level + slope * commonness).astype(np.float32) for level, slope in grid]
    guesses = (expit(SHARPNESS * (scores - level)) for level in levels)
    return expit(levels[_best(held, guesses, trusts, metric)]).tolist()


def _best(held: "HeldOut", options: Iterable[np.ndarray], trusts: np.ndarray, metric: str) -> int:
    """By the means over domains of macro-F1 and of micro-F1, which for one label is accuracy."""
    used, slots = np.unique(held.slots, return_inverse=True)
    by_domain = sparse.csr_array((held.weights, (slots, np.arange(len(slots)))))
    truth = indicator(held.labels, held.shared.shape[1])
    sizes, found = by_domain @ truth, []
    for guesses in options:
        hits, both = by_domain @ (guesses * truth), (sizes + by_domain @ guesses).clip(min=1e-30)
        macro = (2 * hits / both).sum(1) / (sizes > 0).sum(1).clip(min=1)
        found.append(np.average([1 - 2 * hits.sum(1) / both.sum(1), macro], 1, trusts[used]))
    errors, f1 = np.transpose(found)
    return int(np.where(errors <= max(errors.min(), 1e-9) * MORE_ERRORS[metric], f1, -1).argmax())
