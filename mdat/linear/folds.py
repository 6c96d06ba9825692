"""Cross-validation: every expert's scores on rows that it was not fitted to."""

from collections.abc import Callable

import numpy as np

from mdat.linear.blend import HeldOut
from mdat.linear.experts import expert_names, fit_experts
from mdat.linear.sample import Sample
from mdat.linear.settings import Machine, Recipe


def assign_folds(sample: Sample, copies: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Cuts each domain's rows of each class, in their order, into one run for each fold.

    Neighbours are often alike, and domains that translate one another are often in one order.
    Runs keep such rows in one fold, where a shuffle would let them vouch for each other. So do
    rows with one number in `copies`.
    """
    count = recipe.folds
    if len(sample) >= recipe.blending.large_table:
        count = min(count, recipe.blending.large_folds)
    _, firsts, copy = np.unique(copies, return_index=True, return_inverse=True)
    rows = np.sort(firsts)  # only they are ranked, or copies would crowd a class into a few folds
    labels = sample.labels[rows]
    cells = np.unique(sample.slots[rows] * sample.classes + labels, return_inverse=True)[1]
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
    ranks = np.empty(len(cells))
    ranks[order] = np.arange(len(cells)) - (sizes.cumsum() - sizes)[cells[order]]
    turns = np.random.RandomState(recipe.seed).rand(sample.classes)[labels]
    folds = np.empty(len(sample), np.int64)
    folds[rows] = (ranks / sizes[cells] + turns) % 1 * count
    return folds[firsts][copy]


def cross_validate(
    sample: Sample, folds: np.ndarray, recipe: Recipe, fitted: Callable[[int], object]
) -> HeldOut:
    """`fitted` is told the number of rows after each fit."""
    shared = fold_scores(sample, folds, recipe.shared, recipe, fitted)
    private = domain_fold_scores(sample, folds, recipe.private, recipe, fitted)
    counts = np.array([sample.counts(folds != fold) for fold in range(folds.max() + 1)])
    rows = sample.labels, sample.slots, sample.weights, folds
    return HeldOut(shared, private, *rows, counts, expert_names(sample, recipe))


def fold_scores(
    sample: Sample,
    folds: np.ndarray,
    machine: Machine,
    recipe: Recipe,
    fitted: Callable[[int], object],
) -> np.ndarray:
    """(rows, classes, experts), from experts that were fitted to the other folds."""
    sample, experts = sample.narrow()[0], expert_names(sample, recipe)
    found = np.zeros((len(sample), sample.classes, len(experts)), np.float32)
    for fold in np.unique(folds) if np.ptp(folds) else ():
        held, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        rows, fits = sample.take(held), fit_experts(sample.take(kept), machine, recipe)
        found[held] = np.dstack([fits[name].scores(rows) for name in experts])
        fitted(len(kept))
    return found


def domain_fold_scores(
    sample: Sample,
    folds: np.ndarray,
    machine: Machine,
    recipe: Recipe,
    fitted: Callable[[int], object],
) -> np.ndarray:
    """The same, with each domain by itself."""
    found = np.empty((len(sample), sample.classes, len(expert_names(sample, recipe))), np.float32)
    for _, rows in sample.by_slot():
        found[rows] = fold_scores(sample.take(rows), folds[rows], machine, recipe, fitted)
    return found
