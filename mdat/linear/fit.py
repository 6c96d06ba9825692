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
from mdat.linear.backend import LinearBackend
from mdat.linear.blend import Blend, HeldOut, learn_blend
from mdat.linear.blended import fit_blended
from mdat.linear.calibration import factors
from mdat.linear.expectation import NEVER_SEEN, Expectation
from mdat.linear.features import CountScales, Vocabulary
from mdat.linear.findings import UNSCORED
from mdat.linear.folds import assign_folds, cross_validate
from mdat.linear.gains import measure_gains
from mdat.linear.jobs import spread
from mdat.linear.new_domains import Evidence, gather_evidence, settle_new_domains
from mdat.linear.packing import compact
from mdat.linear.sample import ENCODED, NGRAMS, Sample, Unread
from mdat.linear.scorer import Linear, probabilities
from mdat.linear.settings import DEFAULT, SOLVER, Recipe
from mdat.model.learner import ALONE, Context, Progress
from mdat.model.model import DomainGains, Model, Training
from mdat.table.copies import Distinct, merge_copies
from mdat.table.names import UNLABELLED, normalise
from mdat.table.table import Table


@dataclass(frozen=True)
class LinearLearner:
    recipe: Recipe = DEFAULT
    # From a fit to much the same rows. They save the folds and the trials: most of the time.
    blend: Blend | None = None
    evidence: Evidence | None = None
    needs_dev = False
    prompted = True

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self.recipe).items() if name != "seed"}

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        table.require_classes(rows)
        recipe = self.recipe if context.seed is None else replace(self.recipe, seed=context.seed)
        learner, distinct = replace(self, recipe=recipe), merge_copies(table, rows)
        labels = table.label_of[distinct.rows]
        if self.blend or (labels != UNLABELLED).sum() < 2 * recipe.fitting.part_rows:
            return learner._fit(table, rows, distinct, context)

        # A sample gives the blend, and a model that has seen none of the other rows.
        few = _sample_of(labels, distinct.texts, recipe)[distinct.places]
        share = min(3 * few.mean(), 0.6)  # of the time, roughly
        sampled = rows[few], merge_copies(table, rows[few]), _for_share(context, share)
        pilot = learner._fit(table, *sampled)
        found, inside = pilot.training, few[table.label_of[rows] != UNLABELLED]
        assert found.refit and found.gains
        held_out = np.empty((len(inside), len(table.labels)), np.float32)
        held_out[inside] = found.held_out
        held_out[~inside] = pilot.answer(table, table.labelled(rows)[~inside])
        model = found.refit(rows, _for_share(context, 1 - share))
        gains = partial(_widened, found.gains, inside)
        training = replace(model.training, held_out=held_out, gains=gains)
        return replace(model, training=training)

    def _fit(self, table: Table, given: np.ndarray, distinct: Distinct, context: Context) -> Model:
        started, recipe, rows = time.perf_counter(), self.recipe, distinct.rows
        ngrams, features = _featurise(table.inputs(rows), recipe, context)
        taught = dict.fromkeys(table.domain_of[table.labelled(rows)].tolist())
        domains = [*(taught | dict.fromkeys(table.domain_of[rows].tolist()))]
        slot_of = np.zeros(len(table.domains), np.int64)
        slot_of[domains] = np.arange(1, len(domains) + 1)
        sample = Sample(
            features,
            labels=table.label_of[rows],
            slots=slot_of[table.domain_of[rows]],
            weights=distinct.weights,
            shape=(len(domains) + 1, len(table.labels)),
        )
        found = solve(sample, distinct.texts, recipe, self.blend, self.evidence, context.progress)

        names = [table.domains[number] for number in domains]
        by_slot = dict(enumerate([*names, NEVER_SEEN], 1))
        unused = {by_slot[slot]: reason for slot, reason in found.unused.items()}
        record = {"solver": SOLVER, "blend": asdict(found.blend), "no_self_training": unused}
        record |= {"adaptation": found.evidence.record()}
        training = Training(
            record | {"seconds": round(time.perf_counter() - started, 1)},
            notes=found.evidence.describe() + _notes(table, given, unused),
            refit=partial(LinearLearner(recipe, found.blend, found.evidence).fit, table),
        )
        if found.held:
            # For each labelled row that was given, its first copy's place among those fitted.
            places = np.cumsum(sample.labels != UNLABELLED) - 1
            places = places[distinct.places[table.label_of[given] != UNLABELLED]]
            scores = found.held.scores(found.blend)
            held_out = probabilities(scores * factors(scores, found.blend.calibration))[places]
            gains = partial(_gains, found, recipe, places)
            training = replace(training, held_out=held_out, gains=gains)
        return Model(
            LinearBackend(found.linear, ngrams, context.encoder),
            list(table.labels),
            domains=names[: len(taught)],
            unlabelled_domains=names[len(taught) :],
            columns=table.columns,
            header=table.header,
            new_domains={by_slot[slot]: each for slot, each in sorted(found.expected.items())},
            training=training,
        )


class Solution(NamedTuple):
    linear: Linear
    blend: Blend
    evidence: Evidence
    labelled: Sample
    held: HeldOut | None  # its scores from the folds, if there were any
    unused: dict[int, str]  # for each slot whose unlabelled rows taught no weights, why
    expected: dict[int, Expectation]


def solve(
    sample: Sample,
    copies: np.ndarray,
    recipe: Recipe,
    blend: Blend | None = None,
    evidence: Evidence | None = None,
    progress: Progress | None = None,
) -> Solution:
    """The algorithm, from features to weights. Equal `copies` mark rows of one text."""
    has_label, held = sample.labels != UNLABELLED, None
    labelled = sample if has_label.all() else sample.take(np.flatnonzero(has_label))
    unlabelled, copies = sample.take(np.flatnonzero(~has_label)), copies[has_label]
    if not (blend and evidence):
        labelled = labelled.read()
    folds = assign_folds(labelled, copies, recipe)
    work = 2 * len(labelled) * (1 if blend else len(np.unique(folds)))

    def fitted(rows: int) -> None:
        if progress:
            progress(rows / work)

    if blend is None:
        held = cross_validate(labelled, folds, recipe, fitted)
        blend = learn_blend(held, recipe.metric, recipe.blending)
    evidence = evidence or gather_evidence(labelled, copies, unlabelled, blend, recipe)
    blended = fit_blended(labelled, blend, recipe, fitted)
    unused, expected = settle_new_domains(blended, labelled, unlabelled, evidence, recipe)
    linear = compact(blended, sample, recipe.weights, recipe.fitting.smallest_weight)
    return Solution(linear, blend, evidence, labelled, held, unused, expected)


def _gains(found: Solution, recipe: Recipe, places: np.ndarray) -> DomainGains:
    assert found.held
    trust = found.evidence.trust.get(found.evidence.chosen)
    unlabelled = trust.right if trust else np.full(len(found.labelled), UNSCORED)
    gains = measure_gains(found.labelled, found.held, found.blend, recipe, unlabelled)
    return DomainGains(*(right[places] for right in gains))


def _sample_of(labels: np.ndarray, texts: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Marks a part's worth of labelled rows, with every class and whole texts, and all others."""
    ranks = np.random.RandomState(recipe.seed).permutation(texts.max() + 1)[texts]
    last = np.sort(ranks[labels != UNLABELLED])[recipe.fitting.part_rows]
    order = np.lexsort((ranks, labels))
    in_class = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    needed = np.isin(texts, texts[order[in_class < recipe.fitting.part_class]])
    return (ranks < last) | needed | (labels == UNLABELLED)


def _widened(gains: Callable[[], DomainGains], inside: np.ndarray) -> DomainGains:
    every = np.full((len(DomainGains._fields), len(inside)), UNSCORED, np.int8)
    every[:, inside] = gains()
    return DomainGains(*every)


def _for_share(context: Context, share: float) -> Context:
    """For a step that takes this share of a fit."""
    progress = context.progress
    return replace(context, progress=(lambda done: progress(share * done)) if progress else None)


def _featurise(inputs: Any, recipe: Recipe, context: Context) -> tuple[Any, dict]:
    """What makes n-gram features, and the rows' blocks."""
    if not isinstance(inputs, list):
        scales = CountScales.fit(inputs, recipe)
        return scales, {NGRAMS: scales.weigh(inputs)}
    vocabulary = Vocabulary.fit(inputs, recipe, spread)
    if not any(map(normalise, inputs)) or not len(vocabulary):
        raise UserError("the texts hold no words")
    features: dict[str, Any] = {NGRAMS: Unread(vocabulary, np.array(inputs, object))}
    if len(inputs) < 2 * recipe.fitting.part_rows:
        features[NGRAMS] = features[NGRAMS].read()
    if context.encoder:
        features[ENCODED] = np.asarray(context.encoder.encode_cached(inputs))
    return vocabulary, features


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
