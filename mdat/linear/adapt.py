"""Learns private weights from a domain's unlabelled rows, by guessing their labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr, softmax

from mdat.linear.blended import Blended, fit_sum
from mdat.linear.experts import BAYES, MACHINE, REGRESSION
from mdat.linear.sample import NGRAMS, Expert, Sample
from mdat.linear.settings import Adapting, Recipe

NO_ADAPTATION = "no self-training"
OWN_SHARES = "self-training"
ESTIMATED_SHARES = "self-training with estimated class shares"
FORMS = OWN_SHARES, ESTIMATED_SHARES


class Known(NamedTuple):
    """What adaptation needs of the labelled rows."""

    sizes: np.ndarray  # of the classes
    rates: np.ndarray  # by n-gram, a generous bound on the share of any class's rows that hold it

    @staticmethod
    def of(labelled: Sample) -> "Known":
        holders, sizes = labelled.holders(), labelled.sizes()
        holders.data += np.sqrt(holders.data)
        holders.data /= sizes.repeat(np.diff(holders.indptr)) + 5
        rates = np.zeros(holders.shape[1], np.float32)
        np.maximum.at(rates, holders.indices, holders.data)
        return Known(sizes, rates)


def obstacle(unlabelled: int, labelled: float, recipe: Recipe) -> str:
    """Why a domain with this many rows cannot self-train, if it cannot."""
    if not recipe.self_training:
        return "it is turned off"
    if unlabelled < recipe.adapting.fewest:
        return f"there are fewer than {recipe.adapting.fewest} in a domain"
    if labelled > recipe.adapting.enough:
        return "the domain has too many labelled rows for guesses to improve on"
    if labelled > unlabelled / 2:
        return "the domain has too many labelled rows for so few guesses: it takes two for each"
    return ""


def adapt_slot(
    blended: Blended, slot: int, rows: Sample, form: str, known: Known, recipe: Recipe
) -> None:
    """Changes the slot's weights."""
    if form == OWN_SHARES:
        _self_train(blended, slot, rows, None, recipe)
    elif form == ESTIMATED_SHARES:
        # What its topic words meant elsewhere would push all its rows one way, so they are damped.
        change = blended.shared.ngrams * (-blended.sharing[slot] * _topical(rows, known))
        change = sparse.csr_array(change).astype(np.float32)
        change.eliminate_zeros()
        blended.private[slot] += Expert.zero(rows).with_block(NGRAMS, change)
        scores, foreign = blended.of_slot(slot).scores(rows), foreignness(rows, known)
        shares = _estimate_shares(scores, known.sizes, foreign, recipe.adapting)
        _self_train(blended, slot, rows, shares, recipe)


def _topical(rows: Sample, known: Known) -> np.ndarray:
    """By n-gram, the share of its uses here that no mix of the classes could account for.

    Such n-grams are the domain's topic, as "plot" is for books.
    """
    held = np.bincount(rows.ngrams.indices, minlength=len(known.rates))
    return 1 - np.minimum(1, (known.rates * len(rows) + 2) / np.maximum(held, 1))


def foreignness(rows: Sample, known: Known) -> float:
    """The share of the rows' features that is their own topic."""
    x = rows.ngrams
    return float(x.data**2 @ _topical(rows, known)[x.indices] / max(x.data @ x.data, 1e-9))


def _estimate_shares(
    scores: np.ndarray, sizes: np.ndarray, foreign: float, settings: Adapting
) -> np.ndarray:
    """The new domain's class shares, after Saerens, Latinne and Decaestecker (2002).

    That estimate needs the classes to look as they did in training. Where the domain is foreign,
    or the scores say little, it gives way to the labelled rows' shares.
    """
    usual = (sizes + 1) / (sizes + 1).sum()
    guesses = softmax(scores.astype(float), 1)
    shares = guesses.mean(0)
    informed = 1 - entr(guesses).sum(1).mean() / max(entr(shares).sum(), 1e-9)
    for _ in range(settings.share_steps):
        shares = softmax(scores + np.log(shares / usual + 1e-9), 1).mean(0)
    faith = np.interp(foreign, settings.foreign, (1, 0))
    faith *= np.clip(informed / settings.informed, 0, 0.95)
    return faith * shares + (1 - faith) * usual


def _self_train(
    blended: Blended, slot: int, rows: Sample, shares: np.ndarray | None, recipe: Recipe
) -> None:
    """Adds experts fitted to the guesses, each weighted by its lead over the next class.

    More rounds gained little on development rows, and deepened any error in the shares.
    """
    before = blended.of_slot(slot).scores(rows)
    guesses = softmax(before + _offsets(before, shares), 1)
    second, first = np.sort(guesses, 1)[:, -2:].T
    guessed = replace(rows, labels=guesses.argmax(1), weights=first - second + 1e-3)
    settings = recipe.adapting
    weights = {BAYES: settings.bayes, MACHINE: settings.machine, REGRESSION: settings.regression}
    smoother = replace(recipe, smoothing=settings.smoothing)
    learned = fit_sum(guessed, recipe.shared, weights, smoother) * recipe.self_training
    after = before + learned.scores(rows)
    offsets = _offsets(after, guesses.mean(0))
    # The new scores agree with the old because they were fitted to them, which is no reason to
    # be surer. So they are scaled back to the old spread.
    scale = min(1, _spread(before) / max(_spread(after), 1e-9))
    blended.private[slot] = (
        blended.private[slot] + learned.with_bias(learned.bias + offsets)
    ) * scale
    blended.sharing[slot] *= scale


def _offsets(scores: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    """What to add to each class's scores, so that the mean probabilities are these shares."""
    offsets = np.zeros(scores.shape[1])
    if shares is None:
        return offsets
    for _ in range(30):
        offsets += np.log((shares + 1e-9) / (softmax(scores + offsets, 1).mean(0) + 1e-9))
    return offsets


def _spread(scores: np.ndarray) -> float:
    """How much the scores vary from row to row, a shift of all of a row's classes aside."""
    return float((scores - scores.mean(1, keepdims=True)).var(0).sum() ** 0.5)
