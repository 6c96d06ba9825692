"""The experts fitted to all the labelled rows and added up, and the weights that a model keeps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mdat.recipe.blend import Blend
from mdat.recipe.experts import Expert, Sample, fit_experts
from mdat.recipe.linear import Linear, Table
from mdat.recipe.settings import Machine, Recipe

SMALLEST = 0.01  # weight that is kept; features are at most 1, so it moves the odds by 1% at most


@dataclass
class Blended:
    """As `Linear`, in the form that training works on. `private` has an item for each slot."""

    shared: Expert
    private: list[Expert]
    sharing: np.ndarray

    def of_slot(self, slot: int) -> Expert:
        return self.shared * self.sharing[slot] + self.private[slot]


def fit_sum(sample: Sample, machine: Machine, weights: Sequence[float], recipe: Recipe) -> Expert:
    """The weighted sum of the experts for these rows."""
    part, features = sample.narrow()
    total = Expert.zero(part)
    for expert, weight in zip(fit_experts(part, machine, recipe), weights, strict=True):
        total += expert * weight
    parts = total.ngrams.data, features[total.ngrams.indices], total.ngrams.indptr
    return replace(total, ngrams=sparse.csr_array(parts, (sample.classes, sample.ngrams.shape[1])))


def fit_blended(
    sample: Sample, blend: Blend, recipe: Recipe, fitted: Callable[[int], object]
) -> Blended:
    """`fitted` is told the number of rows after each fit."""
    counts = sample.counts()
    private = [replace(Expert.zero(sample), bias=bias) for bias in blend.bias(counts)]
    for slot, rows in sample.by_slot():
        own = fit_sum(sample.take(rows), recipe.private, blend.private, recipe)
        private[slot] += own * blend.private_factor(counts)[slot]
        fitted(len(rows))
    shared = fit_sum(sample, recipe.shared, blend.shared, recipe)
    fitted(len(sample))
    return Blended(shared, private, blend.shared_factor(counts))


def compact(blended: Blended, sample: Sample, most: int) -> Linear:
    """Keeps the `most` weights that move the scores most: the large ones, of common n-grams."""
    slots, parts = len(blended.private), []
    for slot, expert in enumerate([blended.shared, *blended.private[1:]]):
        weights = expert.ngrams
        if sample.classes == 2:  # only the difference matters
            weights = sparse.csr_array(np.array([[0, 0], [-1, 1]], np.float32)) @ weights
        weights = weights.tocoo()
        kept = np.abs(weights.data) >= SMALLEST
        keys = weights.col[kept].astype(np.int64) * slots + slot
        parts.append((keys, weights.row[kept], weights.data[kept]))
    keys, classes, values = map(np.concatenate, zip(*parts, strict=True))
    if len(keys) > most:
        use = sample.ngrams.power(2).sum(0) ** 0.25
        kept = np.argpartition(-np.abs(values) * use[keys // slots], most)[:most]
        keys, classes, values = keys[kept], classes[kept], values[kept]
    own = keys % slots > 0
    bias = np.outer(blended.sharing, blended.shared.bias) + [e.bias for e in blended.private]
    return Linear(
        shared=Table.of(keys[~own] // slots, classes[~own], values[~own]),
        private=Table.of(keys[own], classes[own], values[own]),
        shared_encoded=blended.shared.encoded.astype(np.float32),
        private_encoded=np.array([expert.encoded for expert in blended.private], np.float32),
        sharing=blended.sharing.astype(np.float32),
        bias=bias.astype(np.float32),
    )
