"""The steps that can suit a model to a domain by its unlabelled rows alone."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr, softmax

from mdat.linear.blended import Blended, fit_sum
from mdat.linear.experts import BAYES, MACHINE, REGRESSION
from mdat.linear.sample import ENCODED, NGRAMS, Expert, Sample
from mdat.linear.settings import Recipe

NO_DOMAIN = "the answers for no domain"
MIXED = "the mean of the labelled domains' weights"
CENTRED = "centring the encoder's vectors"
OWN_SHARES = "self-training"
ESTIMATED_SHARES = "self-training with estimated class shares"
GUESSED = {BAYES: 8.0, MACHINE: 1.2, REGRESSION: 1.0}  # the weights of experts fitted to guesses


class Known(NamedTuple):
    """What the steps need of the labelled rows."""

    sizes: np.ndarray  # of the classes
    rates: np.ndarray  # by n-gram, a generous bound on the share of any class's rows that hold it
    centre: np.ndarray | None  # of an encoder's vectors
    starts: dict[str, tuple[float, Expert]]  # a slot's `sharing` and `private` weights

    @staticmethod
    def of(labelled: Sample, blended: Blended) -> "Known":
        holders, sizes = labelled.holders(), labelled.sizes()
        holders.data += np.sqrt(holders.data)
        holders.data /= sizes.repeat(np.diff(holders.indptr)) + 5
        rates = np.zeros(holders.shape[1], np.float32)
        np.maximum.at(rates, holders.indices, holders.data)
        centre = labelled.features[ENCODED].mean(0) if ENCODED in labelled.features else None
        starts = {}
        for name, slots in (NO_DOMAIN, [0]), (MIXED, [*set(labelled.slots)]):
            mean = reduce(add, (blended.private[slot] for slot in slots)) * (1 / len(slots))
            starts[name] = blended.sharing[slots].mean(), mean
        return Known(sizes, rates, centre, starts)


def adapt(
    blended: Blended, slot: int, rows: Sample, step: str, known: Known, recipe: Recipe
) -> None:
    """Changes the slot's weights."""
    if step in known.starts:
        blended.sharing[slot], blended.private[slot] = known.starts[step]
    elif step == CENTRED:
        shift = known.centre - rows.features[ENCODED].mean(0)
        change = blended.of_slot(slot).weights[ENCODED] @ shift
        blended.private[slot] += Expert.zero(rows).with_bias(change)
    elif step == OWN_SHARES:
        _self_train(blended, slot, rows, None, recipe)
    else:  # damp its topic words: what they meant elsewhere would push all its rows one way
        change = sparse.csr_array(blended.of_slot(slot).ngrams * -_topical(rows, known), dtype="f")
        blended.private[slot] += Expert.zero(rows).with_block(NGRAMS, change)
        scores = blended.of_slot(slot).scores(rows)
        shares = _estimate_shares(scores, known.sizes, foreignness(rows, known))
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


def _estimate_shares(scores: np.ndarray, sizes: np.ndarray, foreign: float) -> np.ndarray:
    """The new domain's class shares, after Saerens, Latinne and Decaestecker (2002).

    That estimate needs the classes to look as they did in training. Where the domain is foreign,
    or the scores say little, it gives way to the labelled rows' shares.
    """
    usual = (sizes + 1) / (sizes + 1).sum()
    guesses = softmax(scores.astype(float), 1)
    shares = guesses.mean(0)
    informed = 1 - entr(guesses).sum(1).mean() / max(entr(shares).sum(), 1e-9)
    for _ in range(3):  # more steps run away when the model is weak
        shares = softmax(scores + np.log(shares / usual + 1e-9), 1).mean(0)
    faith = np.interp(foreign, (0.075, 0.325), (1, 0)) * np.clip(informed / 0.3, 0, 0.95)
    return faith * shares + (1 - faith) * usual


def _self_train(
    blended: Blended, slot: int, rows: Sample, shares: np.ndarray | None, recipe: Recipe
) -> None:
    """Adds experts fitted to the guesses, each weighted by its lead over the next class.

    More rounds gained little on development rows, and deepened any error in the shares.
    """
    before = blended.of_slot(slot).scores(rows)
    guesses = softmax(before if shares is None else before + _offsets(before, shares), 1)
    second, first = np.sort(guesses, 1)[:, -2:].T
    guessed = replace(rows, labels=guesses.argmax(1), weights=first - second + 1e-3)
    smoother = replace(recipe, smoothing=1)  # or naive Bayes would learn the guesses by heart
    learned = fit_sum(guessed, recipe.shared, GUESSED, smoother) * recipe.self_training
    after = before + learned.scores(rows)
    learned = learned.with_bias(learned.bias + _offsets(after, guesses.mean(0)))
    # The new scores agree with the old because they were fitted to them, which is no reason to
    # be surer. So they are scaled back to the old spread.
    scale = min(1, _spread(before) / max(_spread(after), 1e-9))
    blended.private[slot] = (blended.private[slot] + learned) * scale
    blended.sharing[slot] *= scale


def _offsets(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What to add to each class's scores, so that the mean probabilities are these shares."""
    offsets = np.zeros(scores.shape[1])
    for _ in range(30):
        offsets += np.log((shares + 1e-9) / (softmax(scores + offsets, 1).mean(0) + 1e-9))
    return offsets


def _spread(scores: np.ndarray) -> float:
    """How much the scores vary from row to row, a shift of all of a row's classes aside."""
    return float((scores - scores.mean(1, keepdims=True)).var(0).sum() ** 0.5)
