"""What each domain owes to the others: its labels guessed without theirs.

It is an estimate, made cheap by the fit's own cross-validation. docs/report.md has its limits.
"""

from dataclasses import replace

import numpy as np

from mdat.linear.blend import Blend, HeldOut, learn_blend
from mdat.linear.folds import domain_fold_scores
from mdat.linear.sample import Sample
from mdat.linear.settings import Recipe
from mdat.model.model import DomainGains

# Up to this many classes and domains, the shared machine is fitted to each domain alone too. With
# few classes that machine matters, and with many it would cost more than the model did.
FEW_CLASSES, FEW_DOMAINS = 4, 20
UNSCORED = -1


def measure_gains(
    sample: Sample, held: HeldOut, blend: Blend, recipe: Recipe, unlabelled: np.ndarray
) -> DomainGains:
    """`unlabelled` is from the hidden-domain trials."""
    own = replace(held, shared=held.private)
    if sample.classes <= FEW_CLASSES and len(np.unique(sample.slots)) <= FEW_DOMAINS:
        shared = domain_fold_scores(sample, held.folds, recipe.shared, recipe, lambda _: None)
        own = replace(held, shared=shared)
    scores = held.scores(blend), own.scores(learn_blend(own, recipe.metric))
    together, alone = ((s.argmax(1) == sample.labels).astype(int) for s in scores)
    return DomainGains(together, alone, unlabelled)
