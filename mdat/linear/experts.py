"""The linear classifiers that are blended. Each is fitted to all domains, and to each one.

Their cost is linear in the rows, and their weights are sparse, however many classes there are.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import sklearn
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from mdat.linear.sample import ENCODED, NGRAMS, Expert, Sample, with_values
from mdat.linear.settings import DEFAULT, Fitting, Machine, Recipe

BAYES, MACHINE, REGRESSION = "bayes", "machine", "regression"


def expert_names(sample: Sample, recipe: Recipe) -> tuple[str, ...]:
    used = {BAYES: recipe.bayes, MACHINE: True, REGRESSION: ENCODED in sample.features}
    return tuple(name for name in used if used[name])


def fit_experts(sample: Sample, machine: Machine, recipe: Recipe) -> dict[str, Expert]:
    bayes = naive_bayes(sample, recipe.smoothing)
    fits = {
        BAYES: lambda: bayes,
        MACHINE: lambda: support_vectors(sample, bayes, machine, recipe.seed, recipe.fitting),
        REGRESSION: lambda: regression(sample, recipe.encoder_cost),
    }
    return {name: fits[name]() for name in expert_names(sample, recipe)}


def naive_bayes(sample: Sample, smoothing: float) -> Expert:
    """Multinomial, each class smoothed in proportion to its size.

    That gives all classes one normaliser, so an n-gram that a class lacks has weight zero.
    """
    totals = sample.totals(sample.ngrams)
    mass = totals.sum(1)
    share = mass.repeat(np.diff(totals.indptr)) / mass.sum()
    totals.data = np.log1p(totals.data / (share * smoothing)) / 10  # about a machine's scale
    return Expert.zero(sample).with_block(NGRAMS, totals)


def support_vectors(
    sample: Sample, bayes: Expert, machine: Machine, seed: int, fitting: Fitting = DEFAULT.fitting
) -> Expert:
    """A support vector machine for each class against the rest, with all classes of equal weight.

    Features are scaled by the class's log-count ratios (Wang and Manning 2012), to the machine's
    power. Of many other classes' rows, it sees those that `bayes` comes nearest to mistaking.
    """
    x, labels, sizes = sample.ngrams, sample.labels, sample.sizes()
    zero, present = Expert.zero(sample), np.flatnonzero(sizes)
    bias = np.where(sizes > 0, 1.0, -1.0)
    if len(present) < 2 or not x.nnz:
        return zero.with_bias(bias)
    even = sample.weights / sizes[labels] * sizes.sum() / len(present)
    weights = [zero.ngrams[[0]]] * sample.classes
    trained = present[1:] if len(present) == 2 else present
    svm = LinearSVC(
        C=machine.cost,
        dual=True,
        tol=fitting.tolerance,
        max_iter=fitting.iterations,
        random_state=seed,
    )
    if machine.telling or len(present) > fitting.few_classes:
        holders = sample.holders()
        everyone = holders.sum(0)
        for label, rows in zip(trained, _rivals(sample, bayes, trained, fitting), strict=True):
            part = x if len(rows) == len(sample) else x[rows]
            inside = holders[[label]].toarray()[0]
            ratios = _log_count_ratios(inside, everyone, fitting.ratio_smoothing)
            scales = (ratios + fitting.ratio_floor) ** machine.telling
            scaled = with_values(part, part.data * scales.take(part.indices))
            found, intercept = _solve(svm, scaled, labels[rows] == label, even[rows])
            weights[label], bias[label] = _sparse_row(found[0] * scales), intercept[0]
    else:  # every class has the same rows and features, so one call does them all
        found, bias[trained] = _solve(svm, x, labels, even)
        for label, row in zip(trained, found, strict=True):
            weights[label] = _sparse_row(row)
    if len(present) == 2:
        weights[present[0]], bias[present[0]] = -weights[present[1]], -bias[present[1]]
    return zero.with_block(NGRAMS, sparse.vstack(weights, "csr")).with_bias(bias)


def _rivals(
    sample: Sample, bayes: Expert, classes: np.ndarray, fitting: Fitting
) -> Iterator[np.ndarray]:
    """For each class, its own rows and the others that look most like it."""
    rows = np.arange(len(sample))
    if len(classes) == 1:
        yield rows
        return
    likeness = bayes.scores(sample)
    likeness -= likeness[rows, sample.labels][:, None]
    for label in classes:
        own = sample.labels == label
        most = fitting.rivals + (1 + fitting.rivals_per_row) * own.sum()
        unlike = np.where(own, -np.inf, -likeness[:, label])
        yield np.sort(np.argpartition(unlike, most)[:most]) if most < len(rows) else rows


def regression(sample: Sample, cost: float) -> Expert:
    """Multinomial logistic regression on the encoder's features, centred and of unit length."""
    zero, sizes, x = Expert.zero(sample), sample.sizes(), sample.features[ENCODED]
    present, bias = np.flatnonzero(sizes), np.where(sizes > 0, 1.0, -1.0)
    if len(present) < 2:
        return zero.with_bias(bias)
    centre, length = x.mean(0), np.sqrt(x.var(0).sum()) or 1
    model = LogisticRegression(C=cost, tol=1e-3)
    with _quietly():
        model.fit((x - centre) / length, sample.labels, sample.weights)
    # Two classes get one row of weights. The quarter gives about a machine's scale.
    rows = np.array([[-0.5], [0.5]]) / 4 if len(present) == 2 else np.eye(len(present)) / 4
    weights = zero.weights[ENCODED]
    weights[present] = rows @ model.coef_ / length
    bias[present] = rows @ model.intercept_ - weights[present] @ centre
    return zero.with_block(ENCODED, weights).with_bias(bias)


@contextmanager
def _quietly() -> Iterator[None]:
    """The inputs are ours, and a solver that stops early only gets less weight in the blend."""
    unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with warnings.catch_warnings(), unchecked:
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def _log_count_ratios(inside: np.ndarray, everyone: np.ndarray, smoothing: float) -> np.ndarray:
    """How far each feature's rate in a class is from its rate outside it, without the sign."""
    share = float(np.clip(inside.sum() / everyone.sum(), 1e-6, 1 - 1e-6))
    outside = (everyone - inside).clip(min=0)
    return np.abs(np.log((inside / share + smoothing) / (outside / (1 - share) + smoothing)))


def _solve(
    svm: LinearSVC, x: sparse.csr_array, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    values = x.data.astype(float)
    length = np.sqrt(values @ values / len(labels)) or 1  # so that C means the same everywhere
    values /= length
    with _quietly():
        svm.fit(with_values(x, values), labels, weights)
    return svm.coef_ / length, svm.intercept_


def _sparse_row(values: np.ndarray) -> sparse.csr_array:
    used = np.flatnonzero(values != 0).astype(np.int32)
    parts = values[used].astype(np.float32), used, np.array([0, len(used)], np.int32)
    return sparse.csr_array(parts, (1, len(values)))
