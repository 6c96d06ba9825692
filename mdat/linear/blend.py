"""How much each expert counts, learned from its scores on rows that it was not fitted to."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse
from scipy.special import softmax

from mdat.linear.calibration import UNCALIBRATED, Calibration, learn_calibration
from mdat.linear.settings import DEFAULT, Blending


@dataclass(frozen=True)
class Blend:
    """The weights with which the experts' scores are added up.

    With s the `shared` experts' weighted sum, a row of no known domain scores

        s + overall_prior * log(the class's share of all rows)

    and a row of a large domain scores

        sharing * s + its `private` experts' weighted sum + prior * log(the class's share there)
        - absent * [the domain has no row of the class].

    A small domain lies between the two. `tilt` then favours the domain's rare classes, as far as
    the metric gains by it. `sharpness` scales all the scores.
    """

    shared: tuple[float, ...]
    overall_prior: float
    sharing: float
    private: tuple[float, ...]
    prior: float
    absent: float
    tilt: float = 0
    sharpness: float = 1
    calibration: Calibration = UNCALIBRATED  # of the scores that all this gives
    experts: tuple[str, ...] = ()  # whose weights `shared` and `private` are
    small_domain: float = DEFAULT.blending.small_domain

    def shared_factor(self, counts: np.ndarray) -> np.ndarray:
        """What multiplies s, for each row of (domains, classes) `counts`."""
        return self.sharpness * (1 + _trust(counts, self.small_domain) * (self.sharing - 1))

    def private_factor(self, counts: np.ndarray) -> np.ndarray:
        return self.sharpness * _trust(counts, self.small_domain)

    def bias(self, counts: np.ndarray) -> np.ndarray:
        """(domains, classes): the part of the scores that comes from the classes' shares."""
        overall, own, absent = _priors(counts)
        trust = _trust(counts, self.small_domain)[:, None]
        bias = (1 - trust) * self.overall_prior * overall
        bias += trust * (self.prior * own - self.absent * absent)
        return self.sharpness * (bias - self.tilt * _commonness(counts))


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
    experts: tuple[str, ...] = ()

    def take(self, rows: np.ndarray) -> "HeldOut":
        names = "shared", "private", "labels", "slots", "weights", "folds"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def of_rows(self, by_fold: list[np.ndarray]) -> np.ndarray:
        """Each row's item of (folds, domains, ...) values."""
        return np.array(by_fold, np.float32)[self.folds, self.slots]

    def scores(self, blend: Blend) -> np.ndarray:
        shared, private, bias = (
            self.of_rows([part(counts) for counts in self.counts])
            for part in (blend.shared_factor, blend.private_factor, blend.bias)
        )
        bias += shared[:, None] * (self.shared @ np.array(blend.shared, np.float32))
        return bias + private[:, None] * (self.private @ np.array(blend.private, np.float32))


def learn_blend(held: HeldOut, metric: str, settings: Blending = DEFAULT.blending) -> Blend:
    """First the shared experts alone, as a new domain meets them; then all that a domain has."""
    classes, small = held.shared.shape[1], settings.small_domain
    order = np.random.RandomState(0).permutation(len(held.labels))
    few = held.take(order[: max(settings.cells // classes, 2000)])
    overall, own, absent = (
        few.of_rows([*part]) for part in zip(*map(_priors, few.counts), strict=True)
    )
    trust = few.of_rows([_trust(counts, small) for counts in few.counts])[:, None]

    *shared, overall_prior = regress(
        few.labels, few.weights, np.dstack([few.shared, overall]), 0, settings.pull
    )
    s = few.shared @ np.array(shared, np.float32)
    terms = np.dstack([s, few.private, -absent, own]) * trust[:, :, None]
    offset = (1 - trust) * (s + overall_prior * overall)
    sharing, *private, missing, prior = regress(
        few.labels, few.weights, terms, offset, settings.pull
    )
    blend = Blend(tuple(shared), overall_prior, sharing, tuple(private), prior, missing)
    blend = replace(blend, experts=held.experts, small_domain=small)

    scores, commonness = held.scores(blend), held.of_rows([_commonness(c) for c in held.counts])
    present = commonness[held.of_rows([*held.counts]) > 0]
    uneven = len(present) and np.ptp(present) > settings.even
    tilts = np.linspace(0, 1, settings.tilts if uneven else 1)
    errors, f1 = np.array([_expected(held, scores - float(t) * commonness, small) for t in tilts]).T
    # The tilt has the best macro-F1 of those that multiply the errors by no more than this.
    more_errors = {"accuracy": 1, "both": settings.more_errors, "macro-f1": np.inf}[metric]
    allowed = errors <= max(errors.min(), 1e-9) * more_errors
    tilt = float(tilts[np.where(allowed, f1, -1).argmax()])
    blend = replace(blend, tilt=tilt)
    calibration = learn_calibration(few.scores(blend), few.labels, few.weights, settings.pull)
    return replace(blend, calibration=calibration)


def log_shares(sizes: np.ndarray) -> np.ndarray:
    return np.log((sizes + 1) / (sizes + 1).sum())


def _trust(counts: np.ndarray, small_domain: float) -> np.ndarray:
    return counts.sum(1) / (counts.sum(1) + small_domain)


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
    offset: np.ndarray | float,
    pull: np.ndarray | float,
    first: float = 0.5,
) -> list[float]:
    """The weights of (rows, classes, terms) with the least log loss; all but the last are >= 0.

    Each is pulled towards a half; but the first towards `first`, and the last towards 0.
    """
    rows, weights = np.arange(len(terms)), weights.astype(np.float32)
    terms = terms - terms[rows, labels][:, None]  # so that the right class scores zero
    offset = np.broadcast_to(offset, terms.shape[:2])
    offset = offset - offset[rows, labels][:, None]
    flat = terms.reshape(-1, terms.shape[2])
    start = np.append(np.full(terms.shape[2] - 1, 0.5), 0)
    start[0] = first

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (flat @ values.astype(np.float32)).reshape(offset.shape) + offset
        top = scores.max(1, keepdims=True)
        odds = np.exp((scores - top).clip(min=-60))
        total = odds.sum(1, keepdims=True)
        value = weights.astype(float) @ (top + np.log(total))[:, 0]
        slope = (odds * (weights[:, None] / total)).ravel() @ flat
        away = values - start
        return value + pull * away @ away, slope + 2 * pull * away

    bounds = [(0, None)] * (len(start) - 1) + [(-1, 2)]
    found = optimize.minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6})
    return found.x.tolist()


def _expected(held: HeldOut, scores: np.ndarray, small_domain: float) -> np.ndarray:
    """Error rate and macro-F1, as means over domains. Near ties count in part, for steadiness."""
    guesses = softmax(4 * scores, 1) * held.weights[:, None]
    right = guesses[np.arange(len(guesses)), held.labels]
    rows, shape = np.arange(len(guesses)), held.counts.shape[1:]
    by_domain = sparse.csr_array(
        (np.ones(len(rows), "f"), (held.slots, rows)), (shape[0], len(rows))
    )
    cells, used = held.slots * shape[1] + held.labels, np.unique(held.slots)
    hits, sizes = (
        np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)[used]
        for values in (right, held.weights)
    )
    errors = 1 - hits.sum(1) / sizes.sum(1)
    f1 = 2 * hits / (sizes + (by_domain @ guesses)[used]).clip(min=1e-30)
    return np.average([errors, f1.mean(1, where=sizes > 0)], 1, _trust(sizes, small_domain))
