"""The linear classifiers that the recipe blends. Each is fitted to all domains, and to each one.

Their cost is linear in the rows, and their weights are sparse, however many classes there are.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import sklearn
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from mdat.recipe.settings import Machine, Recipe

BLOCK = 1 << 22  # the most weights that are made dense at once
FEW_CLASSES = 20  # up to this many, finding rivals saves a private machine no time
RIVALS = 200, 4  # a class is trained against this many rows, and this many for each of its own


@dataclass(frozen=True)
class Sample:
    """Rows to learn from. A row's slot is its domain's number plus one."""

    ngrams: sparse.csr_array
    encoded: np.ndarray  # from an encoder; without one, (rows, 0)
    labels: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    shape: tuple[int, int]  # how many slots and classes there are

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def classes(self) -> int:
        return self.shape[1]

    def take(self, rows: np.ndarray) -> "Sample":
        marks = self.labels[rows], self.slots[rows], self.weights[rows]
        return Sample(self.ngrams[rows], self.encoded[rows], *marks, self.shape)

    def by_slot(self) -> Iterator[tuple[int, np.ndarray]]:
        for slot in np.unique(self.slots):
            yield int(slot), np.flatnonzero(self.slots == slot)

    def narrow(self) -> tuple["Sample", np.ndarray]:
        """These rows with only the n-grams that they hold, and those n-grams' numbers."""
        x, used = self.ngrams, np.zeros(self.ngrams.shape[1], bool)
        used[x.indices] = True
        parts = x.data, (used.cumsum(dtype=np.int32) - 1)[x.indices], x.indptr
        narrowed = replace(self, ngrams=sparse.csr_array(parts, (len(self), int(used.sum()))))
        return narrowed, np.flatnonzero(used).astype(np.int32)

    def sizes(self) -> np.ndarray:
        """The weight of each class's rows."""
        return np.bincount(self.labels, self.weights, self.classes)

    def counts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(slots, classes): the same, for each domain."""
        cells = (self.slots * self.classes + self.labels)[rows]
        return np.bincount(cells, self.weights[rows], math.prod(self.shape)).reshape(self.shape)

    def totals(self, values: sparse.csr_array | np.ndarray) -> sparse.csr_array:
        """(classes, features): the weighted sum of each class's rows of `values`."""
        places = self.labels.astype(np.int32), np.arange(len(self), dtype=np.int32)
        shape = self.classes, len(self)
        return sparse.csr_array((self.weights.astype(np.float32), places), shape) @ values

    def holders(self) -> sparse.csr_array:
        """(classes, n-grams): the weight of the class's rows that hold the n-gram."""
        return self.totals(_with_values(self.ngrams, np.ones_like(self.ngrams.data)))


@dataclass(frozen=True)
class Expert:
    """A linear function of the features, which gives a score for each class."""

    ngrams: sparse.csr_array  # (classes, n-grams)
    encoded: np.ndarray  # (classes, the encoder's features)
    bias: np.ndarray

    @staticmethod
    def zero(sample: Sample) -> "Expert":
        ngrams = sparse.csr_array((sample.classes, sample.ngrams.shape[1]), dtype=np.float32)
        encoded = np.zeros((sample.classes, sample.encoded.shape[1]), np.float32)
        return Expert(ngrams, encoded, np.zeros(sample.classes))

    def __add__(self, other: "Expert") -> "Expert":
        return Expert(
            self.ngrams + other.ngrams, self.encoded + other.encoded, self.bias + other.bias
        )

    def __mul__(self, factor: float) -> "Expert":
        factor = float(factor)
        return Expert(self.ngrams * factor, self.encoded * factor, self.bias * factor)

    def scores(self, sample: Sample) -> np.ndarray:
        scores = (sample.encoded @ self.encoded.T + self.bias).astype(np.float32)
        used = np.flatnonzero(np.diff(self.ngrams.indptr))
        for part in np.array_split(used, len(used) * self.ngrams.shape[1] // BLOCK + 1):
            scores[:, part] += sample.ngrams @ self.ngrams[part].T.toarray("C")
        return scores


def count_experts(sample: Sample, recipe: Recipe) -> int:
    return recipe.bayes + 1 + bool(sample.encoded.shape[1])


def fit_experts(sample: Sample, machine: Machine, recipe: Recipe) -> Iterator[Expert]:
    """Naive Bayes, the machine, and the regression if the rows were encoded."""
    bayes = naive_bayes(sample, recipe.smoothing)
    if recipe.bayes:
        yield bayes
    yield support_vectors(sample, bayes, machine, recipe.seed)
    if sample.encoded.shape[1]:
        yield regression(sample, recipe.encoder_cost)


def naive_bayes(sample: Sample, smoothing: float) -> Expert:
    """Multinomial, each class smoothed in proportion to its size.

    That gives all classes one normaliser, so an n-gram that a class lacks has weight zero.
    """
    totals = sample.totals(sample.ngrams)
    mass = totals.sum(1)
    share = mass.repeat(np.diff(totals.indptr)) / mass.sum()
    totals.data = np.log1p(totals.data / (share * smoothing)) / 10  # about a machine's scale
    return replace(Expert.zero(sample), ngrams=totals)


def support_vectors(sample: Sample, bayes: Expert, machine: Machine, seed: int) -> Expert:
    """A support vector machine for each class against the rest, with all classes of equal weight.

    Features are scaled by the class's log-count ratios (Wang and Manning 2012), to the machine's
    power. Of many other classes' rows, it sees those that `bayes` comes nearest to mistaking.
    """
    x, labels, sizes = sample.ngrams, sample.labels, sample.sizes()
    zero, present = Expert.zero(sample), np.flatnonzero(sizes)
    bias = np.where(sizes > 0, 1.0, -1.0)
    if len(present) < 2 or not x.nnz:
        return replace(zero, bias=bias)
    even = sample.weights / sizes[labels] * sizes.sum() / len(present)
    weights = [zero.ngrams[[0]]] * sample.classes
    trained = present[1:] if len(present) == 2 else present
    if machine.telling or len(present) > FEW_CLASSES:
        holders = sample.holders()
        everyone = holders.sum(0)
        for label, rows in zip(trained, _rivals(sample, bayes, trained), strict=True):
            part = x if len(rows) == len(sample) else x[rows]
            ratios = _log_count_ratios(holders[[label]].toarray()[0], everyone)
            scales = (ratios + 0.1) ** machine.telling
            scaled = _with_values(part, part.data * scales.take(part.indices))
            found, intercept = _solve(scaled, labels[rows] == label, even[rows], machine.cost, seed)
            weights[label], bias[label] = _sparse_row(found[0] * scales), intercept[0]
    else:  # every class has the same rows and features, so one call does them all
        found, bias[trained] = _solve(x, labels, even, machine.cost, seed)
        for label, row in zip(trained, found, strict=True):
            weights[label] = _sparse_row(row)
    if len(present) == 2:
        weights[present[0]], bias[present[0]] = -weights[present[1]], -bias[present[1]]
    return Expert(sparse.vstack(weights, "csr"), zero.encoded, bias)


def _rivals(sample: Sample, bayes: Expert, classes: np.ndarray) -> Iterator[np.ndarray]:
    """For each class, its own rows and the others that look most like it."""
    rows = np.arange(len(sample))
    if len(classes) == 1:
        yield rows
        return
    likeness = bayes.scores(sample)
    likeness -= likeness[rows, sample.labels][:, None]
    for label in classes:
        own = sample.labels == label
        most = RIVALS[0] + (1 + RIVALS[1]) * own.sum()
        unlike = np.where(own, -np.inf, -likeness[:, label])
        yield np.sort(np.argpartition(unlike, most)[:most]) if most < len(rows) else rows


def regression(sample: Sample, cost: float) -> Expert:
    """Multinomial logistic regression on the encoder's features, centred and of unit length."""
    zero, sizes = Expert.zero(sample), sample.sizes()
    present, bias, weights = np.flatnonzero(sizes), np.where(sizes > 0, 1.0, -1.0), zero.encoded
    if len(present) < 2:
        return replace(zero, bias=bias)
    centre = sample.encoded.mean(0)
    length = np.sqrt(sample.encoded.var(0).sum()) or 1
    model = LogisticRegression(C=cost, tol=1e-3)
    with _quietly():
        model.fit((sample.encoded - centre) / length, sample.labels, sample.weights)
    # Two classes get one row of weights. The quarter gives about a machine's scale.
    rows = np.array([[-0.5], [0.5]]) / 4 if len(present) == 2 else np.eye(len(present)) / 4
    weights[present] = rows @ model.coef_ / length
    bias[present] = rows @ model.intercept_ - weights[present] @ centre
    return replace(zero, encoded=weights, bias=bias)


@contextmanager
def _quietly() -> Iterator[None]:
    """The inputs are ours, and a solver that stops early only gets less weight in the blend."""
    unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with warnings.catch_warnings(), unchecked:
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def _log_count_ratios(inside: np.ndarray, everyone: np.ndarray) -> np.ndarray:
    """How far each feature's rate in a class is from its rate outside it, without the sign."""
    share = float(np.clip(inside.sum() / everyone.sum(), 1e-6, 1 - 1e-6))
    outside = (everyone - inside).clip(min=0)
    return np.abs(np.log((inside / share + 2) / (outside / (1 - share) + 2)))


def _solve(
    x: sparse.csr_array, labels: np.ndarray, weights: np.ndarray, cost: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """LIBLINEAR's dual coordinate descent on the squared hinge, at its own default tolerance."""
    values = x.data.astype(float)
    length = np.sqrt(values @ values / len(labels)) or 1  # so that C means the same everywhere
    values /= length
    svm = LinearSVC(C=cost, dual=True, tol=0.1, max_iter=100, random_state=seed)
    with _quietly():
        svm.fit(_with_values(x, values), labels, weights)
    return svm.coef_ / length, svm.intercept_


def _with_values(x: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, x.indices, x.indptr), x.shape)


def _sparse_row(values: np.ndarray) -> sparse.csr_array:
    used = np.flatnonzero(values != 0).astype(np.int32)
    parts = values[used].astype(np.float32), used, np.array([0, len(used)], np.int32)
    return sparse.csr_array(parts, (1, len(values)))
