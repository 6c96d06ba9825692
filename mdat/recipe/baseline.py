"""What a model must beat: logistic regression on tf-idf word 1-2 grams, all domains pooled."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from mdat.recipe.count_model import Weighting
from mdat.recipe.ngrams import Ngrams
from mdat.recipe.task import VOCABULARY_ROWS, Task

STRENGTHS = 1, 10, 100  # scikit-learn's C; development accuracy picks one
MAX_FEATURES = 1 << 17
MAX_WEIGHTS = 5_000_000  # with many classes, only the commonest features are used


def fit_baseline(task: Task, texts: Sequence[str]) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the function that predicts the labels of given rows."""
    labels, train, dev = task.labels, task.splits.train, task.splits.dev
    seen = np.random.RandomState(0).permutation(task.splits.seen)[:VOCABULARY_ROWS]
    most = min(MAX_FEATURES, MAX_WEIGHTS // task.classes)
    ngrams = Ngrams.fit([texts[row] for row in seen], most, 0, plain=True)
    counts, features = ngrams.count(texts), len(ngrams.hashes)
    weighting = Weighting(features)
    weighting.fit(counts, task.splits.seen)

    def matrix(rows: np.ndarray) -> sparse.csr_matrix:
        parts = []
        for part in np.array_split(rows, len(rows) // 1000 + 1):
            weighted = weighting(counts.take(part))
            entries = weighted.counts, weighted.ids.int(), weighted.offsets
            parts.append(sparse.csr_matrix(entries, (len(part), features)))
        return sparse.vstack(parts, "csr")

    best = best_regression(matrix(train), labels[train], matrix(dev), labels[dev], STRENGTHS)
    return lambda rows: best.predict(matrix(rows))


def best_regression(
    x_train: Any, y_train: np.ndarray, x_dev: Any, y_dev: np.ndarray, strengths: Sequence[float]
) -> LogisticRegression:
    """The fit with the best development accuracy; the inputs are dense or sparse matrices."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        fitted = [LogisticRegression(C=c, max_iter=200).fit(x_train, y_train) for c in strengths]
    return max(fitted, key=lambda model: np.mean(model.predict(x_dev) == y_dev))
