"""What each domain owes to the others: its labels guessed without theirs, and without its own.

Both are estimates, made cheap by the fit's own cross-validation. docs/report.md has their limits.
"""

from dataclasses import replace

import numpy as np

from mdat.linear.adapt import adapt
from mdat.linear.blend import Blend, HeldOut, learn_blend
from mdat.linear.blended import fit_shared
from mdat.linear.folds import domain_fold_scores
from mdat.linear.sample import Sample
from mdat.linear.settings import Recipe
from mdat.model.model import DomainGains

# Up to this many classes and domains, the shared machine is fitted to each domain alone too. With
# few classes that machine matters, and with many it would cost more than the model did.
FEW_CLASSES, FEW_DOMAINS = 4, 20
GROUPS = 5  # of domains whose labels are hidden together, at most
ROWS = 10_000  # the most that one such group is learned from, or scored on
UNSCORED = -1


def measure_transfer(sample: Sample, held: HeldOut, blend: Blend, recipe: Recipe) -> DomainGains:
    own = replace(held, shared=held.private)
    if sample.classes <= FEW_CLASSES and len(np.unique(sample.slots)) <= FEW_DOMAINS:
        shared = domain_fold_scores(sample, held.folds, recipe.shared, recipe, lambda _: None)
        own = replace(held, shared=shared)
    scores = held.scores(blend), own.scores(learn_blend(own, recipe.metric, recipe.blending))
    together, alone = ((s.argmax(1) == sample.labels).astype(int) for s in scores)
    return DomainGains(together, alone, _without_labels(sample, blend, recipe))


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
    blended = fit_shared(others, blend, recipe)
    guesses = blended.of_slot(0).scores(hidden).argmax(1)
    adapt(blended, others, replace(hidden, labels=np.zeros_like(hidden.labels)), recipe)
    for slot, rows in hidden.by_slot():
        if len(rows) >= recipe.adapting.fewest:
            guesses[rows] = blended.of_slot(slot).scores(hidden.take(rows)).argmax(1)
    return guesses
