"""Learns private weights from a domain's unlabelled rows, by guessing their labels."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import entr, softmax

from mdat.linear.blended import Blended, fit_sum
from mdat.linear.experts import BAYES, MACHINE, REGRESSION
from mdat.linear.sample import NGRAMS, Expert, Sample
from mdat.linear.settings import Adapting, Recipe


def adapt(blended: Blended, labelled: Sample, unlabelled: Sample, recipe: Recipe) -> dict[int, str]:
    """Changes `blended`. Returns, for each slot whose unlabelled rows were left out, the reason."""
    reasons, sizes = {}, labelled.counts().sum(1)
    settings, rates = recipe.adapting, None
    for slot, rows in unlabelled.by_slot():
        if not recipe.self_training:
            reasons[slot] = "self-training is off"
        elif len(rows) < settings.fewest:
            reasons[slot] = f"there are fewer than {settings.fewest} in a domain"
        elif sizes[slot] > min(settings.enough, len(rows) / 2):
            reasons[slot] = "the domain has too many labelled rows for guesses to improve on"
        elif sizes[slot]:
            _self_train(blended, slot, unlabelled.take(rows), None, recipe)
        else:
            rates = _highest_rates(labelled) if rates is None else rates
            own = unlabelled.take(rows)
            foreign = _damp(blended, slot, own, rates)
            scores = blended.of_slot(slot).scores(own)
            shares = _estimate_shares(scores, labelled.sizes(), foreign, settings)
            _self_train(blended, slot, own, shares, recipe)
    return reasons


def _highest_rates(labelled: Sample) -> np.ndarray:
    """For each n-gram, a generous bound on the share of any one class's rows that hold it."""
    holders = labelled.holders()
    sizes = labelled.sizes().repeat(np.diff(holders.indptr))
    holders.data = (holders.data + np.sqrt(holders.data)) / (sizes + 5)
    return holders.max(0).toarray().ravel()


def _damp(blended: Blended, slot: int, rows: Sample, rates: np.ndarray) -> float:
    """Weakens the n-grams that are commoner here than any mix of the classes could make them.

    They are the domain's topic, as "plot" is for books, and what they meant elsewhere would push
    all its rows one way. Returns how foreign the domain is: the share of its features so removed.
    """
    x = rows.ngrams
    held = np.bincount(x.indices, minlength=x.shape[1])
    removed = 1 - np.minimum(1, (rates * len(rows) + 2) / np.maximum(held, 1))
    change = sparse.csr_array(blended.shared.ngrams * (-blended.sharing[slot] * removed))
    change.eliminate_zeros()
    blended.private[slot] += Expert.zero(rows).with_block(NGRAMS, change.astype(np.float32))
    return float(x.data**2 @ removed[x.indices] / max(x.data @ x.data, 1e-9))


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
