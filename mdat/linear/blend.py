"""How much each expert counts, learned from its scores on rows that it was not fitted to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, softmax

from mdat.linear.calibration import NEVER, PULL, UNCALIBRATED, Calibration, learn_calibration
from mdat.linear.sample import indicator

SMALL_DOMAIN = 20  # a domain with this many labelled rows gets half of its own blend
CELLS = 300_000  # rows times classes: a larger table's blend is learned from a sample
# With several labels a row, a domain never gets one that it should have shown this many times, at
# its share of all labels or else at this least share.
MISSED, LEAST_SHARE = 3, 0.01
# A metric takes the best macro-F1 that multiplies the fewest errors by no more than this.
MORE_ERRORS = {"accuracy": 1, "both": 1.04, "macro-f1": np.inf}
SHARPNESS = 4  # of the guesses that it scores: near ties count in part, for steadiness
EVEN = 0.2  # classes whose log shares are all this close need no tilt


@dataclass(frozen=True)
class Blend:
    """The weights with which the experts' scores are added up.

    With s the `shared` experts' weighted sum plus `shared_offsets`, a row of no known domain scores

        s + overall_prior * log(the class's share of all rows)

    and a row of a large domain scores

        sharing * s + its `private` experts' weighted sum + prior * log(the class's share there)
        - absent * [the domain has no row of the class] + own_offsets.

    A small domain lies between the two. `tilt` then favours the domain's rare classes, as far as
    the metric gains by it.
    """

    experts: tuple[str, ...]  # whose weights `shared` and `private` are
    shared: tuple[float, ...]
    overall_prior: float
    sharing: float
    private: tuple[float, ...]
    prior: float
    absent: float
    shared_offsets: Any = 0  # one number, or one for each class
    own_offsets: Any = 0
    tilt: float = 0
    calibration: Calibration = UNCALIBRATED  # of the scores that all this gives
    thresholds: list[float] | None = None  # with several labels a row: each one's probability

    def shared_factor(self, counts: np.ndarray) -> np.ndarray:
        """What multiplies s, for each row of (domains, classes) `counts`."""
        return 1 + trust(counts) * (self.sharing - 1)

    def bias(self, counts: np.ndarray) -> np.ndarray:
        """(domains, classes): the part of the scores that comes from the classes' shares."""
        (overall, own, absent), trusted = _priors(counts), trust(counts)[:, None]
        bias = (1 - trusted) * self.overall_prior * overall
        bias += trusted * (self.prior * own - self.absent * absent + self.own_offsets)
        if self.thresholds is None:
            return bias - self.tilt * _commonness(counts)
        expected = counts.sum(1, keepdims=True) * np.exp(overall).clip(min=LEAST_SHARE)
        return np.where((expected * absent >= MISSED) & counts.any(0), NEVER, bias)


@dataclass(frozen=True)
class HeldOut:
    """The experts' scores for each labelled row, from the folds that left it out."""

    shared: np.ndarray  # (rows, classes, experts)
    private: np.ndarray
    labels: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    counts: np.ndarray  # (folds, domains, classes): the labels that each fold was fitted to
    experts: tuple[str, ...]

    def take(self, rows: np.ndarray) -> "HeldOut":
        names = "shared", "private", "labels", "slots", "weights", "folds"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def of_rows(self, by_domain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """For each row, its domain's item of this function of its fold's counts."""
        return np.array([*map(by_domain, self.counts)], np.float32)[self.folds, self.slots]

    def scores(self, blend: Blend) -> np.ndarray:
        scores = self.of_rows(blend.bias)
        s = self.shared @ np.array(blend.shared, "f") + np.array(blend.shared_offsets, "f")
        scores += self.of_rows(blend.shared_factor)[:, None] * s
        return scores + self.of_rows(trust)[:, None] * (self.private @ np.array(blend.private, "f"))


def learn_blend(held: HeldOut, metric: str) -> Blend:
    """First the shared experts alone, as a new domain meets them; then all that a domain has."""
    order = np.random.RandomState(0).permutation(len(held.labels))
    few, count = held.take(order[: max(CELLS // held.shared.shape[1], 2000)]), len(held.experts)
    overall, own, absent = few.of_rows(lambda counts: np.stack(_priors(counts), 1)).swapaxes(0, 1)
    trusted = few.of_rows(trust)[:, None]

    # With several labels a row, each list of weights has an intercept at its end.
    found = regress(few.labels, few.weights, np.dstack([few.shared, overall]))
    shared, (overall_prior, *shared_offsets) = tuple(found[:count]), found[count:]
    s = few.shared @ np.array(shared, np.float32) + sum(shared_offsets)
    terms = np.dstack([s, few.private, -absent, own]) * trusted[:, :, None]
    start = (1 - trusted) * (s + overall_prior * overall)
    sharing, *found = regress(few.labels, few.weights, terms, start, unit=trusted)
    private, (missing, prior, *own_offsets) = tuple(found[:count]), found[count:]
    weights = shared, overall_prior, sharing, private, prior, missing
    blend = Blend(held.experts, *weights, sum(shared_offsets), sum(own_offsets))

    if held.labels.ndim == 2:
        return replace(blend, thresholds=_thresholds(few, replace(blend, thresholds=[]), metric))
    blend = replace(blend, tilt=_tilt(held, blend, metric))
    calibration = learn_calibration(few.scores(blend), few.labels, few.weights)
    return replace(blend, calibration=calibration)


def _tilt(held: HeldOut, blend: Blend, metric: str) -> float:
    commonness = held.of_rows(_commonness)
    present = commonness[held.of_rows(lambda counts: counts) > 0]
    if not len(present) or np.ptp(present) <= EVEN:
        return 0
    scores, tilts = held.scores(blend), np.linspace(0, 1, 21).tolist()
    guesses = (softmax(SHARPNESS * (scores - tilt * commonness), 1) for tilt in tilts)
    return tilts[_best(held, guesses, metric)]


def _thresholds(held: HeldOut, blend: Blend, metric: str) -> list[float]:
    """One level for all labels, and a slope by their sizes: rare ones lack the rows for more."""
    scores, sizes = held.scores(blend), held.labels.sum(0) + 1
    commonness = np.log(sizes) - np.average(np.log(sizes), weights=sizes)
    grid = product(np.linspace(-2.5, 0.5, 13), (0, 0.2, 0.4))
    levels = [(level + slope * commonness).astype(np.float32) for level, slope in grid]
    guesses = (expit(SHARPNESS * (scores - level)) for level in levels)
    return expit(levels[_best(held, guesses, metric)]).tolist()


def _best(held: HeldOut, options: Iterable[np.ndarray], metric: str) -> int:
    """By the means over domains of macro-F1 and of micro-F1, which for one label is accuracy."""
    slots = np.unique(held.slots, return_inverse=True)[1]
    by_domain = sparse.csr_array((held.weights, (slots, np.arange(len(slots)))))
    truth = indicator(held.labels, held.shared.shape[1])
    sizes, found = by_domain @ truth, []
    for guesses in options:
        hits, both = by_domain @ (guesses * truth), (sizes + by_domain @ guesses).clip(min=1e-30)
        macro = (2 * hits / both).sum(1) / (sizes > 0).sum(1).clip(min=1)
        found.append(np.average([1 - 2 * hits.sum(1) / both.sum(1), macro], 1, trust(sizes + 1e-9)))
    errors, f1 = np.transpose(found)
    return int(np.where(errors <= max(errors.min(), 1e-9) * MORE_ERRORS[metric], f1, -1).argmax())


def log_shares(sizes: np.ndarray) -> np.ndarray:
    return np.log((sizes + 1) / (sizes + 1).sum())


def trust(counts: np.ndarray) -> np.ndarray:
    """For each domain, how far it has its own blend."""
    return counts.sum(1) / (counts.sum(1) + SMALL_DOMAIN)


def _shares(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's share of all rows, and of each domain's, to which all rows add one."""
    overall = (counts.sum(0) + 1) / (counts.sum() + counts.shape[1])
    own = (counts + overall) / (counts.sum(1, keepdims=True) + 1)
    return np.broadcast_to(overall, own.shape), own


def _priors(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    overall, own = _shares(counts)
    return np.log(overall), np.log(own), (counts == 0).astype(float)


def _commonness(counts: np.ndarray) -> np.ndarray:
    """The log of the domain's shares, with a floor: a class that it lacks must not gain most."""
    own = _shares(counts)[1]
    rarest = np.where(counts > 0, own, np.inf).min(1, keepdims=True)
    rarest = np.where(np.isfinite(rarest), rarest, 0)
    return np.log(np.maximum(own, rarest) + 0.02 / counts.shape[1])


def regress(
    labels: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
    offset: np.ndarray | float = 0,
    pull: np.ndarray | float = PULL,
    first: float = 0.5,
    unit: np.ndarray | float = 1,
) -> list[float]:
    """The weights of (rows, classes, terms) with the least log loss; all but the last are >= 0.

    Each is pulled towards a half; but the first towards `first`, and the last towards 0. With
    several labels a row, one more is returned: an intercept, which multiplies `unit`.
    """
    count, offset = terms.shape[2], np.broadcast_to(offset, terms.shape[:2])
    start, bounds = [first, *[0.5] * (count - 2), 0], [*[(0.0, np.inf)] * (count - 1), (-1, 2)]
    if labels.ndim == 2:  # each label of each row is a contest with its absence, which scores zero
        terms = np.dstack([terms, np.broadcast_to(unit, labels.shape)]).astype(np.float32)
        terms, offset = (
            np.stack([0 * x, x], 2).reshape(-1, 2, *x.shape[2:]) for x in (terms, offset)
        )
        weights = weights.repeat(labels.shape[1])
        labels = labels.ravel().astype(int)
        start, bounds = [*start, 0], [*bounds, (-np.inf, np.inf)]
        pull = np.append(np.broadcast_to(pull, count), PULL / 10)
    right, weights = (np.arange(len(terms)), labels), weights.astype(np.float32)
    terms, offset = terms - terms[right][:, None], offset - offset[right][:, None]  # it scores zero
    # Classes come first, as numpy is slow to add up along a short last axis.
    flat, offset = terms.swapaxes(0, 1).reshape(-1, len(start)), offset.T.copy()

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (flat @ values.astype(np.float32)).reshape(offset.shape) + offset
        odds = np.exp((scores - (top := scores.max(0))).clip(min=-60))
        total, away = odds.sum(0), values - start
        value = weights.astype(float) @ (top + np.log(total)) + pull * away @ away
        return value, (odds * (weights / total)).ravel() @ flat + 2 * pull * away

    found = optimize.minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6})
    return found.x.tolist()
