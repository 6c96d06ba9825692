"""Fits the default model to a table. It prints nothing, writes no file and needs no torch.

table = Table.of(texts, labels, domains)
model = LinearLearner().fit(table, table.seen)
"""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mdat.errors import UserError, some_of
from mdat.linear.adapt import adapt
from mdat.linear.backend import LinearBackend
from mdat.linear.blend import Blend, HeldOut, learn_blend
from mdat.linear.blended import fit_blended
from mdat.linear.features import CountScales, Vocabulary
from mdat.linear.folds import assign_folds, cross_validate
from mdat.linear.gains import measure_transfer
from mdat.linear.packing import compact
from mdat.linear.sample import ENCODED, NGRAMS, Sample, matrix
from mdat.linear.scorer import Linear, probabilities
from mdat.linear.settings import DEFAULT, SOLVER, Recipe
from mdat.model.learner import ALONE, Context, Progress
from mdat.model.model import Model, Training
from mdat.names import UNLABELLED, normalise
from mdat.table.splits import text_numbers
from mdat.table.table import Table


@dataclass(frozen=True)
class LinearLearner:
    recipe: Recipe = DEFAULT
    # From a fit to much the same rows. It saves the cross-validation, which is most of the time.
    blend: Blend | None = None
    needs_dev = False
    prompted = True

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self.recipe).items() if name != "seed"}

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        table.require_classes(rows)
        recipe = self.recipe if context.seed is None else replace(self.recipe, seed=context.seed)
        started, inputs = time.perf_counter(), table.inputs(rows)
        ngrams, features, copies = _featurise(inputs, recipe, context)
        taught = dict.fromkeys(table.domain_of[table.labelled(rows)].tolist())
        domains = [*(taught | dict.fromkeys(table.domain_of[rows].tolist()))]
        slot_of = np.zeros(len(table.domains), np.int64)
        slot_of[domains] = np.arange(1, len(domains) + 1)
        sample = Sample(
            features,
            labels=table.label_of[rows],
            slots=slot_of[table.domain_of[rows]],
            weights=np.ones(len(rows)) if table.weights is None else table.weights[rows],
            shape=(len(domains) + 1, len(table.labels)),
        )
        folds: list[tuple[Sample, HeldOut]] = []
        found = solve(
            sample, copies, recipe, self.blend, context.progress, lambda *f: folds.append(f)
        )

        names = [table.domains[number] for number in domains]
        unused = {names[slot - 1]: reason for slot, reason in found.unused.items()}
        record = {"solver": SOLVER, "blend": asdict(found.blend), "no_self_training": unused}
        training = Training(
            record | {"seconds": round(time.perf_counter() - started, 1)},
            _notes(table, rows, unused),
            found.held_out,
            refit=partial(LinearLearner(recipe, found.blend).fit, table),
            gains=partial(measure_transfer, *folds[0], found.blend, recipe) if folds else None,
        )
        backend = LinearBackend(found.linear, ngrams, context.encoder)
        described = list(table.labels), names[: len(taught)], names[len(taught) :]
        return Model(backend, *described, table.columns, table.header, training)


def _featurise(inputs: Any, recipe: Recipe, context: Context) -> tuple[Any, dict, np.ndarray]:
    """What makes n-gram features, the rows' blocks, and numbers that are equal for copies."""
    if not isinstance(inputs, list):
        scales = CountScales.fit(inputs, recipe)
        x = scales.weigh(inputs)
        # Equal rows, and in practice no others, have equal sums under random weights.
        return scales, {NGRAMS: x}, x @ np.random.RandomState(0).rand(x.shape[1])
    vocabulary = Vocabulary.fit(inputs, recipe)
    if not any(map(normalise, inputs)) or not len(vocabulary):
        raise UserError("the texts hold no words")
    features = {NGRAMS: matrix(vocabulary.entries(inputs), len(vocabulary))}
    if context.encoder:
        features[ENCODED] = np.asarray(context.encoder.encode_cached(inputs))
    return vocabulary, features, text_numbers(inputs)


class Solution(NamedTuple):
    linear: Linear
    blend: Blend
    held_out: np.ndarray | None  # the labelled rows' probabilities, before any self-training
    unused: dict[int, str]  # for each slot whose unlabelled rows taught no weights, why


def solve(
    sample: Sample,
    copies: np.ndarray,
    recipe: Recipe,
    blend: Blend | None = None,
    progress: Progress | None = None,
    observe: Callable[[Sample, HeldOut], object] | None = None,
) -> Solution:
    """The algorithm. `observe` is shown the labelled rows, and their scores from the folds."""
    has_label = sample.labels != UNLABELLED
    labelled = sample if has_label.all() else sample.take(np.flatnonzero(has_label))
    folds = assign_folds(labelled, copies[has_label], recipe)
    work = 2 * len(labelled) * (1 if blend else len(np.unique(folds)))

    def fitted(rows: int) -> None:
        if progress:
            progress(rows / work)

    held_out = None
    if blend is None:
        held = cross_validate(labelled, folds, recipe, fitted)
        blend = learn_blend(held, recipe.metric, recipe.blending)
        held_out = probabilities(held.scores(blend))
        if observe:
            observe(labelled, held)
    blended = fit_blended(labelled, blend, recipe, fitted)
    unused = adapt(blended, labelled, sample.take(np.flatnonzero(~has_label)), recipe)
    linear = compact(blended, sample, recipe.weights, recipe.fitting.smallest_weight)
    return Solution(linear, blend, held_out, unused)


def _notes(table: Table, rows: np.ndarray, unused: dict[str, str]) -> list[str]:
    """What became of the unlabelled rows."""
    counts = np.bincount(table.domain_of[rows[table.label_of[rows] == UNLABELLED]])
    by_reason: dict[str, list[str]] = {}
    for number in np.flatnonzero(counts):
        name = table.domains[number]
        by_reason.setdefault(unused.get(name, ""), []).append(f"{name} ({counts[number]})")
    return [
        f"No self-training on the unlabelled rows of {some_of(names)}: {reason}."
        if reason
        else f"Self-training on the unlabelled rows of {some_of(names)}."
        for reason, names in by_reason.items()
    ]
