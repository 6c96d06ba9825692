"""Changes one domain's weights by new rows, without the rows that trained them."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.special import logsumexp, softmax

from mdat.linear.blend import log_shares, regress
from mdat.linear.blended import Blended, fit_sum
from mdat.linear.calibration import NEVER, UNCALIBRATED, factors, learn_calibration
from mdat.linear.experts import expert_names
from mdat.linear.folds import assign_folds, fold_scores
from mdat.linear.sample import ENCODED, NGRAMS, Expert, Sample, indicator, with_values
from mdat.linear.settings import Recipe

VARIANCE = 30  # of the prior, for an n-gram that one earlier text held, or an encoder's vector
RIVALS = 5  # the likeliest other classes, which a row is trained against
FOUND, SPREADS = 0.85, 4  # see `add_class`
# Of the old model's weight towards 1. Rows are often labelled because that model doubts them,
# and then cross-validation on them underrates it.
OLD_PULL = 8


class Earlier(NamedTuple):
    """What is left of the earlier rows."""

    holders: np.ndarray  # how many held each n-gram; 1 if none did
    size: float  # how many a domain had, on average
    centre: np.ndarray | float  # the mean of an encoder's vectors

    def rates(self) -> np.ndarray:
        """The share of a domain's rows that can have held each n-gram."""
        return ((self.holders - 1.0) / self.size).clip(0, 1)


def add_domain(blended: Blended, slot: int, rows: Sample, recipe: Recipe) -> None:
    """Experts of a domain's first labels join what the model knew, as cross-validation advises."""
    whole, met = blended.of_slot(slot), rows.sizes() > 0
    known = whole.bias > NEVER / 2
    related = (met & known).any()  # a domain with none of the old classes is given none
    classes = met | known if related else met
    mean = np.outer(met & ~known, softmax(whole.bias))  # where a new class starts
    blended.private[slot] += _mixture(whole, mean)
    old = blended.of_slot(slot).scores(rows)[:, classes]
    scale = float(np.median(factors(old, blended.calibration.get(slot, UNCALIBRATED)))) * related

    folds = assign_folds(rows, np.arange(len(rows)), recipe)
    machines, prior = (recipe.shared, recipe.private), log_shares(rows.sizes())
    own = [fold_scores(rows, folds, machine, recipe)[:, classes] for machine in machines]
    terms = np.dstack([scale * old, *own, np.broadcast_to(prior[classes], old.shape)]).astype("f")
    truth, pulls = np.cumsum(classes)[rows.labels] - 1, [OLD_PULL, *[1] * (terms.shape[2] - 1)]
    weights = regress(truth, rows.weights, terms, 0, np.array(pulls), first=1)
    of_old, *of_experts, of_prior = weights

    mixed = blended.private[slot] * (scale * of_old)
    for machine, part in zip(machines, np.split(np.array(of_experts), 2), strict=True):
        named = dict(zip(expert_names(rows, recipe), part, strict=True))
        mixed += fit_sum(rows, machine, named, recipe)
    blended.private[slot] = mixed.with_bias(np.where(classes, mixed.bias + of_prior * prior, NEVER))
    blended.sharing[slot] *= scale * of_old
    blended.calibration[slot] = learn_calibration(terms @ weights, truth, rows.weights, 1)


def _mixture(whole: Expert, shares: np.ndarray) -> Expert:
    """What makes each class with a row of (classes, classes) `shares` that mean of the others."""
    mixed = whole.mixed(sparse.csr_array(shares.astype(np.float32)))
    return mixed.with_bias(mixed.bias - shares.any(1) * whole.bias)


def add_class(blended: Blended, slot: int, label: int, rows: Sample, earlier: Earlier) -> None:
    """From its `rows` alone. It starts just behind the classes that they are now taken for.

    Then the n-grams that set its rows apart get weight, until `FOUND` of those rows would be found
    from the others. But the weights' spread on earlier rows stays `SPREADS` times too small to win.
    """
    whole, x, count = blended.of_slot(slot), rows.ngrams, len(rows)
    scores, own = whole.scores(rows), np.arange(rows.classes) == label
    if not rows.several:
        start = _mixture(whole, np.outer(own, softmax(scores, 1).mean(0)))
        start, bar = start.with_bias(start.bias - own), scores.max(1)
    else:  # with several labels a row, it competes with none
        start, bar = Expert.zero(rows).with_bias(own * (-4 - whole.bias)), np.zeros(count)
    gaps = bar - (whole + start).scores(rows)[:, label]

    held, sums, rates = np.bincount(x.indices, minlength=x.shape[1]), x.sum(0), earlier.rates()

    def weigh(sums: np.ndarray, held: np.ndarray, count: int, rates: np.ndarray) -> np.ndarray:
        return sums / count * np.log((held / count + 0.01) / (rates + 0.01)).clip(min=0)

    weights, values, at = weigh(sums, held, count, rates), sums / held.clip(min=1), x.indices
    usual = weights @ (values * rates)
    spread = np.sqrt((weights * values) ** 2 @ (rates * (1 - rates) + 0.5 / earlier.size))
    without = weigh(sums[at] - x.data, held[at] - 1, max(count - 1, 1), rates[at])
    leads = with_values(x, x.data * without).sum(1) - usual
    needed = np.sort(gaps / leads.clip(min=1e-9))[: int(np.ceil(FOUND * (count - 1))) + 1]
    factor = needed[needed * SPREADS * spread <= np.median(gaps)].max(initial=0)
    block = sparse.csr_array(own[:, None]) @ sparse.csr_array(factor * weights[None], dtype="f")
    blended.private[slot] += start + Expert.of(rows, {NGRAMS: block}, -factor * usual * own)


def correct(blended: Blended, slot: int, rows: Sample, earlier: Earlier) -> None:
    """Logistic regression, with a normal prior around the old weights.

    An n-gram that many earlier rows held is well known, so its weights may move little. And the
    change is centred on a typical earlier row, so that rows of one class teach what is special to
    them, and not that every row has their class.
    """
    scores, change = blended.of_slot(slot).scores(rows), Expert.zero(rows)
    truth = indicator(rows.labels, rows.classes)
    width = RIVALS + truth.sum(1).max()
    for _ in range(1 if rows.classes <= width else 2):  # the rivals change as it learns
        contest = np.argsort(np.where(truth, -np.inf, -scores - change.scores(rows)), 1)[:, :width]
        change = _regress(rows, truth, scores, contest, earlier)
    blended.private[slot] += change


def _regress(
    rows: Sample, truth: np.ndarray, scores: np.ndarray, contest: np.ndarray, earlier: Earlier
) -> Expert:
    """Each row is trained on the classes in its row of `contest`."""
    numbers, width = np.arange(len(rows))[:, None], rows.ngrams.shape[1]
    # The new rows' mean, as far as the domain's earlier rows can have held each n-gram too.
    rates = np.bincount(rows.ngrams.indices, minlength=width) / len(rows)
    typical = rows.ngrams.mean(0) * np.minimum(1, earlier.rates() / rates.clip(min=1e-9))
    # A column for each class and n-gram that meet, in units of the prior's spread.
    x = rows.ngrams[numbers.repeat(contest.shape[1])]
    cells = contest.ravel().repeat(np.diff(x.indptr)).astype(np.int64) * width + x.indices
    cells, columns = np.unique(cells, return_inverse=True)
    classes, ngrams = (part.astype(np.int32) for part in np.divmod(cells, width))
    spreads = np.sqrt(VARIANCE * np.sqrt(2 / (1.0 + earlier.holders[ngrams])))
    centre, truth, before = (
        spreads * typical[ngrams],
        truth[numbers, contest],
        scores[numbers, contest],
    )
    x = sparse.csr_array((x.data * spreads[columns], columns, x.indptr), (x.shape[0], len(cells)))
    dense = rows.features.get(ENCODED, np.zeros((len(rows), 0))) - earlier.centre
    scale = np.sqrt(VARIANCE * len(rows) / (np.sum(dense**2) or 1))

    def parts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own, encoded = values[: len(cells)], values[len(cells) :].reshape(rows.classes, -1)
        return own, scale * encoded, -np.bincount(classes, centre * own, rows.classes)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        (own, encoded, bias), errors = parts(values), np.zeros(scores.shape)
        z = before + (x @ own).reshape(before.shape) + (dense @ encoded.T + bias)[numbers, contest]
        normal = np.logaddexp(0, z) if rows.several else logsumexp(z, 1, keepdims=True)
        errors[numbers, contest] = wrong = (np.exp(z - normal) - truth) * rows.weights[:, None]
        slopes = x.T @ wrong.ravel() - centre * errors.sum(0)[classes], scale * errors.T @ dense
        value = rows.weights @ (normal.sum(1) - (z * truth).sum(1))
        return value + values @ values / 2, np.append(*slopes) + values

    start = np.zeros(len(cells) + rows.classes * dense.shape[1])
    options = {"maxiter": 40, "maxcor": 4, "ftol": 1e-4}
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    own, encoded, bias = parts(found.x)
    weights = (own * spreads).astype(np.float32), (classes, ngrams)
    blocks = {NGRAMS: sparse.csr_array(weights, (rows.classes, width)), ENCODED: encoded}
    bias = bias - (encoded * earlier.centre).sum(1)
    return Expert({name: blocks[name] for name in rows.features}, bias)
