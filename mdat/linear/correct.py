"""Corrects one domain's weights by new rows, while keeping them near what they were.

It is logistic regression with a normal prior around the old weights. The earlier rows are gone,
but the vocabulary tells how many of them held each n-gram. A common n-gram is well known, so its
weights may move little. And the change is centred on a typical earlier row, so that rows of one
class teach what is special to them, and not that every row has their class.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.special import log_softmax, softmax

from mdat.linear.blended import Blended
from mdat.linear.calibration import NEVER
from mdat.linear.sample import NGRAMS, Expert, Sample
from mdat.linear.settings import DEFAULT, Updating


class Earlier(NamedTuple):
    """What is left of the earlier rows."""

    holders: np.ndarray  # how many held each n-gram; 1 if none did
    size: float  # how many a domain had, on average


def open_classes(whole: Expert, wanted: np.ndarray) -> Expert:
    """What to add, so that each wanted class that is new here starts as the others' mean."""
    added, shares = (whole.bias < NEVER / 2) & wanted, softmax(whole.bias)
    mean = sparse.csr_array(np.outer(added, shares).astype(np.float32))
    return whole.mixed(mean).with_bias(np.where(added, shares @ whole.bias - whole.bias, 0))


def correct(
    blended: Blended,
    slot: int,
    rows: Sample,
    earlier: Earlier,
    settings: Updating = DEFAULT.updating,
) -> Expert:
    """The slot's new private weights."""
    whole, met = blended.of_slot(slot), rows.sizes() > 0
    start = open_classes(whole, met)
    if (whole.bias[met] < NEVER / 2).all():  # then no row shows where the new classes end
        start = start.with_bias(np.where(met, start.bias - settings.caution, start.bias))
    scores = (whole + start).scores(rows)

    # The new rows' mean, as far as the domain's earlier rows can have held each n-gram too.
    rates = np.bincount(rows.ngrams.indices, minlength=len(earlier.holders)) / len(rows)
    holders = earlier.holders.astype(float)
    possible = (holders - 1).clip(min=0) / earlier.size
    typical = rows.ngrams.mean(0) * np.minimum(1, possible / rates.clip(min=1e-9))
    spreads = np.sqrt(settings.variance * (2 / (1 + holders)) ** settings.power)
    change, contestants = Expert.zero(rows), settings.rivals + 1
    for _ in range(1 if rows.classes <= contestants else 2):  # the rivals change as it learns
        current = scores + change.scores(rows)
        current[np.arange(len(rows)), rows.labels] = np.inf
        change = _regress(rows, np.argsort(-current, 1)[:, :contestants], scores, spreads, typical)
    return blended.private[slot] + start + change


def _regress(
    rows: Sample, contest: np.ndarray, scores: np.ndarray, spreads: np.ndarray, typical: np.ndarray
) -> Expert:
    """Each row's own class, which is first in its row of `contest`, against the others there."""
    x, zero = rows.ngrams[np.arange(len(rows)).repeat(contest.shape[1])], Expert.zero(rows)
    if not x.nnz:
        return zero
    cells = contest.ravel().repeat(np.diff(x.indptr)).astype(np.int64) * x.shape[1] + x.indices
    cells, columns = np.unique(cells, return_inverse=True)
    classes, ngrams = (part.astype(np.int32) for part in np.divmod(cells, x.shape[1]))
    spreads, centre = spreads[ngrams], (spreads * typical)[ngrams]
    x = sparse.csr_array((x.data * spreads[columns], columns, x.indptr), (x.shape[0], len(cells)))
    before = np.take_along_axis(scores, contest, 1)

    def bias(values: np.ndarray) -> np.ndarray:
        return -np.bincount(classes, centre * values, rows.classes)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(before + (x @ values).reshape(before.shape) + bias(values)[contest], 1)
        errors = np.exp(logs)
        errors[:, 0] -= 1
        errors = (errors * rows.weights[:, None]).ravel()
        slope = x.T @ errors - centre * np.bincount(contest.ravel(), errors, rows.classes)[classes]
        return values @ values / 2 - rows.weights @ logs[:, 0], slope + values

    options = {"maxiter": 40, "maxcor": 4, "ftol": 1e-4}
    found = optimize.minimize(loss, centre * 0, jac=True, method="L-BFGS-B", options=options).x
    weights = (found * spreads).astype(np.float32), (classes, ngrams)
    change = zero.with_block(NGRAMS, sparse.csr_array(weights, zero.ngrams.shape))
    return change.with_bias(bias(found))
