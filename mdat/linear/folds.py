"""Cross-validation: every expert's scores on rows that it was not fitted to."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mdat.linear.blend import CELLS, HeldOut
from mdat.linear.experts import expert_names, fit_experts
from mdat.linear.jobs import spread
from mdat.linear.sample import Sample
from mdat.linear.settings import Machine, Recipe

LARGE_TABLE, LARGE_FOLDS = 5000, 3  # from this many rows, more folds than these add only time
NEVER_HELD = -1  # the fold of a class's name


def assign_folds(sample: Sample, copies: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Cuts each domain's rows of each class, in their order, into one run for each fold.

    Neighbours are often alike, and domains that translate one another are often in one order.
    Runs keep such rows in one fold, where a shuffle would let them vouch for each other. So do
    rows with one number in `copies`.
    """
    work = len(sample) * sample.classes * (10 if sample.several else 1)  # a label costs more
    large = len(sample) >= LARGE_TABLE or work >= CELLS
    count = min(recipe.folds, LARGE_FOLDS) if large else recipe.folds
    _, firsts, copy = np.unique(copies, return_index=True, return_inverse=True)
    rows = np.sort(firsts)  # only they are ranked, or copies would crowd a class into a few folds
    labels = sample.strata[rows]
    cells = np.unique(sample.slots[rows] * sample.classes + labels, return_inverse=True)[1]
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
    ranks = np.empty(len(cells))
    ranks[order] = np.arange(len(cells)) - (sizes.cumsum() - sizes)[cells[order]]
    # Where most runs would be empty, one start for a class would put it all in a few folds.
    starts = labels if np.median(sizes[cells]) >= count else cells
    turns = np.random.RandomState(recipe.seed).rand(starts.max() + 1)[starts]
    folds = np.empty(len(sample), np.int64)
    folds[rows] = (ranks / sizes[cells] + turns) % 1 * count
    return folds[firsts][copy]


def cross_validate(
    sample: Sample,
    named: Sample,
    folds: np.ndarray,
    recipe: Recipe,
    fitted: Callable[[int], object],
) -> HeldOut:
    """`named` is `sample`, and then the classes' names. `fitted` is told the rows of each fit."""
    padded = np.pad(folds, (0, len(named) - len(sample)), constant_values=NEVER_HELD)
    shared = fold_scores(named, padded, recipe.shared, recipe, fitted)[: len(sample)]
    private = domain_fold_scores(sample, folds, recipe.private, recipe, fitted)
    counts = np.array([sample.counts(folds != fold) for fold in range(folds.max() + 1)])
    rows = sample.labels, sample.slots, sample.weights, folds
    return HeldOut(shared, private, *rows, counts, expert_names(sample, recipe))


def fold_scores(
    sample: Sample,
    folds: np.ndarray,
    machine: Machine,
    recipe: Recipe,
    fitted: Callable[[int], object] = lambda _: None,
) -> np.ndarray:
    """(rows, classes, experts), from experts that were fitted to the other folds."""
    sample, experts = sample.narrow()[0], expert_names(sample, recipe)
    found = np.zeros((len(sample), sample.classes, len(experts)), np.float32)
    held = [folds == fold for fold in np.setdiff1d(folds, NEVER_HELD)] if np.ptp(folds) else []
    tasks = (partial(_held_scores, sample, marked, machine, recipe) for marked in held)
    for marked, scores in zip(held, spread(tasks), strict=True):
        found[marked] = scores
        fitted(int((~marked).sum()))
    return found


def _held_scores(sample: Sample, held: np.ndarray, machine: Machine, recipe: Recipe) -> np.ndarray:
    others, rows = sample.take(np.flatnonzero(~held)), sample.take(np.flatnonzero(held))
    experts = fit_experts(others, machine, recipe, expert_names(sample, recipe))
    return np.dstack([expert.scores(rows) for expert in experts])


def domain_fold_scores(
    sample: Sample,
    folds: np.ndarray,
    machine: Machine,
    recipe: Recipe,
    fitted: Callable[[int], object],
) -> np.ndarray:
    """The same, with each domain by itself."""
    found = np.empty((len(sample), sample.classes, len(expert_names(sample, recipe))), np.float32)
    domains = [rows for _, rows in sample.by_slot()]
    tasks = (partial(fold_scores, sample.take(r), folds[r], machine, recipe) for r in domains)
    for rows, scores in zip(domains, spread(tasks), strict=True):
        found[rows] = scores
        fitted(len(rows) * int(folds.max()))
    return found
