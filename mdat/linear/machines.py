"""Support vector machines, each of one class against the rest, with a squared hinge loss.

A call of LIBLINEAR costs a millisecond however small its problem is, and many classes in many
domains make tens of thousands of problems. So small ones are solved together.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mdat.linear.jobs import spread
from mdat.linear.sample import NGRAMS, Expert, Sample, product, renumber, with_values
from mdat.linear.solver_settings import Fitting, Machine
from mdat.report import baseline

# LIBLINEAR has one random generator for a process, whose threads may be joblib's or Dask's.
ONE_AT_A_TIME = threading.Lock()
USUAL = Fitting()
Solved = tuple[sparse.csr_array, np.ndarray]  # (classes, n-grams) weights, and the biases


class Solver(NamedTuple):
    machine: Machine
    fitting: Fitting
    seed: int

    def fit(
        self, x: sparse.csr_array, labels: np.ndarray, weights: np.ndarray, intercept: bool = True
    ) -> Any:
        from sklearn.svm import LinearSVC  # only now, so that a wrong flag is refused at once

        limits = {"tol": self.fitting.tolerance, "max_iter": self.fitting.iterations}
        svm = LinearSVC(C=self.machine.cost, dual=True, fit_intercept=intercept, **limits)
        with ONE_AT_A_TIME, quietly():
            return svm.set_params(random_state=self.seed).fit(x, labels, weights)


class Contests(NamedTuple):
    """Several classes' problems, one after the other. A row may be in more than one."""

    x: sparse.csr_array
    sizes: np.ndarray  # the rows of each problem
    own: np.ndarray  # whether a row is of its problem's class
    weights: np.ndarray
    even: np.ndarray  # the weights that make all classes equal


def support_vectors(
    sample: Sample, bayes: Expert, machine: Machine, seed: int, fitting: Fitting = USUAL
) -> Expert:
    """A machine for each class, with all classes of equal weight.

    Features are scaled by the class's log-count ratios (Wang and Manning 2012), to the machine's
    power. Of many other classes' rows, it sees those that `bayes` comes nearest to mistaking.
    """
    x, labels, sizes = sample.ngrams, sample.labels, sample.sizes()
    present, bias = np.flatnonzero(sizes), np.where(sizes > 0, 1.0, -1.0)
    if len(present) < 2 or not x.nnz:
        return Expert.zero(sample).with_bias(bias)
    even = sample.weights / sizes[labels] * sizes.sum() / len(present)
    trained, solver = present[1:] if len(present) == 2 else present, Solver(machine, fitting, seed)
    if not machine.telling and len(sample) <= fitting.few_rows:
        weights, bias[trained] = _by_kernel(x, labels[:, None] == trained, even, solver)
    elif not machine.telling and len(present) <= fitting.few_classes:
        weights, bias[trained] = _on_all_rows(x, labels, even, solver)
    else:
        solve = partial(_side_by_side, holders=_holders(x, sample.weights), solver=solver)
        contests = _contests(sample, bayes, trained, even, solver)
        parts, biases = zip(*spread(partial(solve, each) for each in contests), strict=True)
        weights, bias[trained] = sparse.vstack(parts, "csr"), np.concatenate(biases)

    values, indices, counts = weights.data, weights.indices, np.zeros(sample.classes + 1, np.int32)
    counts[present + 1] = np.diff(weights.indptr)
    if len(present) == 2:  # the first class's machine is the second's, negated
        values, indices = np.append(-values, values), np.tile(indices, 2)
        bias[present[0]] = -bias[present[1]]
    parts = values.astype(np.float32), indices, counts.cumsum(dtype=np.int32)
    ngrams = sparse.csr_array(parts, (sample.classes, x.shape[1]))
    return Expert.of(sample, {NGRAMS: ngrams}, bias)


def _by_kernel(x: sparse.csr_array, own: np.ndarray, even: np.ndarray, solver: Solver) -> Solved:
    """For few rows. The classes' duals share a matrix, which ADMM inverts once for all of them.

    With y = 1 for the class and -1 for the rest, each minimises b'(K + 1 + D)b / 2 - y'b, where
    b has the signs of y, K holds the rows' products, and D is diagonal, 1 / (2 * cost * weight).
    """
    kernel, signs = product(x, x).astype(float), np.where(own, 1.0, -1.0)
    square = kernel.trace() / len(kernel) or 1  # as in `_on_all_rows`
    slack = 1 / (2 * solver.machine.cost * even)
    stiffness = 1 + slack  # ADMM's rho: the diagonal of K + D, about
    inverse = np.linalg.inv(kernel / square + 1 + np.diag(slack + stiffness))
    start, step, point = inverse @ signs, inverse * stiffness, np.zeros(own.shape)
    for _ in range(solver.fitting.kernel_steps):
        allowed = signs * np.maximum(signs * point, 0)
        point += 1.6 * (start + step @ (2 * allowed - point) - allowed)  # over-relaxed
    duals = signs * np.maximum(signs * point, 0)
    weights = (x.T @ (duals / square).astype(np.float32)).T
    return _sparse(weights), duals.sum(0)


def _on_all_rows(
    x: sparse.csr_array, labels: np.ndarray, even: np.ndarray, solver: Solver
) -> Solved:
    """Every class has the same rows and features, so one call does them all."""
    values = x.data.astype(float)
    length = np.sqrt(values @ values / len(labels)) or 1  # so that C means the same everywhere
    values /= length
    svm = solver.fit(with_values(x, values), labels, even)
    return _sparse(svm.coef_ / length), svm.intercept_


def _contests(
    sample: Sample, bayes: Expert, classes: np.ndarray, even: np.ndarray, solver: Solver
) -> Iterator[Contests]:
    """For each class, its own rows and the others that look most like it; a few at a time."""
    x, labels, rows = sample.ngrams, sample.labels, np.arange(len(sample))
    machine, fitting = solver.machine, solver.fitting
    if len(classes) == 1:
        yield Contests(x, np.array([len(rows)]), labels == classes[0], sample.weights, even)
        return
    scores, sizes = bayes.scores(sample), np.bincount(labels)[classes]
    if len(classes) <= fitting.few_classes:
        level, rivals = scores[rows, labels], fitting.rivals_per_row * sizes + fitting.rivals
    else:  # a small class scores its own rows far too high for that to be their level
        share = min(fitting.all_rivals // len(classes), fitting.rivals) if machine.telling else 0
        level = scores.sum(1) / len(classes)
        rivals = np.maximum(fitting.rivals_per_row * sizes, max(share, machine.rivals))
    unlike = np.subtract(level, scores.T, order="C")
    unlike[labels, rows] = -np.inf
    del scores
    sizes = (sizes + rivals).clip(max=len(rows))
    calls = sizes.cumsum() * x.nnz // len(rows) // fitting.entries_a_call
    for call in np.unique(calls):
        some, counts = classes[calls == call], sizes[calls == call]
        nearest = (np.argpartition(unlike[c], n - 1)[:n] for c, n in zip(some, counts, strict=True))
        taken = np.concatenate([np.sort(each) for each in nearest])
        own = labels[taken] == some.repeat(counts)
        yield Contests(x[taken], counts, own, sample.weights[taken], even[taken])


def _side_by_side(contests: Contests, holders: np.ndarray, solver: Solver) -> Solved:
    """As one problem, in which each class has columns of its own, and one for its bias.

    `holders` is the weight of all the rows that hold each n-gram.
    """
    x, ngrams, starts = _apart(contests.x, contests.sizes)
    count, machine, fitting = len(contests.sizes), solver.machine, solver.fitting

    def totals(values: np.ndarray) -> np.ndarray:
        """For each problem. One that has no columns gets any number."""
        return np.add.reduceat(np.append(values, values.dtype.type(0)), starts[:-1])

    scales, widths = np.ones(len(ngrams), np.float32), np.diff(starts)
    if machine.telling:
        inside = _holders(x[contests.own], contests.weights[contests.own])
        share = (totals(inside) / holders.sum()).clip(1e-6, 1 - 1e-6).repeat(widths)
        ratios = _log_count_ratios(inside, holders[ngrams], share, fitting.ratio_smoothing)
        scales = (ratios + fitting.ratio_floor) ** machine.telling
    squares = with_values(x, x.data**2).T @ np.ones(x.shape[0], np.float32) * scales**2
    lengths = np.sqrt(totals(squares) / contests.sizes).clip(min=1e-9)  # as in `_on_all_rows`
    scales = scales / lengths.repeat(widths)
    values = scales[x.indices]
    values *= x.data
    x = with_values(x, values)
    if count == 1:  # which may be large, and LIBLINEAR's own bias needs no copy
        svm = solver.fit(x, contests.own, contests.even)
        found, bias = svm.coef_[0], svm.intercept_
    else:
        ones = sparse.eye_array(count, format="csr")[np.arange(count).repeat(contests.sizes)]
        x = sparse.hstack([x, ones], "csr")
        svm = solver.fit(x, contests.own, contests.even, intercept=False)
        found, bias = np.split(svm.coef_[0], [len(ngrams)])
    used = np.flatnonzero(found != 0)
    starts = np.searchsorted(used, starts).astype(np.int32)
    parts = (found * scales)[used].astype(np.float32), ngrams[used], starts
    return sparse.csr_array(parts, (count, len(holders))), bias


def _apart(
    x: sparse.csr_array, sizes: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """Gives each run of rows its own columns. Returns also each one's n-gram, and runs' firsts."""
    if len(sizes) == 1:
        return x, np.arange(x.shape[1], dtype=np.int32), np.array([0, x.shape[1]])
    columns, ngrams, starts = np.empty_like(x.indices), [], [0]
    for start, end in pairwise(x.indptr[np.append(0, sizes.cumsum())]):
        used, places = renumber(x.indices[start:end], x.shape[1])
        columns[start:end] = places + starts[-1]
        ngrams.append(used)
        starts.append(starts[-1] + len(used))
    apart = sparse.csr_array((x.data, columns, x.indptr), (x.shape[0], starts[-1]))
    return apart, np.concatenate(ngrams), np.array(starts)


def _holders(x: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """For each column, the weight of the rows that hold it."""
    return with_values(x, np.ones_like(x.data)).T @ weights.astype(np.float32)


def _log_count_ratios(
    inside: np.ndarray, everyone: np.ndarray, share: np.ndarray, smoothing: float
) -> np.ndarray:
    """How far each feature's rate in a class is from its rate outside it, without the sign."""
    outside = (everyone - inside).clip(min=0)
    return np.abs(np.log((inside / share + smoothing) / (outside / (1 - share) + smoothing)))


def _sparse(weights: np.ndarray) -> sparse.csr_array:
    """Several times as fast as scipy's conversion."""
    weights = np.ascontiguousarray(weights, np.float32)
    used = weights != 0
    starts = np.append(0, np.count_nonzero(used, axis=1).cumsum()).astype(np.int32)
    columns = np.broadcast_to(np.arange(used.shape[1], dtype=np.int32), used.shape)
    return sparse.csr_array((weights[used], columns[used], starts), used.shape)


@contextmanager
def quietly() -> Iterator[None]:
    """The inputs are ours, and a solver that stops early only gets less weight in the blend."""
    import sklearn

    unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with baseline.quietly(), unchecked:
        yield
