"""What a model must beat: the scikit-learn pipelines that a practitioner would write instead."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

DESCRIPTION = "tf-idf words and characters into scikit-learn's LinearSVC"
NGRAMS = {"word": (1, 2), "char_wb": (2, 5)}
COST = 0.5
EVEN = 1.05  # largest class over smallest; up to this, balancing them is not fitted again
MAX_WEIGHTS = 50_000_000  # for each kind of n-gram; beyond it, only the commonest are used
STRENGTHS = 1, 10, 100  # of `best_regression`: scikit-learn's C


def peer_predictions(
    texts: Sequence[str],
    labels: np.ndarray,
    domains: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
) -> dict[str, np.ndarray]:
    """Four pipelines' labels for the `test` rows: pooled or per domain, plain or class-balanced.

    The n-grams are counted once for all of them. A domain with no labels gets the pooled labels.
    """
    from sklearn.feature_extraction.text import CountVectorizer

    counts = []
    for analyzer, sizes in NGRAMS.items():
        most = MAX_WEIGHTS // len(np.unique(labels[train]))
        counter = CountVectorizer(analyzer=analyzer, ngram_range=sizes, max_features=most)
        split = counter.build_analyzer()
        if any(split(texts[row]) for row in train):  # its words have at least two letters
            known = counter.fit_transform(texts[row] for row in train)
            counts.append((known, counter.transform(texts[row] for row in test)))

    pooled = _predict(counts, labels[train])
    private = pooled.copy()
    for domain in np.intersect1d(domains[train], domains[test]) if np.ptp(domains[train]) else ():
        own, scored = domains[train] == domain, domains[test] == domain
        private[:, scored] = _predict([(a[own], b[scored]) for a, b in counts], labels[train][own])
    names = "pooled", "pooled, balanced", "per domain", "per domain, balanced"
    return dict(zip(names, [*pooled, *private], strict=True))


def _predict(counts: list[tuple[Any, Any]], labels: np.ndarray) -> np.ndarray:
    """(2, test rows): plain, then balanced. `counts` has each kind's training and test rows."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.svm import LinearSVC

    parts = []
    for known, new in counts:
        if len(used := np.unique(known.indices)):
            weighting = TfidfTransformer(sublinear_tf=True).fit(known[:, used])
            parts.append([weighting.transform(rows[:, used]) for rows in (known, new)])
    classes, sizes = np.unique(labels, return_counts=True)
    if len(classes) < 2 or not parts:
        return np.full((2, counts[0][1].shape[0]), classes[sizes.argmax()])
    known, new = (sparse.hstack(kinds, "csr") for kinds in zip(*parts, strict=True))
    weights = [None] if sizes.max() <= EVEN * sizes.min() else [None, "balanced"]
    with quietly():
        svms = (LinearSVC(C=COST, class_weight=weight, random_state=0) for weight in weights)
        found = [svm.fit(known, labels).predict(new) for svm in svms]
    return np.array([found[0], found[-1]])


def best_regression(
    x_train: Any, y_train: np.ndarray, x_dev: Any, y_dev: np.ndarray, strengths: Sequence[float]
) -> Any:
    """The fit with the best development accuracy; the inputs are dense or sparse matrices."""
    from sklearn.linear_model import LogisticRegression

    with quietly():
        fitted = [LogisticRegression(C=c, max_iter=200).fit(x_train, y_train) for c in strengths]
    return max(fitted, key=lambda model: np.mean(model.predict(x_dev) == y_dev))


@contextmanager
def quietly() -> Iterator[None]:
    """Without scikit-learn's warnings of a solver that stopped early, or of many classes."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield
