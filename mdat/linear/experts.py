"""The linear classifiers that are blended. Each is fitted to all domains, and to each one.

Their cost is linear in the rows, and their weights are sparse, however many classes there are.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

import numpy as np
from scipy import sparse

from mdat.linear.machines import quietly, support_vectors
from mdat.linear.sample import ENCODED, NGRAMS, Expert, Sample
from mdat.linear.settings import Machine, Recipe

BAYES, MACHINE, REGRESSION, PROTOTYPES = "bayes", "machine", "regression", "prototypes"
BESIDE_ENCODER = 0.15  # what the n-grams count for in a prototype that has an encoder's vector


def expert_names(sample: Sample, recipe: Recipe) -> tuple[str, ...]:
    used = {BAYES: not sample.several, MACHINE: True, REGRESSION: ENCODED in sample.features}
    used[PROTOTYPES] = recipe.prototypes
    return tuple(name for name in used if used[name])


def fit_experts(
    sample: Sample, machine: Machine, recipe: Recipe, names: Iterable[str]
) -> Iterator[Expert]:
    bayes = cache(partial(naive_bayes, sample, recipe.smoothing))
    fits: dict[str, Callable[[], Expert]] = {
        BAYES: bayes,
        MACHINE: lambda: support_vectors(sample, bayes(), machine, recipe.seed),
        REGRESSION: lambda: regression(sample, recipe.encoder_cost),
        PROTOTYPES: lambda: prototypes(sample),
    }
    return (fits[name]() for name in names)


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
    """Logistic regression on the encoder's features, centred and of unit length."""
    from sklearn.linear_model import LogisticRegression

    x, bias = sample.features[ENCODED], np.where(sample.sizes() > 0, 1.0, -1.0)
    centre, length = x.mean(0), np.sqrt(x.var(0).sum()) or 1
    x, weights = (x - centre) / length, np.zeros((sample.classes, x.shape[1]), np.float32)
    # One multinomial problem, or a binary one for each label.
    for label, y in enumerate(sample.labels.T if sample.several else [sample.labels]):
        if len(met := np.unique(y)) < 2:
            continue
        balance = "balanced" if sample.several else None
        with quietly():
            model = LogisticRegression(C=cost, tol=1e-3, class_weight=balance)
            model.fit(x, y, sample.weights)
        # Two classes get one row of weights. The quarter gives about a machine's scale.
        classes = [label] if sample.several else met
        rows = np.array([[-0.5], [0.5]]) / 4 if len(classes) == 2 else np.eye(len(classes)) / 4
        weights[classes] = rows @ model.coef_ / length
        bias[classes] = rows @ model.intercept_ - weights[classes] @ centre
    return Expert.of(sample, {ENCODED: weights}, bias)


def prototypes(sample: Sample) -> Expert:
    """About the cosine to each class's mean row, which favours no class for having more rows."""
    totals = sample.totals(sample.ngrams)
    lengths = np.sqrt(totals.power(2).sum(1)).clip(min=1e-9)
    ngrams = sparse.csr_array(sparse.diags_array(1 / lengths) @ totals)
    if ENCODED not in sample.features:
        return Expert.of(sample, {NGRAMS: ngrams}, np.zeros(sample.classes))
    x = sample.features[ENCODED]
    centre, length = x.mean(0), np.sqrt(x.var(0).sum()) or 1
    means = sample.totals(x - centre)
    means /= np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-9) * length
    return Expert({NGRAMS: ngrams * BESIDE_ENCODER, ENCODED: means}, -means @ centre)
