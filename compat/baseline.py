from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from mdat.network.count_model import Weighting
from mdat.network.ngrams import Ngrams
from mdat.network.task import VOCABULARY_ROWS, Task
from mdat.table.baseline import STRENGTHS, best_regression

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
