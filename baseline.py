"""What a model must beat: logistic regression on tf-idf word 1-2 grams, all domains pooled."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from count_model import Weighting
from rows import Rows

STRENGTHS = 1, 10, 100  # scikit-learn's C; development accuracy picks one
MAX_WEIGHTS = 5_000_000  # with many classes, only the commonest features are used


def fit_baseline(
    counts: Rows, weighting: Weighting, labels: np.ndarray, train: np.ndarray, dev: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the function that predicts the labels of given rows."""
    words = np.flatnonzero(weighting.kinds.cpu() == 0)[: MAX_WEIGHTS // len(set(labels[train]))]

    def matrix(rows: np.ndarray) -> sparse.csr_matrix:
        parts = []
        for part in np.array_split(rows, len(rows) // 1000 + 1):
            weighted = weighting(counts.take(part).to(weighting.idf.device))
            entries = weighted.counts.cpu(), weighted.ids.to("cpu", torch.int32), weighted.offsets
            parts.append(sparse.csr_matrix(entries, (len(part), len(weighting.idf)))[:, words])
        return sparse.vstack(parts, "csr")

    x_train, x_dev, fitted = matrix(train), matrix(dev), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        for strength in STRENGTHS:
            fitted.append(LogisticRegression(C=strength, max_iter=200).fit(x_train, labels[train]))
    best = max(fitted, key=lambda model: np.mean(model.predict(x_dev) == labels[dev]))
    return lambda rows: best.predict(matrix(rows))
