"""Fits the default model to a table. It prints nothing, writes no file and needs no torch.

table = Table.of(texts, labels, domains)
model = LinearLearner().fit(table, table.seen)
"""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from mdat.errors import some_of
from mdat.linear import names
from mdat.linear.backend import LinearBackend
from mdat.linear.blend import Blend, HeldOut, learn_blend
from mdat.linear.blended import fit_blended
from mdat.linear.calibration import factors
from mdat.linear.expectation import NEVER_SEEN
from mdat.linear.experts import PROTOTYPES
from mdat.linear.folds import assign_folds, cross_validate
from mdat.linear.gains import UNSCORED, measure_gains
from mdat.linear.lesson import read_lesson
from mdat.linear.memory import Memory
from mdat.linear.new_domains import Evidence, gather_evidence, settle_new_domains
from mdat.linear.packing import compact
from mdat.linear.sample import ENCODED, PART_CLASS, Sample, grouped
from mdat.linear.settings import DEFAULT, Recipe
from mdat.model.decision import Decision
from mdat.model.learner import ALONE, Context
from mdat.model.model import DomainGains, Model, Training
from mdat.table.copies import Distinct, merge_copies
from mdat.table.names import UNLABELLED
from mdat.table.table import Table

SOLVER = "liblinear, dual coordinate descent"


@dataclass(frozen=True)
class LinearLearner:
    recipe: Recipe = DEFAULT
    # From a fit to much the same rows. They save the folds and the trials: most of the time.
    blend: Blend | None = None
    evidence: Evidence | None = None
    confidence: dict[int, float] = field(default_factory=dict)  # on held-out rows, by domain
    # Of a tuned encoder: the rows whose labels it saw, and how to tune one without some rows.
    tuned_on: Any = ()
    without: Callable[[np.ndarray], Any] | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self.recipe).items() if name != "seed"}

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        recipe = self.recipe if context.seed is None else replace(self.recipe, seed=context.seed)
        learner, distinct = replace(self, recipe=recipe), merge_copies(table, rows)
        labels = table.label_of[distinct.rows]
        if self.blend or (labels != UNLABELLED).sum() < 2 * recipe.part_rows:
            return learner._fit(table, rows, distinct, context)

        # A sample gives the blend, and a model that has seen none of the other rows.
        few = _sample_of(labels, distinct.texts, recipe)[distinct.places]
        share = min(3 * few.mean(), 0.6)  # of the time, roughly
        sampled = rows[few], merge_copies(table, rows[few]), _for_share(context, share)
        pilot = learner._fit(table, *sampled)
        found, inside = pilot.training, few[table.label_of[rows] != UNLABELLED]
        assert found.refit
        held_out = np.empty((len(inside), len(table.labels)), np.float32)
        held_out[inside] = found.held_out
        held_out[~inside] = pilot.answer(table, table.labelled(rows)[~inside])
        model = found.refit(rows, _for_share(context, 1 - share))
        gains = partial(_widened, found.gains, inside) if found.gains else None
        return replace(model, training=replace(model.training, held_out=held_out, gains=gains))

    def _fit(self, table: Table, given: np.ndarray, distinct: Distinct, context: Context) -> Model:
        """The algorithm, from a table's rows to weights."""
        started, blend, evidence, held = time.perf_counter(), self.blend, self.evidence, None
        lesson = read_lesson(table, distinct, self.recipe, context.encoder)
        labelled, unlabelled = lesson.take(lesson.labelled), lesson.take(lesson.unlabelled)
        labelled = labelled if blend else labelled.read()
        named = lesson.take(lesson.labelled, lesson.names) if len(lesson.names) else labelled
        few = len(lesson.names) > 0 or not lesson.spares_rows
        recipe = replace(self.recipe, prototypes=PROTOTYPES in blend.experts if blend else few)
        copies, domains = distinct.texts[lesson.labelled], np.array(lesson.domains)
        folds = assign_folds(labelled, copies, recipe) if lesson.spares_rows else None
        work = 2 * max(len(labelled), 1) * (1 if blend or folds is None else len(np.unique(folds)))

        def fitted(rows: int) -> None:
            if context.progress:
                context.progress(rows / work)

        def blind_to(slots: np.ndarray) -> Sample:
            assert self.without
            encoder = self.without(given[np.isin(table.domain_of[given], domains[slots - 1])])
            vectors = encoder.encode(table.inputs(distinct.rows[lesson.labelled]))
            return replace(labelled, features=labelled.features | {ENCODED: vectors})

        guessing = len(labelled) > 0 and not (len(lesson.pool) or labelled.several)
        if not blend and folds is not None:
            held = cross_validate(labelled, named, folds, recipe, fitted)
            tuned = np.isin(copies, distinct.texts[distinct.places[np.isin(given, self.tuned_on)]])
            fair = held.take(np.flatnonzero(~tuned)) if tuned.any() else held
            blend = names.lifted(learn_blend(fair, recipe.metric), fair, lesson.rowless)
            if guessing and not evidence:
                blind = blind_to if self.without else None
                evidence = gather_evidence(labelled, copies, unlabelled, blend, recipe, blind)
        blend = blend or names.usual_blend(named, lesson.rowless, len(lesson.pool) > 0, recipe)
        if len(lesson.pool):
            every = lesson.take(lesson.labelled, lesson.names, lesson.pool)
            named = names.sharpened(every.read(), len(named))
        blended = fit_blended(labelled, named, blend, recipe, fitted)
        evidence = evidence or Evidence()
        settling = recipe if guessing else replace(recipe, self_training=0)
        unused, expected = settle_new_domains(blended, labelled, unlabelled, evidence, settling)
        linear = compact(blended, lesson.sample, recipe)

        decision = Decision(None if blend.thresholds is None else np.array(blend.thresholds, "f"))
        again, held_out, gains = self, None, None
        if held:
            scores = held.scores(blend)
            held_out = decision.probabilities(scores * factors(scores, blend.calibration))
            sure = decision.confidence(held_out[~tuned])
            by_domain = {domains[slot - 1]: sure[own].mean() for slot, own in grouped(fair.slots)}
            again = replace(self, blend=blend, evidence=evidence, confidence=by_domain)
            # For each labelled row that was given, its first copy's place among those fitted.
            places = distinct.places[table.label_of[given] != UNLABELLED]
            held_out = held_out[places := np.searchsorted(lesson.labelled, places)]
            if not labelled.several:
                gains = partial(_gains, labelled, held, blend, evidence, recipe, places)
        memory, texts = Memory(), table.inputs(distinct.rows)
        if isinstance(texts, list):
            sure = np.array([again.confidence.get(number, np.nan) for number in (-1, *domains)])
            rows = replace(lesson.sample, slots=lesson.sample.slots[: len(texts)])  # but no names
            memory = Memory.of(lesson.ngrams, texts, rows, lesson.labelled, sure)

        known, taught = [table.domains[number] for number in domains], labelled.slots.max(initial=0)
        by_slot = dict(enumerate([*known, NEVER_SEEN], 1))
        reasons = {by_slot[slot]: reason for slot, reason in unused.items()}
        record: dict = {"solver": SOLVER, "blend": asdict(blend), "no_self_training": reasons}
        record |= {"adaptation": evidence.record(), "name_rows": len(lesson.names)}
        record["seconds"] = round(time.perf_counter() - started, 1)
        notes = lesson.notes + evidence.describe() + _notes(table, given, reasons) * guessing
        return Model(
            LinearBackend(linear, lesson.ngrams, context.encoder, memory),
            list(table.labels),
            domains=known[:taught],
            unlabelled_domains=known[taught:],
            columns=table.columns,
            header=table.header,
            new_domains={by_slot[slot]: each for slot, each in sorted(expected.items())},
            training=Training(record, notes, held_out, partial(again.fit, table), gains),
            decision=decision,
        )


def _gains(
    labelled: Sample,
    held: HeldOut,
    blend: Blend,
    evidence: Evidence,
    recipe: Recipe,
    places: np.ndarray,
) -> DomainGains:
    trust = evidence.trust.get(evidence.chosen)
    unlabelled = trust.right if trust else np.full(len(labelled), UNSCORED)
    gains = measure_gains(labelled, held, blend, recipe, unlabelled)
    return DomainGains(*(right[places] for right in gains))


def _sample_of(labels: np.ndarray, texts: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Marks a part's worth of labelled rows, with every class and whole texts, and all others."""
    ranks = np.random.RandomState(recipe.seed).permutation(texts.max() + 1)[texts]
    last = np.sort(ranks[labels != UNLABELLED])[recipe.part_rows]
    order = np.lexsort((ranks, labels))
    in_class = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    needed = np.isin(texts, texts[order[in_class < PART_CLASS]])
    return (ranks < last) | needed | (labels == UNLABELLED)


def _widened(gains: Callable[[], DomainGains], inside: np.ndarray) -> DomainGains:
    every = np.full((len(DomainGains._fields), len(inside)), UNSCORED, np.int8)
    every[:, inside] = gains()
    return DomainGains(*every)


def _for_share(context: Context, share: float) -> Context:
    """For a step that takes this share of a fit."""
    progress = context.progress
    return replace(context, progress=(lambda done: progress(share * done)) if progress else None)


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
