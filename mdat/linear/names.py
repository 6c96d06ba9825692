"""What the classes' names and descriptions teach where rows are few: each is one more row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from mdat.linear.blend import Blend, HeldOut, trust
from mdat.linear.experts import BAYES, MACHINE, PROTOTYPES, REGRESSION, prototypes
from mdat.linear.sample import Sample, indicator
from mdat.table.names import Value

# A name of no use is nearer to its own rows than half of the other names are. Names count if they
# beat that by this much, and by this many standard errors.
LEAD, CLEAR = 0.15, 1.28
ROUNDS, SHARPNESS = 5, 20  # of guessing their classes; and what turns a cosine into log odds
GUESSED = 0.5  # the weight of a sure guess
# The blend where no class has rows to spare for cross-validation: without an encoder, and with.
USUAL = {BAYES: 0, MACHINE: 0, PROTOTYPES: 20}, {MACHINE: 0, REGRESSION: 4, PROTOTYPES: 5}
ABSENT = 3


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
    nearness = prototypes(names).scores(rows)[:, names.sizes() > 0]
    own = indicator(rows.labels, rows.classes)[:, names.sizes() > 0]
    row, label = own.nonzero()
    if not len(row) or len(names) < 2:
        return True
    lead = np.sign(nearness[row, label, None] - nearness[row]).sum(1) / (len(names) - 1) / 2
    return bool(lead.mean() > max(LEAD, CLEAR * np.sqrt(np.mean(lead**2) / len(lead))))


def usual_blend(experts: tuple[str, ...], named: Sample, rowless: np.ndarray) -> Blend:
    """For tables with about one row a class, or none."""
    weights = tuple(USUAL[REGRESSION in experts].get(name, 0) for name in experts)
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
        nearness = (start + prototypes(guessed(shares.argmax(1), shares.max(1))).scores(pool)) / 2
    shares = softmax(SHARPNESS * nearness, 1)
    return guessed(shares.argmax(1), GUESSED * shares.max(1))
