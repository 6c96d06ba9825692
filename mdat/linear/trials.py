"""Hides labelled domains' labels in turn, to see what becomes of a domain that has none.

A trial hides a group of domains and one fold. It fits the shared experts to what is left, and
scores that fold of the hidden domains. Hiding the fold everywhere keeps a row's copies and
translations out of the fit, which would otherwise make a new domain look easy.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdat.linear.adapt import Known, adapt_slot, foreignness
from mdat.linear.blend import Blend, log_shares, regress
from mdat.linear.blended import Blended, fit_shared_sum
from mdat.linear.folds import assign_folds
from mdat.linear.sample import NGRAMS, Expert, Sample
from mdat.linear.settings import Recipe


class Hidden(NamedTuple):
    """One domain in one trial, with only the n-grams that its rows hold."""

    slot: int
    rows: np.ndarray  # the sample's, which are scored
    scored: Sample
    unlabelled: Sample  # those rows, and then its others
    shared: Expert
    known: Known


class Start(NamedTuple):
    """A new domain scores `sharing` * the shared experts + `prior` * log(the class's share)."""

    sharing: float
    prior: float


class Result(NamedTuple):
    """One hidden domain's rows, from all its trials."""

    rows: np.ndarray
    labels: np.ndarray
    scores: np.ndarray  # (rows, classes)
    commonest: np.ndarray  # for each row, the other domains' commonest class
    foreign: float
    fitted: float  # the weight of the rows that a trial was fitted to

    @property
    def right(self) -> np.ndarray:
        return (self.scores.argmax(1) == self.labels).astype(int)


def try_form(
    hidden: list[Hidden], start: Start, form: str, recipe: Recipe, apart: bool = False
) -> list[Result]:
    """Each domain adapts to all its rows or, `apart`, only to those that are not scored."""

    def scores(trial: Hidden) -> np.ndarray:
        rows = trial.unlabelled
        if apart:
            rows = rows.take(np.arange(len(trial.rows), len(rows)))
        private = Expert.zero(rows).with_bias(start.prior * log_shares(trial.known.sizes))
        blended = Blended(trial.shared, [private], np.array([start.sharing]))
        adapt_slot(blended, 0, rows, form, trial.known, recipe)
        return blended.of_slot(0).scores(trial.scored)

    def result(own: list[Hidden]) -> Result:
        return Result(
            rows=np.concatenate([trial.rows for trial in own]),
            labels=np.concatenate([trial.scored.labels for trial in own]),
            scores=np.concatenate([scores(trial) for trial in own]),
            commonest=np.concatenate([np.full(len(t.rows), t.known.sizes.argmax()) for t in own]),
            foreign=foreignness(own[0].unlabelled, own[0].known),
            fitted=own[0].known.sizes.sum(),
        )

    slots = dict.fromkeys(trial.slot for trial in hidden)
    return [result([trial for trial in hidden if trial.slot == slot]) for slot in slots]


def hide(sample: Sample, copies: np.ndarray, blend: Blend, recipe: Recipe) -> list[Hidden]:
    """Empty if there is one domain, or the domains have too few rows or classes in common."""
    settings, counts = recipe.hiding, sample.counts()
    sizes = np.bincount(sample.slots, minlength=len(counts))
    elsewhere = counts.sum(0) - counts > 0
    familiar = (counts * elsewhere).sum(1) > counts.sum(1) / 2  # its classes are mostly known
    largest = np.argsort(-sizes, kind="stable")
    slots = largest[(familiar & (sizes >= settings.fewest))[largest]][: settings.domains]
    if len(slots) < 2:
        return []
    groups = [slots[first :: settings.groups] for first in range(min(len(slots), settings.groups))]
    folds = assign_folds(sample, copies, replace(recipe, folds=settings.folds))
    order, count = np.random.RandomState(recipe.seed).permutation(len(sample)), folds.max() + 1
    # Each group meets every fold, or in a large table one.
    turns = count if len(sample) <= settings.rows else 1

    def some(marked: np.ndarray, most: int) -> np.ndarray:
        return np.sort(order[marked[order]][:most])

    hidden = []
    for number, group in enumerate(groups):
        for fold in (number + np.arange(turns)) % count:
            others = sample.take(
                some(~np.isin(sample.slots, group) & (folds != fold), settings.rows)
            )
            if not others.ngrams.nnz:
                continue
            shared, known = fit_shared_sum(others, blend, recipe), Known.of(others)
            for slot in group:
                own = sample.slots == slot
                scored = some(own & (folds == fold), settings.domain_rows)
                rest = some(own & (folds != fold), settings.domain_rows)
                if len(scored) and len(rest):
                    hidden.append(_narrowed(sample, slot, scored, rest, shared, known))
    return hidden if len({trial.slot for trial in hidden}) > 1 else []


def _narrowed(
    sample: Sample, slot: int, scored: np.ndarray, rest: np.ndarray, shared: Expert, known: Known
) -> Hidden:
    both, ngrams = sample.take(np.append(scored, rest)).narrow()
    return Hidden(
        slot,
        scored,
        scored=both.take(np.arange(len(scored))),
        unlabelled=replace(both, labels=np.zeros(len(both), int)),
        shared=shared.with_block(NGRAMS, shared.ngrams[:, ngrams]),
        known=known._replace(rates=known.rates[ngrams]),
    )


def learn_start(hidden: list[Hidden], blend: Blend, recipe: Recipe) -> Start:
    """Words mean less in a new domain than in their own, so the classes' shares count for more."""
    terms, labels, weights = [], [], []
    for trial in hidden:
        scores = trial.shared.scores(trial.scored)
        terms.append(
            np.dstack([scores, np.broadcast_to(log_shares(trial.known.sizes), scores.shape)])
        )
        labels.append(trial.scored.labels)
        weights.append(np.where(trial.known.sizes[labels[-1]] > 0, trial.scored.weights, 0))
    rows = np.concatenate(labels), np.concatenate(weights)
    sharing, prior = regress(*rows, np.concatenate(terms).astype("f"), 0, recipe.blending.pull)
    prior = float(np.clip(prior, 0, 1))  # beyond these, it fits a few domains' luck
    return Start(sharing, prior - blend.tilt if recipe.metric == "macro-f1" else prior)
