"""What a model must beat: logistic regression on tf-idf word 1-2 grams, all domains pooled."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from count_model import Weighting
from task import Task

STRENGTHS = 1, 10, 100  # scikit-learn's C; development accuracy picks one
MAX_WEIGHTS = 5_000_000  # with many classes, only the commonest features are used


def fit_baseline(task: Task) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the function that predicts the labels of given rows."""
    counts, labels, train, dev = task.inputs.counts, task.labels, task.splits.train, task.splits.dev
    words = np.flatnonzero(task.kinds == 0)[: MAX_WEIGHTS // task.classes]
    weighting = Weighting(len(task.kinds))
    weighting.fit(counts, task.splits.seen, task.kinds)

    def matrix(rows: np.ndarray) -> sparse.csr_matrix:
        parts = []
        for part in np.array_split(rows, len(rows) // 1000 + 1):
            weighted = weighting(counts.take(part))
            entries = weighted.counts, weighted.ids.int(), weighted.offsets
            parts.append(sparse.csr_matrix(entries, (len(part), len(task.kinds)))[:, words])
        return sparse.vstack(parts, "csr")

    x_train, x_dev, fitted = matrix(train), matrix(dev), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        for strength in STRENGTHS:
            fitted.append(LogisticRegression(C=strength, max_iter=200).fit(x_train, labels[train]))
    best = max(fitted, key=lambda model: np.mean(model.predict(x_dev) == labels[dev]))
    return lambda rows: best.predict(matrix(rows))
