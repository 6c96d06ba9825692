"""What the classes' names and descriptions teach where rows are few: each is one more row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from mdat.linear.blend import Blend, HeldOut, trust
from mdat.linear.experts import PROTOTYPES, REGRESSION, expert_names, prototypes
from mdat.linear.sample import Sample, indicator
from mdat.linear.settings import Recipe
from mdat.table.names import Value

# A name of no use is nearer to its own rows than half of the other names are. Names count if they
# beat that by this much, and by this many standard errors.
LEAD, CLEAR = 0.15, 1.28
ROUNDS, SHARPNESS = 5, 20  # of guessing unlabelled rows' classes; and the log odds of a cosine
EVENING = 0.5  # how far the guesses are moved towards equal shares of the classes
GUESSED = 0.3  # the weight of a sure guess
# The blend where no class has rows to spare for cross-validation: without an encoder, and with.
USUAL = {PROTOTYPES: 24}, {REGRESSION: 4, PROTOTYPES: 8}
ABSENT = 3
SOFTER = 0.7  # what multiplies the blend after guesses, which agree too well with one another


def name_texts(labels: Sequence[Value], descriptions: Mapping[Value, str]) -> list[str]:
    """`cardArrival` and `card_arrival` read "card arrival". Numbers and codes are left out."""
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])|[_/.-]+", " ", str(label)) for label in labels]
    # What is left without the digits is nothing, or else it is the same for all: "label 3".
    stems = [re.sub(r"[\d\s]", "", name) for name in names]
    coded = len(set(stems)) == 1 < len(stems)
    texts = []
    for label, name, stem in zip(labels, names, stems, strict=True):
        parts = name if stem and not coded else "", descriptions.get(label, "")
        texts.append(": ".join(" ".join(part.split()) for part in parts if part.strip()))
    return texts


def names_agree(rows: Sample, names: Sample) -> bool:
    """Whether labelled rows are clearly nearer to their own classes' names than to the others."""
    named = names.sizes() > 0
    nearness = prototypes(names).scores(rows)[:, named]
    row, label = indicator(rows.labels, rows.classes)[:, named].nonzero()
    if not len(row) or named.sum() < 2:
        return True
    lead = np.sign(nearness[row, label, None] - nearness[row]).sum(1) / (named.sum() - 1) / 2
    return bool(lead.mean() > max(LEAD, CLEAR * np.sqrt(np.mean(lead**2) / len(lead))))


def usual_blend(named: Sample, rowless: np.ndarray, guessed: bool, recipe: Recipe) -> Blend:
    """For tables with about one row a class, or none."""
    experts = expert_names(named, recipe)
    usual, scale = USUAL[REGRESSION in experts], SOFTER if guessed else 1
    weights = tuple(scale * usual.get(name, 0) for name in experts)
    blend = Blend(experts, weights, 0, 1, (0,) * len(experts), 0, ABSENT)
    blend = replace(blend, own_offsets=(ABSENT * rowless).tolist())
    if not named.several:
        return blend
    return replace(blend, shared_offsets=-5, thresholds=[0.5] * named.classes)


def lifted(blend: Blend, held: HeldOut, rowless: np.ndarray) -> Blend:
    """Raises each class that has no row, until it wins rows of others half as often as they do."""
    if not rowless.any():
        return blend

    def lifts(scores: np.ndarray, unit: Any) -> np.ndarray:
        if blend.thresholds is None:
            bar = scores[:, ~rowless].max(1, keepdims=True)
        else:
            bar = np.log(blend.thresholds) - np.log1p(-np.array(blend.thresholds))
        wrong = (scores >= bar) & ~indicator(held.labels, len(rowless))
        return rowless * np.quantile((bar - scores) / unit, wrong[:, ~rowless].mean() / 2, 0)

    alone = replace(held, slots=held.slots * 0).scores(blend)  # as with no domain
    blend = replace(blend, shared_offsets=(blend.shared_offsets + lifts(alone, 1)).tolist())
    own = lifts(held.scores(blend), held.of_rows(trust)[:, None].clip(min=0.1))
    return replace(blend, own_offsets=(blend.own_offsets + own).tolist())


def sharpened(sample: Sample, known: int) -> Sample:
    """Guesses the labels of the rows after the `known`, by k-means that stays near its start."""
    pool, given = sample.take(np.arange(known, len(sample))), sample.weights[known:]

    def guessed(labels: np.ndarray, sure: Any) -> Sample:
        weights = np.append(sample.weights[:known], sure * given)
        return replace(sample, labels=np.append(sample.labels[:known], labels), weights=weights)

    nearness = start = prototypes(guessed(np.zeros(len(pool), int), 0)).scores(pool)
    for _ in range(ROUNDS):
        shares = softmax(SHARPNESS * nearness, 1)
        for _ in range(ROUNDS):
            shares = softmax(SHARPNESS * nearness - EVENING * np.log(shares.mean(0) + 1e-9), 1)
        moved = prototypes(guessed(shares.argmax(1), shares.max(1))).scores(pool)
        nearness = (start + 2 * moved) / 3
    return guessed(shares.argmax(1), GUESSED * shares.max(1))
