"""The experts, fitted to all the labelled rows and added up by the blend's weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import starmap
from operator import add

import numpy as np
from scipy import sparse

from mdat.linear.blend import Blend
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
    parts = sample.parts(recipe.fitting)
    sums = spread(partial(_fit_part, part, machine, weights, recipe) for part in parts)
    total, count = next(sums), 1
    for each in sums:
        total, count = total + each, count + 1
    return total * (1 / count) if count > 1 else total


def _fit_part(
    sample: Sample, machine: Machine, weights: Mapping[str, float], recipe: Recipe
) -> Expert:
    part, features = sample.narrow()
    experts = fit_experts(part, machine, recipe)
    total = reduce(add, (expert * weights[name] for name, expert in experts.items()))
    parts = total.ngrams.data, features[total.ngrams.indices], total.ngrams.indptr
    shape = sample.classes, sample.ngrams.shape[1]
    return total.with_block(NGRAMS, sparse.csr_array(parts, shape))


def fit_shared_sum(sample: Sample, blend: Blend, recipe: Recipe) -> Expert:
    return fit_sum(sample, recipe.shared, _named(blend.shared, sample, recipe), recipe)


def fit_blended(
    sample: Sample, blend: Blend, recipe: Recipe, fitted: Callable[[int], object]
) -> Blended:
    """`fitted` is told the number of rows after each fit."""
    counts, zero = sample.counts(), Expert.zero(sample)
    private = [zero.with_bias(bias) for bias in blend.bias(counts)]
    weights, factors = _named(blend.private, sample, recipe), blend.private_factor(counts)

    def task(slot: int, rows: np.ndarray) -> Callable[[], Expert]:
        own = {name: weight * factors[slot] for name, weight in weights.items()}
        return partial(fit_sum, sample.take(rows), recipe.private, own, recipe)

    domains = [*sample.by_slot()]
    for (slot, rows), own in zip(domains, spread(starmap(task, domains)), strict=True):
        private[slot] = own.with_bias(own.bias + private[slot].bias)
        fitted(len(rows))
    shared = fit_shared_sum(sample, blend, recipe)
    fitted(len(sample))
    calibration = dict.fromkeys(range(len(private)), blend.calibration)
    return Blended(shared, private, blend.shared_factor(counts), calibration)


def _named(weights: tuple[float, ...], sample: Sample, recipe: Recipe) -> dict[str, float]:
    return dict(zip(expert_names(sample, recipe), weights, strict=True))
