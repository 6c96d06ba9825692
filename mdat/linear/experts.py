"""The linear classifiers that are blended. Each is fitted to all domains, and to each one.

Their cost is linear in the rows, and their weights are sparse, however many classes there are.
"""

import numpy as np

from mdat.linear.machines import quietly, support_vectors
from mdat.linear.sample import ENCODED, NGRAMS, Expert, Sample
from mdat.linear.settings import Machine, Recipe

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
    return Expert.of(sample, {NGRAMS: totals}, np.zeros(sample.classes))


def regression(sample: Sample, cost: float) -> Expert:
    """Multinomial logistic regression on the encoder's features, centred and of unit length."""
    zero, sizes, x = Expert.zero(sample), sample.sizes(), sample.features[ENCODED]
    present, bias = np.flatnonzero(sizes), np.where(sizes > 0, 1.0, -1.0)
    if len(present) < 2:
        return zero.with_bias(bias)
    from sklearn.linear_model import LogisticRegression

    centre, length = x.mean(0), np.sqrt(x.var(0).sum()) or 1
    model = LogisticRegression(C=cost, tol=1e-3)
    with quietly():
        model.fit((x - centre) / length, sample.labels, sample.weights)
    # Two classes get one row of weights. The quarter gives about a machine's scale.
    rows = np.array([[-0.5], [0.5]]) / 4 if len(present) == 2 else np.eye(len(present)) / 4
    weights = zero.weights[ENCODED]
    weights[present] = rows @ model.coef_ / length
    bias[present] = rows @ model.intercept_ - weights[present] @ centre
    return zero.with_block(ENCODED, weights).with_bias(bias)
