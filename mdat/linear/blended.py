"""The experts, fitted to all the labelled rows and added up by the blend's weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mdat.linear.blend import Blend
from mdat.linear.experts import expert_names, fit_experts
from mdat.linear.sample import NGRAMS, Expert, Sample
from mdat.linear.settings import Machine, Recipe


@dataclass
class Blended:
    """The model in the form that training works on. The lists have an item for each slot."""

    shared: Expert
    private: list[Expert]
    sharing: np.ndarray  # what multiplies `shared`

    def of_slot(self, slot: int) -> Expert:
        return self.shared * self.sharing[slot] + self.private[slot]


def fit_sum(
    sample: Sample, machine: Machine, weights: Mapping[str, float], recipe: Recipe
) -> Expert:
    """The sum of the experts for these rows, each times the weight of its name."""
    part, features = sample.narrow()
    total = Expert.zero(part)
    for name, expert in fit_experts(part, machine, recipe).items():
        total += expert * weights[name]
    parts = total.ngrams.data, features[total.ngrams.indices], total.ngrams.indptr
    shape = sample.classes, sample.ngrams.shape[1]
    return total.with_block(NGRAMS, sparse.csr_array(parts, shape))


def fit_shared(sample: Sample, blend: Blend, recipe: Recipe) -> Blended:
    """With no private weights yet, but the biases."""
    counts, zero = sample.counts(), Expert.zero(sample)
    shared = fit_sum(sample, recipe.shared, _named(blend.shared, sample, recipe), recipe)
    private = [zero.with_bias(bias) for bias in blend.bias(counts)]
    return Blended(shared, private, blend.shared_factor(counts))


def fit_blended(
    sample: Sample, blend: Blend, recipe: Recipe, fitted: Callable[[int], object]
) -> Blended:
    """`fitted` is told the number of rows after each fit."""
    blended, factors = fit_shared(sample, blend, recipe), blend.private_factor(sample.counts())
    weights = _named(blend.private, sample, recipe)
    fitted(len(sample))
    for slot, rows in sample.by_slot():
        own = fit_sum(sample.take(rows), recipe.private, weights, recipe)
        blended.private[slot] += own * factors[slot]
        fitted(len(rows))
    return blended


def _named(weights: tuple[float, ...], sample: Sample, recipe: Recipe) -> dict[str, float]:
    return dict(zip(expert_names(sample, recipe), weights, strict=True))
