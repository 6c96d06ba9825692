"""What a model must beat: logistic regression on tf-idf word 1-2 grams, all domains pooled."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from count_model import Weighting
from ngrams import Ngrams
from task import VOCABULARY_ROWS, Task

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

    x_train, x_dev, fitted = matrix(train), matrix(dev), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        for strength in STRENGTHS:
            fitted.append(LogisticRegression(C=strength, max_iter=200).fit(x_train, labels[train]))
    best = max(fitted, key=lambda model: np.mean(model.predict(x_dev) == labels[dev]))
    return lambda rows: best.predict(matrix(rows))
