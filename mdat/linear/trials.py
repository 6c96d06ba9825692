"""Hides labelled domains' labels in turn, to see what becomes of a domain that has none.

A trial hides a group of domains and one fold, fits a model to what is left, and scores that fold
of the hidden domains. Hiding the fold everywhere keeps a row's copies and translations out of the
fit, which would otherwise make a new domain look easy.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdat.linear.adapt import Known, adapt
from mdat.linear.blend import Blend, log_shares, regress
from mdat.linear.blended import Blended, fit_blended, fit_shared_sum
from mdat.linear.folds import assign_folds
from mdat.linear.sample import NGRAMS, Expert, Sample
from mdat.linear.settings import Recipe

FEWEST = 30  # labelled rows that a domain needs, to be hidden
DOMAINS, GROUPS, FOLDS = 20, 5, 3  # at most; a group's domains are hidden together
ROWS, DOMAIN_ROWS = 4000, 1000  # the most that a trial fits; and that it scores, or adds to those
Blind = Callable[[np.ndarray], Sample] | None  # the sample, by an encoder not tuned on these slots


class Trial(NamedTuple):
    """One hidden domain and fold, with only the n-grams that its rows hold."""

    slot: int
    scored: np.ndarray  # the numbers of the fold's rows
    rows: Sample  # those, and then the domain's others
    shared: Expert
    known: Known

    def scores(self, start: "Start", steps: tuple[str, ...], recipe: Recipe) -> np.ndarray:
        """Of all its rows. The steps never read their labels."""
        private = Expert.zero(self.rows).with_bias(start.prior * log_shares(self.known.sizes))
        blended = Blended(self.shared, [private], np.array([start.sharing]))
        for step in steps:
            adapt(blended, 0, self.rows, step, self.known, recipe)
        return blended.of_slot(0).scores(self.rows)


class Start(NamedTuple):
    """A new domain scores `sharing` * the shared experts + `prior` * log(the class's share)."""

    sharing: float
    prior: float


def hide(
    sample: Sample, copies: np.ndarray, blend: Blend, recipe: Recipe, whole: bool, blind_to: Blind
) -> Iterator[Trial]:
    """It takes two domains that share classes. `whole` fits their private weights too."""
    counts, sizes = sample.counts(), np.bincount(sample.slots, minlength=sample.shape[0])
    familiar = (counts * (counts.sum(0) > counts)).sum(1) > counts.sum(1) / 2  # in its classes
    largest = np.argsort(-sizes, kind="stable")
    slots = largest[(familiar & (sizes >= FEWEST))[largest]][:DOMAINS]
    if len(slots) < 2:
        return
    folds = assign_folds(sample, copies, replace(recipe, folds=FOLDS))
    order, count = np.random.RandomState(recipe.seed).permutation(len(sample)), folds.max() + 1
    groups = min(len(slots), 2 if blind_to else GROUPS)  # each is then one more tuning

    def some(marked: np.ndarray, most: int) -> np.ndarray:
        return np.sort(order[marked[order]][:most])

    for number, group in enumerate(slots[first::groups] for first in range(groups)):
        seen = blind_to(group) if blind_to else sample
        # Each group meets every fold, or in a large table one.
        for fold in (number + np.arange(count if len(sample) <= ROWS else 1)) % count:
            others = seen.take(some(~np.isin(sample.slots, group) & (folds != fold), ROWS))
            if not others.ngrams.nnz:
                continue
            if whole:
                blended = fit_blended(others, others, blend, recipe, lambda _: None)
            else:
                none = [Expert.zero(others)] * len(sizes)
                blended = Blended(fit_shared_sum(others, blend, recipe), none, np.ones(len(sizes)))
            known = Known.of(others, blended)
            for slot in group:
                parts = folds == fold, folds != fold
                scored, rest = (some((sample.slots == slot) & part, DOMAIN_ROWS) for part in parts)
                if len(scored) and len(rest):
                    rows, used = seen.take(np.append(scored, rest)).narrow()
                    starts = {n: (s, _narrow(own, used)) for n, (s, own) in known.starts.items()}
                    narrow = known._replace(rates=known.rates[used], starts=starts)
                    yield Trial(slot, scored, rows, _narrow(blended.shared, used), narrow)


def _narrow(expert: Expert, ngrams: np.ndarray) -> Expert:
    return expert.with_block(NGRAMS, expert.ngrams[:, ngrams])


def learn_start(trials: list[Trial], blend: Blend, recipe: Recipe) -> Start:
    """Words mean less in a new domain than in their own, so the classes' shares count for more."""
    parts = []
    for trial in trials:
        rows, sizes = trial.rows.take(np.arange(len(trial.scored))), trial.known.sizes
        terms = np.dstack(np.broadcast_arrays(trial.shared.scores(rows), log_shares(sizes)))
        parts.append((rows.labels, rows.weights * (sizes[rows.labels] > 0), terms.astype("f")))
    labels, weights, terms = map(np.concatenate, zip(*parts, strict=True))
    sharing, prior = regress(labels, weights, terms)
    prior = float(np.clip(prior, 0, 1))  # beyond these, it fits a few domains' luck
    return Start(sharing, prior - blend.tilt if recipe.metric == "macro-f1" else prior)
