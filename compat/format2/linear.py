"""The linear model's training, before its experts and blocks had names and it took a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdat.format2 import StandsFor
from mdat.linear import adapt as adapting
from mdat.linear import blended, experts, gains, new_domains
from mdat.linear import fit as fitting
from mdat.linear.blend import Blend
from mdat.linear.calibration import factors
from mdat.linear.fit import LinearLearner
from mdat.linear.scorer import probabilities
from mdat.linear.settings import DEFAULT, Machine, Recipe
from mdat.model.learner import Context
from mdat.model.model import Model, Training
from mdat.solvers import sample as today
from mdat.solvers.sample import ENCODED, NGRAMS
from mdat.table.table import Table

today.Sample.encoded = property(lambda s: s.features.get(ENCODED, np.zeros((len(s), 0), "f")))
today.Expert.encoded = property(lambda e: e.weights.get(ENCODED, np.zeros((len(e.bias), 0), "f")))


def _blocks(ngrams: Any, encoded: np.ndarray) -> today.Blocks:
    return {NGRAMS: ngrams, ENCODED: encoded} if encoded.shape[1] else {NGRAMS: ngrams}


class Sample(today.Sample, metaclass=StandsFor):
    def __new__(
        cls, ngrams: Any, encoded: Any, labels: Any, slots: Any, weights: Any, shape: Any
    ) -> today.Sample:
        return today.Sample(_blocks(ngrams, encoded), labels, slots, weights, shape)


class Expert(today.Expert, metaclass=StandsFor):
    def __new__(cls, ngrams: Any, encoded: np.ndarray, bias: np.ndarray) -> today.Expert:
        return today.Expert(_blocks(ngrams, encoded), bias)


def count_experts(sample: Sample, recipe: Recipe) -> int:
    return len(experts.expert_names(sample, recipe))


def fit_experts(sample: Sample, machine: Machine, recipe: Recipe) -> Iterator[Expert]:
    yield from experts.fit_experts(sample, machine, recipe).values()


def fit_sum(sample: Sample, machine: Machine, weights: Sequence[float], recipe: Recipe) -> Expert:
    named = dict(zip(experts.expert_names(sample, recipe), weights, strict=True))
    return blended.fit_sum(sample, machine, named, recipe)


@dataclass(frozen=True)
class Fitted:
    model: Model
    blend: Blend
    held_out: np.ndarray | None
    unused: dict[str, str]


def fit(
    texts: Sequence[str],
    labels: Sequence,
    domains: Sequence | None = None,
    weights: Any = None,
    recipe: Recipe = DEFAULT,
    *,
    classes: Sequence | None = None,
    encoder: Any = None,
    blend: Blend | None = None,
    progress: Callable | None = None,
    observe: Callable | None = None,
) -> Fitted:
    table = Table.of(texts, labels, domains, weights, classes)
    model = LinearLearner(recipe, blend).fit(table, table.seen, Context(None, encoder, progress))
    training, held_out = model.training, None
    if training.held_out is not None:
        held_out = np.full((len(table), len(table.labels)), np.nan, np.float32)
        held_out[table.splits.train] = training.held_out
        if observe:
            observe(training.gains.args[0].labelled, training.gains.args[0].held)
    found = Blend(**training.record["blend"]), held_out, training.record["no_self_training"]
    return Fitted(replace(model, training=Training()), *found)


def solve(
    sample: Sample,
    copies: np.ndarray,
    recipe: Recipe,
    blend: Blend | None = None,
    progress: Callable | None = None,
    observe: Callable | None = None,
) -> tuple:
    found, held_out = fitting.solve(sample, copies, recipe, blend, None, progress), None
    if found.held:
        scores = found.held.scores(found.blend)
        held_out = probabilities(scores * factors(scores, found.blend.calibration))
        if observe:
            observe(found.labelled, found.held)
    return found.linear, found.blend, held_out, found.unused


def adapt(blended: Any, labelled: Sample, unlabelled: Sample, recipe: Recipe) -> dict[int, str]:
    reasons, sizes, known = {}, labelled.counts().sum(1), adapting.Known.of(labelled)
    for slot, rows in unlabelled.by_slot():
        if reason := adapting.obstacle(len(rows), sizes[slot], recipe):
            reasons[slot] = reason
        else:
            form = adapting.OWN_SHARES if sizes[slot] else adapting.ESTIMATED_SHARES
            adapting.adapt_slot(blended, slot, unlabelled.take(rows), form, known, recipe)
    return reasons


def measure_transfer(sample: Sample, held: Any, blend: Blend, recipe: Recipe) -> Any:
    rows = np.arange(len(sample))
    evidence = new_domains.gather_evidence(sample, rows, sample.take(rows[:0]), blend, recipe)
    right = evidence.trust[evidence.chosen].right if evidence.trust else np.zeros(len(rows), int)
    return gains.measure_gains(sample, held, blend, recipe, right)
