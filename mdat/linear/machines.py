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
from mdat.linear.sample import (
    NGRAMS,
    Expert,
    Sample,
    grouped,
    indicator,
    product,
    renumber,
    with_values,
)
from mdat.linear.settings import Machine
from mdat.report import baseline

FEW_ROWS = 200  # up to this many, a plain machine is solved from the rows' products,
KERNEL_STEPS = 12  # in this many steps
FEW_CLASSES = 20  # up to this many, a plain machine sees every row
RIVALS_PER_ROW = 4  # a class is trained against this many others for each of its rows,
RIVALS = 200  # and with few classes, this many more
ALL_RIVALS = 15_000  # with many, a telling machine has at least its share of these
ENTRIES_A_CALL = 200_000  # classes' problems are joined until they have about this many
RATIO_SMOOTHING, RATIO_FLOOR = 2, 0.1  # added to a log-count ratio's counts, and to the ratio
# LIBLINEAR has one random generator for a process, whose threads may be joblib's or Dask's.
ONE_AT_A_TIME = threading.Lock()
Solved = tuple[sparse.csr_array, np.ndarray]  # (classes, n-grams) weights, and the biases


class Contests(NamedTuple):
    """Several classes' problems, one after the other. A row may be in more than one."""

    x: sparse.csr_array
    sizes: np.ndarray  # the rows of each problem
    own: np.ndarray  # whether a row is of its problem's class
    weights: np.ndarray
    even: np.ndarray  # the weights that make up for the classes' sizes


def support_vectors(sample: Sample, bayes: Expert, machine: Machine, seed: int) -> Expert:
    """A machine for each class, with all classes of equal weight.

    Features are scaled by the class's log-count ratios (Wang and Manning 2012), to the machine's
    power. Of many other classes' rows, it sees those that `bayes` comes nearest to mistaking.
    """
    x, own, sizes = sample.ngrams, indicator(sample.labels, sample.classes), sample.sizes()
    present, bias = np.flatnonzero((sizes > 0) & ~own.all(0)), np.where(sizes > 0, 1.0, -1.0)
    if not len(present) or not x.nnz:
        return Expert.zero(sample).with_bias(bias)
    even, mirrored = sample.weights, len(present) == 2 and not sample.several
    if not sample.several:
        even = even / sizes[sample.labels] * sizes.sum() / len(present)
    trained = present[1:] if mirrored else present
    if not machine.telling and len(sample) <= FEW_ROWS:
        weights, bias[trained] = _by_kernel(x, own[:, trained], even, machine.cost)
    elif not machine.telling and len(present) <= FEW_CLASSES and not sample.several:
        weights, bias[trained] = _on_all_rows(x, sample.labels, even, machine.cost, seed)
    else:
        contests = _contests(sample, own, bayes, trained, even, machine)
        given = _holders(x, sample.weights), machine, seed
        solved = spread(partial(_side_by_side, each, *given) for each in contests)
        parts, biases = zip(*solved, strict=True)
        weights, bias[trained] = sparse.vstack(parts, "csr"), np.concatenate(biases)

    values, indices, counts = weights.data, weights.indices, np.zeros(sample.classes + 1, np.int32)
    counts[present + 1] = np.diff(weights.indptr)
    if mirrored:  # the first class's machine is the second's, negated
        values, indices = np.append(-values, values), np.tile(indices, 2)
        bias[present[0]] = -bias[present[1]]
    parts = values.astype(np.float32), indices, counts.cumsum(dtype=np.int32)
    ngrams = sparse.csr_array(parts, (sample.classes, x.shape[1]))
    return Expert.of(sample, {NGRAMS: ngrams}, bias)


def _liblinear(
    x: sparse.csr_array,
    y: np.ndarray,
    weights: np.ndarray,
    cost: float,
    seed: int,
    bias: bool = True,
) -> Any:
    from sklearn.svm import LinearSVC  # only now, so that a wrong flag is refused at once

    svm = LinearSVC(C=cost, dual=True, fit_intercept=bias, tol=0.1, max_iter=100, random_state=seed)
    with ONE_AT_A_TIME, quietly():
        return svm.fit(x, y, weights)


def _by_kernel(x: sparse.csr_array, own: np.ndarray, even: np.ndarray, cost: float) -> Solved:
    """For few rows. The classes' duals share a matrix, which ADMM inverts once for all of them.

    With y = 1 for the class and -1 for the rest, each minimises b'(K + 1 + D)b / 2 - y'b, where
    b has the signs of y, K holds the rows' products, and D is diagonal, 1 / (2 * cost * weight).
    """
    kernel, signs = product(x, x).astype(float), np.where(own, 1.0, -1.0)
    square = kernel.trace() / len(kernel) or 1  # as in `_on_all_rows`
    slack = 1 / (2 * cost * even)
    stiffness = 1 + slack  # ADMM's rho: the diagonal of K + D, about
    inverse = np.linalg.inv(kernel / square + 1 + np.diag(slack + stiffness))
    start, step, point = inverse @ signs, inverse * stiffness, np.zeros(own.shape)
    for _ in range(KERNEL_STEPS):
        allowed = signs * np.maximum(signs * point, 0)
        point += 1.6 * (start + step @ (2 * allowed - point) - allowed)  # over-relaxed
    duals = signs * np.maximum(signs * point, 0)
    weights = (x.T @ (duals / square).astype(np.float32)).T
    return _sparse(weights), duals.sum(0)


def _on_all_rows(
    x: sparse.csr_array, labels: np.ndarray, even: np.ndarray, cost: float, seed: int
) -> Solved:
    """Every class has the same rows and features, so one call does them all."""
    values = x.data.astype(float)
    length = np.sqrt(values @ values / len(labels)) or 1  # so that C means the same everywhere
    values /= length
    svm = _liblinear(with_values(x, values), labels, even, cost, seed)
    return _sparse(svm.coef_ / length), svm.intercept_


def _contests(
    sample: Sample,
    own: np.ndarray,
    bayes: Expert,
    classes: np.ndarray,
    even: np.ndarray,
    machine: Machine,
) -> Iterator[Contests]:
    """For each class, its own rows and the others that look most like it; a few at a time."""
    x, count = sample.ngrams, len(sample)
    if len(classes) == 1:
        yield Contests(x, np.array([count]), own[:, classes[0]], sample.weights, even)
        return
    scores, sizes = bayes.scores(sample), own.sum(0)[classes]
    # With many classes, a small one scores its own rows far too high for that to be their level.
    level, rivals = scores.sum(1) / len(classes), RIVALS_PER_ROW * sizes
    if sample.several:
        rivals = rivals + RIVALS if len(classes) > FEW_CLASSES else count
    elif len(classes) <= FEW_CLASSES:
        level, rivals = scores[own], rivals + RIVALS
    else:
        share = min(ALL_RIVALS // len(classes), RIVALS) if machine.telling else 0
        rivals = np.maximum(rivals, max(share, machine.rivals))
    unlike = np.subtract(level, scores.T, order="C")
    unlike[own.T] = -np.inf
    del scores
    sizes = (sizes + rivals).clip(max=count)
    for _, call in grouped(sizes.cumsum() * x.nnz // count // ENTRIES_A_CALL):
        some, counts = classes[call], sizes[call]
        nearest = (np.argpartition(unlike[c], n - 1)[:n] for c, n in zip(some, counts, strict=True))
        taken = np.concatenate([np.sort(each) for each in nearest])
        inside = own[taken, some.repeat(counts)]
        weights = even[taken]
        if sample.several:  # halfway to a balance of each label's rows and the rest
            odds = (count / own[:, some].sum(0) - 1).repeat(counts)
            weights = weights * np.where(inside, odds, 1) ** 0.5
        yield Contests(x[taken], counts, inside, sample.weights[taken], weights)


def _side_by_side(contests: Contests, holders: np.ndarray, machine: Machine, seed: int) -> Solved:
    """As one problem, in which each class has columns of its own, and one for its bias.

    `holders` is the weight of all the rows that hold each n-gram.
    """
    (x, ngrams, starts), count = _apart(contests.x, contests.sizes), len(contests.sizes)

    def totals(values: np.ndarray) -> np.ndarray:
        """For each problem. One that has no columns gets any number."""
        return np.add.reduceat(np.append(values, values.dtype.type(0)), starts[:-1])

    scales, widths = np.ones(len(ngrams), np.float32), np.diff(starts)
    if machine.telling:
        inside = _holders(x[contests.own], contests.weights[contests.own])
        share = (totals(inside) / holders.sum()).clip(1e-6, 1 - 1e-6).repeat(widths)
        outside = (holders[ngrams] - inside).clip(min=0) / (1 - share)
        ratios = np.log((inside / share + RATIO_SMOOTHING) / (outside + RATIO_SMOOTHING))
        scales = (np.abs(ratios) + RATIO_FLOOR) ** machine.telling
    squares = with_values(x, x.data**2).T @ np.ones(x.shape[0], np.float32) * scales**2
    lengths = np.sqrt(totals(squares) / contests.sizes).clip(min=1e-9)  # as in `_on_all_rows`
    scales = scales / lengths.repeat(widths)
    values = scales.astype(float)[x.indices]  # LIBLINEAR would copy single precision
    values *= x.data
    x = with_values(x, values)
    if count == 1:  # which may be large, and LIBLINEAR's own bias needs no copy
        svm = _liblinear(x, contests.own, contests.even, machine.cost, seed)
        found, bias = svm.coef_[0], svm.intercept_
    else:
        ones = sparse.eye_array(count, format="csr")[np.arange(count).repeat(contests.sizes)]
        x = sparse.hstack([x, ones], "csr")
        svm = _liblinear(x, contests.own, contests.even, machine.cost, seed, bias=False)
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
