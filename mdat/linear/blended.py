"""The experts, fitted to all the labelled rows and added up by the blend's weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap

import numpy as np
from scipy import sparse

from mdat.linear.blend import Blend, trust
from mdat.linear.calibration import Calibration
from mdat.linear.experts import expert_names, fit_experts
from mdat.linear.jobs import spread
from mdat.linear.sample import NGRAMS, Expert, Sample
from mdat.linear.settings import Machine, Recipe


@dataclass
class Blended:
    """The model in the form that training works on. The lists have an item for each slot."""

    shared: Expert
    private: list[Expert]
    sharing: np.ndarray  # what multiplies `shared`
    calibration: dict[int, Calibration] = field(default_factory=dict)

    def add_slot(self) -> int:
        self.private.append(self.private[0])
        self.sharing = np.append(self.sharing, self.sharing[0])
        return len(self.private) - 1

    def of_slot(self, slot: int) -> Expert:
        return self.shared * self.sharing[slot] + self.private[slot]


def fit_sum(
    sample: Sample, machine: Machine, weights: Mapping[str, float], recipe: Recipe
) -> Expert:
    """The sum of the experts for these rows, each times the weight of its name."""
    parts = sample.parts(recipe)
    sums = spread(partial(_fit_part, part, machine, weights, recipe) for part in parts)
    total, count = next(sums), 1
    for each in sums:
        total, count = total + each, count + 1
    return total * (1 / count) if count > 1 else total


def _fit_part(
    sample: Sample, machine: Machine, weights: Mapping[str, float], recipe: Recipe
) -> Expert:
    part, features = sample.narrow()
    names = [name for name in expert_names(part, recipe) if weights.get(name)]
    total = Expert.zero(part)
    for name, expert in zip(names, fit_experts(part, machine, recipe, names), strict=True):
        total += expert * weights[name]
    parts = total.ngrams.data, features[total.ngrams.indices], total.ngrams.indptr
    shape = sample.classes, sample.ngrams.shape[1]
    return total.with_block(NGRAMS, sparse.csr_array(parts, shape))


def fit_shared_sum(sample: Sample, blend: Blend, recipe: Recipe) -> Expert:
    weights = dict(zip(blend.experts, blend.shared, strict=True))
    shared = fit_sum(sample, recipe.shared, weights, recipe)
    return shared.with_bias(shared.bias + blend.shared_offsets)


def fit_blended(
    sample: Sample, named: Sample, blend: Blend, recipe: Recipe, fitted: Callable[[int], object]
) -> Blended:
    """The shared experts learn from `named`. `fitted` is told the number of rows after each fit."""
    counts, zero = sample.counts(), Expert.zero(sample)
    private = [zero.with_bias(bias) for bias in blend.bias(counts)]

    def task(slot: int, rows: np.ndarray) -> Callable[[], Expert]:
        weights = dict(
            zip(blend.experts, np.multiply(blend.private, trust(counts)[slot]), strict=True)
        )
        return partial(fit_sum, sample.take(rows), recipe.private, weights, recipe)

    domains = [*sample.by_slot()]
    for (slot, rows), own in zip(domains, spread(starmap(task, domains)), strict=True):
        private[slot] = own.with_bias(own.bias + private[slot].bias)
        fitted(len(rows))
    shared = fit_shared_sum(named, blend, recipe)
    fitted(len(sample))
    calibration = dict.fromkeys(range(len(private)), blend.calibration)
    return Blended(shared, private, blend.shared_factor(counts), calibration)
