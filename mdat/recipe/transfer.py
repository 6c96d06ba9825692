"""What each domain owes to the others: its labels guessed without theirs, and without its own.

Both are estimates, made cheap by the fit's own cross-validation. docs/report.md has their limits.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdat.recipe.adapt import FEWEST, adapt
from mdat.recipe.blend import Blend, HeldOut, learn_blend
from mdat.recipe.blended import Blended, fit_sum
from mdat.recipe.experts import Expert, Sample, fit_experts
from mdat.recipe.settings import Recipe

# Up to this many classes and domains, the shared machine is fitted to each domain alone too. With
# few classes that machine matters, and with many it would cost more than the model did.
FEW_CLASSES, FEW_DOMAINS = 4, 20
GROUPS = 5  # of domains whose labels are hidden together, at most
ROWS = 10_000  # the most that one such group is learned from, or scored on
UNSCORED = -1


class Transfer(NamedTuple):
    """For each labelled row: 1 if it was guessed right, 0 if wrong, or UNSCORED."""

    together: np.ndarray  # from the other folds' rows, of all domains
    alone: np.ndarray  # from those of its own domain
    unlabelled: np.ndarray  # from other domains' labels, and its own domain's bare texts


def measure_transfer(sample: Sample, held: HeldOut, blend: Blend, recipe: Recipe) -> Transfer:
    own = replace(held, shared=held.private)
    if sample.classes <= FEW_CLASSES and len(np.unique(sample.slots)) <= FEW_DOMAINS:
        own = replace(held, shared=_shared_experts_alone(sample, held, recipe))
    scores = held.scores(blend), own.scores(learn_blend(own, recipe.metric))
    together, alone = ((s.argmax(1) == sample.labels).astype(int) for s in scores)
    return Transfer(together, alone, _without_labels(sample, blend, recipe))


def _shared_experts_alone(sample: Sample, held: HeldOut, recipe: Recipe) -> np.ndarray:
    found = np.zeros_like(held.private)
    for _, rows in sample.by_slot():
        part, folds = sample.take(rows).narrow()[0], held.folds[rows]
        for fold in np.unique(folds) if np.ptp(folds) else ():
            scored, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            for number, expert in enumerate(fit_experts(part.take(kept), recipe.shared, recipe)):
                found[rows[scored], :, number] = expert.scores(part.take(scored))
    return found


def _without_labels(sample: Sample, blend: Blend, recipe: Recipe) -> np.ndarray:
    right, sizes = np.full(len(sample), UNSCORED), np.bincount(sample.slots)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))  # so that the groups are of like sizes
    groups, order = ranks[sample.slots] % GROUPS, np.random.RandomState(0).permutation(len(sample))
    for group in np.unique(groups):
        hidden, others = (np.sort(order[(groups[order] == group) == k][:ROWS]) for k in (1, 0))
        if np.intersect1d(sample.labels[hidden], sample.labels[others]).size:
            guesses = _guess(sample.take(others), sample.take(hidden), blend, recipe)
            right[hidden] = guesses == sample.labels[hidden]
        else:
            right[hidden] = 0  # no fit can name a class that it was never shown
    return right


def _guess(others: Sample, hidden: Sample, blend: Blend, recipe: Recipe) -> np.ndarray:
    """As `fit` would label `hidden` had it come with no labels."""
    counts, zero = others.counts(), Expert.zero(others)
    private = [replace(zero, bias=bias) for bias in blend.bias(counts)]
    shared = fit_sum(others, recipe.shared, blend.shared, recipe)
    blended = Blended(shared, private, blend.shared_factor(counts))
    guesses = blended.of_slot(0).scores(hidden).argmax(1)
    adapt(blended, others, replace(hidden, labels=np.zeros_like(hidden.labels)), recipe)
    for slot, rows in hidden.by_slot():
        if len(rows) >= FEWEST:
            guesses[rows] = blended.of_slot(slot).scores(hidden.take(rows)).argmax(1)
    return guesses
