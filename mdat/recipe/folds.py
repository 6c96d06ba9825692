"""Cross-validation: every expert's scores on rows that it was not fitted to."""

from collections.abc import Callable

import numpy as np

from mdat.recipe.blend import HeldOut
from mdat.recipe.experts import Sample, count_experts, fit_experts
from mdat.recipe.settings import Machine, Recipe

LARGE, LARGE_FOLDS = 5000, 3  # from this many rows, more folds would add only time


def assign_folds(sample: Sample, copies: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Cuts each domain's rows of each class, in their order, into one run for each fold.

    Neighbours are often alike, and domains that translate one another are often in one order.
    Runs keep such rows in one fold, where a shuffle would let them vouch for each other. So do
    rows with one number in `copies`.
    """
    count = recipe.folds if len(sample) < LARGE else min(recipe.folds, LARGE_FOLDS)
    cells = np.unique(sample.slots * sample.classes + sample.labels, return_inverse=True)[1]
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
    ranks = np.empty(len(cells))
    ranks[order] = np.arange(len(cells)) - (sizes.cumsum() - sizes)[cells[order]]
    turns = np.random.RandomState(recipe.seed).rand(sample.classes)[sample.labels]
    folds = ((ranks / sizes[cells] + turns) % 1 * count).astype(np.int64)
    _, first, copy = np.unique(copies, return_index=True, return_inverse=True)
    return folds[first][copy]


def cross_validate(
    sample: Sample, folds: np.ndarray, recipe: Recipe, fitted: Callable[[int], object]
) -> HeldOut:
    """`fitted` is told the number of rows after each fit."""
    experts = count_experts(sample, recipe)

    def scores(part: Sample, folds: np.ndarray, machine: Machine) -> np.ndarray:
        part, found = part.narrow()[0], np.zeros((len(part), part.classes, experts), np.float32)
        for fold in np.unique(folds) if np.ptp(folds) else ():
            held, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            rows = part.take(held)
            for number, expert in enumerate(fit_experts(part.take(kept), machine, recipe)):
                found[held, :, number] = expert.scores(rows)
            fitted(len(kept))
        return found

    shared = scores(sample, folds, recipe.shared)
    private = np.empty_like(shared)
    for _, rows in sample.by_slot():
        private[rows] = scores(sample.take(rows), folds[rows], recipe.private)
    counts = np.array([sample.counts(folds != fold) for fold in range(folds.max() + 1)])
    return HeldOut(shared, private, sample.labels, sample.slots, sample.weights, folds, counts)
