"""What a model must beat: the scikit-learn pipelines that a practitioner would write instead."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

DESCRIPTION = "tf-idf words and characters into scikit-learn's LinearSVC"
NGRAMS = {"word": (1, 2), "char_wb": (2, 5)}
COST = 0.5
EVEN = 1.05  # largest class over smallest; up to this, balancing them is not fitted again
MAX_WEIGHTS = 50_000_000  # for each kind of n-gram; beyond it, only the commonest are used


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
    classes = len(np.unique(labels[train])) if labels.ndim == 1 else 1  # machines held at once
    counts = []
    for each in _counts([texts[row].lower() for row in np.append(train, test)]):
        totals = np.asarray(each[: len(train)].sum(0)).ravel()
        known = np.flatnonzero(totals)
        each = each[:, np.sort(known[(-totals[known]).argsort()[: MAX_WEIGHTS // classes]])]
        counts.append((each[: len(train)], each[len(train) :]))

    pooled = _predict(counts, labels[train])
    private = pooled.copy()
    for domain in np.intersect1d(domains[train], domains[test]) if np.ptp(domains[train]) else ():
        own, scored = domains[train] == domain, domains[test] == domain
        private[:, scored] = _predict([(a[own], b[scored]) for a, b in counts], labels[train][own])
    names = "pooled", "pooled, balanced", "per domain", "per domain, balanced"
    return dict(zip(names, [*pooled, *private], strict=True))


def _counts(texts: list[str]) -> Iterator[Any]:
    """Of each kind of n-gram. Those of characters stay inside a word, which is cut up only once."""
    from sklearn.feature_extraction.text import CountVectorizer

    with suppress(ValueError):  # no text has a word of two letters
        yield CountVectorizer(ngram_range=NGRAMS["word"]).fit_transform(texts)
    words = CountVectorizer(analyzer=str.split)
    pieces = CountVectorizer(analyzer="char_wb", ngram_range=NGRAMS["char_wb"])
    yield words.fit_transform(texts) @ pieces.fit_transform(words.get_feature_names_out())


def _predict(counts: list[tuple[Any, Any]], labels: np.ndarray) -> np.ndarray:
    """The test rows' labels: plain, then balanced. `counts` has each kind's rows of both sets."""
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.svm import LinearSVC

    parts = []
    for known, new in counts:
        if len(used := np.flatnonzero(np.bincount(known.indices))):
            weighting = TfidfTransformer(sublinear_tf=True).fit(known[:, used])
            parts.append([weighting.transform(rows[:, used]) for rows in (known, new)])
    x = [sparse.hstack(kinds, "csr") for kinds in zip(*parts, strict=True)]

    def answer(y: np.ndarray) -> np.ndarray:
        classes, sizes = np.unique(y, return_counts=True)
        if len(classes) < 2 or not parts:
            return np.full((2, new.shape[0]), classes[sizes.argmax()])
        weights = [None] if sizes.max() <= EVEN * sizes.min() else [None, "balanced"]
        svms = (LinearSVC(C=COST, class_weight=weight, random_state=0) for weight in weights)
        return np.array([svm.fit(x[0], y).predict(x[1]) for svm in svms])[[0, -1]]

    with quietly():  # with several labels a row, each is one against the rest
        return answer(labels) if labels.ndim == 1 else np.stack([*map(answer, labels.T)], -1)


@contextmanager
def quietly() -> Iterator[None]:
    """Without scikit-learn's warnings of a solver that stopped early, or of many classes."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield
