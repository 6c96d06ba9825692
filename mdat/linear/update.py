"""Adds domains, classes or rows to a trained model, without the rows that trained it.

Only the private weights of the new rows' domains change, so every other domain answers as before.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mdat.errors import UserError, some_of
from mdat.linear.backend import linear_backend
from mdat.linear.calibration import NEVER
from mdat.linear.correct import Earlier, add_class, add_domain, correct
from mdat.linear.expectation import Expectation
from mdat.linear.features import Vocabulary
from mdat.linear.hashing import CHARACTERS
from mdat.linear.measure import Comparison, compare, held_out, with_measured
from mdat.linear.memory import Memory
from mdat.linear.names import name_texts
from mdat.linear.packing import compact, unpack
from mdat.linear.sample import ENCODED, NGRAMS, Sample, indicator, matrix
from mdat.linear.settings import DEFAULT, Recipe
from mdat.model.decision import Decision
from mdat.model.model import Model, Training
from mdat.table.copies import merge_copies, row_hashes
from mdat.table.names import UNLABELLED, Value, key_among
from mdat.table.table import Table

ALL = 2**62
FEWEST, A_CLASS = 20, 3  # labelled rows that give a new domain experts of its own
FOUND = 2 / 3  # of a new class's rows: at least that share of what training again could find


class Update(NamedTuple):
    model: Model
    table: Table  # with its labels numbered as the model's
    rows: np.ndarray  # that it has learned
    comparison: Comparison | None  # None with too few rows


class ClassNotFound(UserError):
    """Its caller can name the way to train again."""


def usual_domain(model: Model) -> str | None:
    """For rows that name none: the model's only domain, or the only one that waits for labels."""
    names = model.unlabelled_domains or model.domains
    return names[0] if len(names) == 1 else None


def fresh_rows(model: Model, table: Table) -> np.ndarray:
    """The labelled rows that no earlier update has added."""
    rows, added = table.labelled(table.seen), linear_backend(model, "learn more rows").memory.added
    return rows[~np.isin(row_hashes(table, rows)[:, 1], added[:, 1])]


def update(
    model: Model,
    table: Table,
    recipe: Recipe = DEFAULT,
    new_classes: Mapping[Any, str] | None = None,
    folds: int = 0,
) -> Update:
    """`new_classes` allows labels that the model lacks, each with a description or with ""."""
    if not len(table.labelled(table.seen)):
        raise UserError("the new rows have no labels, and only labels can update a model")
    if not len(rows := fresh_rows(model, table)):
        raise UserError("an earlier update has added all of these rows to the model")
    updater = Updater(model, _aligned(model, table, new_classes or {}), rows, recipe)
    table, rows = updater.table, updater.rows
    updater.check_new_classes()
    new = updater.remembering(updater.fit(np.ones(len(rows), bool)))
    comparison = compare(model, new, updater.fit, table, rows, folds)

    # The old figures of the domains that changed no longer hold; only fair rows give new ones.
    changed = {new.known_domains[slot - 1]: Expectation() for slot in set(updater.sample.slots)}
    new = replace(new, new_domains=new.new_domains | changed)
    if comparison and comparison.split != "cross-validated":
        new = with_measured(new, table, comparison.rows, new.decision.decide(comparison.after))
    figures = {name: each for name, each in new.new_domains.items() if each != Expectation()}
    return Update(replace(new, new_domains=figures), table, rows, comparison)


class Updater:
    """Has the rows' features, so that the folds of a cross-validation can share them."""

    def __init__(self, model: Model, table: Table, rows: np.ndarray, recipe: Recipe) -> None:
        distinct, known = merge_copies(table, rows), model.known_domains
        self.model, self.table, self.rows, self.recipe = model, table, distinct.rows, recipe
        self.old = old = linear_backend(model, "learn more rows")
        self.decision, added = model.decision, (0, len(table.labels) - len(model.labels))
        if model.decision.thresholds is not None:
            self.decision = Decision(np.pad(model.decision.thresholds, added, constant_values=0.5))
        names = _extended(known, table.domain_names(self.rows))
        given = _places(table.domain_names(self.rows), names)
        taught = [*dict.fromkeys([*range(len(model.domains)), *given.tolist()])]  # they come first
        order = [*dict.fromkeys([*taught, *range(len(names))])]
        self.domains = [names[n] for n in taught], [names[n] for n in order[len(taught) :]]
        self.before = [0, *(n + 1 if n < len(known) else model.never_seen_slot for n in order)]

        targets, slots = model.decision.targets(table, self.rows), np.argsort(order)[given] + 1
        first = [n for n in set(slots) if n > len(model.domains) and not model.decision.several]
        self.anew = [n for n in first if _suffice(targets[slots == n])]  # for their own experts

        # A new class's name is one more row, in each of the other domains that have the class.
        truth = indicator(targets, len(table.labels))[:, : len(table.labels)]
        novel = np.arange(len(table.labels)) >= len(model.labels)
        if bare := [table.labels[n] for n in np.flatnonzero(novel & ~truth.any(0))]:
            raise UserError(f"a new class needs a few rows, and these have none: {some_of(bare)}")
        self.novel = truth & novel & ~np.isin(slots, self.anew)[:, None]
        at, labels = np.nonzero(self.novel)
        homes, labels = np.unique([slots[at], labels], axis=1)
        named = name_texts(table.labels, table.descriptions)
        self.texts = table.inputs(self.rows) + [named[n] for n in labels]
        truth = np.vstack([truth, indicator(labels, len(table.labels))])

        used = old.ngrams.unknown_scales > 0  # new n-grams have the shapes of the old
        shapes: Any = tuple((np.array(recipe.shapes) * used).tolist())
        recipe = replace(recipe, shapes=shapes, long_text=ALL if used[CHARACTERS] else -1)
        self.vocabulary = old.ngrams.joined(Vocabulary.fit(self.texts, recipe))
        features = {NGRAMS: matrix(self.vocabulary.entries(self.texts), len(self.vocabulary))}
        features |= {ENCODED: old.encoded(self.texts, cached=True)} if old.encoder else {}
        columns = np.append(slots, homes), np.append(distinct.weights, np.ones(len(homes)))
        targets = truth if model.decision.several else truth.argmax(1)
        self.sample = Sample(features, targets, *columns, (len(names) + 1, len(table.labels)))

    def fit(self, learned: np.ndarray) -> Model:
        """From the rows that are marked."""
        model, old, vocabulary = self.model, self.old, self.vocabulary
        sample = self.sample.take(np.delete(np.arange(len(self.sample)), np.flatnonzero(~learned)))
        slots = self.before + [model.never_seen_slot] * bool(model.never_seen_slot)
        moved = np.searchsorted(vocabulary.hashes, old.ngrams.hashes)
        blended = unpack(old.linear, slots, moved, sample)
        centre = old.memory.centre if len(old.memory.centre) else 0.0
        earlier = Earlier(vocabulary.holders, vocabulary.texts / len(model.known_domains), centre)
        for slot, numbers in sample.by_slot():
            if slot in self.anew and np.ptp(sample.labels[numbers]):
                add_domain(blended, slot, sample.take(numbers), self.recipe)
                continue
            truth = indicator(sample.labels[numbers], sample.classes)
            added = np.flatnonzero(truth.any(0) & (blended.of_slot(slot).bias < NEVER / 2))
            for label in added.tolist():
                add_class(blended, slot, label, sample.take(numbers[truth[:, label]]), earlier)
            correct(blended, slot, sample.take(numbers), earlier)

        linear = compact(blended, sample, replace(self.recipe, weights=ALL))
        backend, (domains, others) = replace(old, linear=linear, ngrams=vocabulary), self.domains
        named: dict = {
            "labels": self.table.labels,
            "domains": domains,
            "unlabelled_domains": others,
        }
        return replace(model, backend=backend, decision=self.decision, training=Training(), **named)

    def check_new_classes(self) -> None:
        """A class that meets none of the rows that taught its rivals may lose to them all."""
        if not (new := self.novel).any():
            return
        places, shares = held_out(self.fit, self.table, self.rows, new.any(1))
        guesses, labels = indicator(self.decision.decide(shares), len(new.T)), self.table.labels
        tried, found = new[places].sum(0), (new[places] & guesses).sum(0)
        if len(missed := np.flatnonzero(found < FOUND * tried)):
            counts = some_of([f"{found[n]} of {tried[n]} rows of {labels[n]!r}" for n in missed])
            raise ClassNotFound(
                f"left out in turn, only {counts} were found, where a new class needs two in "
                "three. Give it more rows, or train again on all the rows"
            )

    def remembering(self, new: Model) -> Model:
        rows, known = np.arange(len(self.rows)), len(self.model.known_domains)
        memory = Memory.of(self.vocabulary, self.texts, self.sample.take(rows), rows, None)
        slots = [slot if slot <= known else 0 for slot in self.before]
        memory = self.old.memory.joined(memory, slots, row_hashes(self.table, self.rows))
        return replace(new, backend=replace(linear_backend(new, "learn"), memory=memory))


def _suffice(labels: np.ndarray) -> bool:
    return len(labels) >= FEWEST and 1 < len(set(labels)) <= len(labels) / A_CLASS


def _aligned(model: Model, table: Table, new_classes: Mapping[Any, str]) -> Table:
    """The table, with its labels numbered as the new model's will be."""
    if (table.label_sets is not None) != model.decision.several:
        kind = "lists of labels" if model.decision.several else "one label a row"
        raise UserError(f"the model has {kind}, and so must the new rows")
    labels, allowed = _extended(model.labels, table.labels), _extended(model.labels, [*new_classes])
    if strange := _extended(allowed, labels)[len(allowed) :]:
        raise UserError(
            f"the model has no class {some_of([*map(repr, strange)])}: mend the labels, or allow "
            f"each with --new-class NAME (in Python, new_classes). It has {some_of(model.labels)}"
        )
    every = _extended(labels, table.test_labels)
    numbers, named = _places(table.all_labels, every), _places([*new_classes], allowed)
    texts = {allowed[n]: text for n, text in zip(named, new_classes.values(), strict=True)}
    table = replace(table, labels=labels, test_labels=every[len(labels) :], descriptions=texts)
    if table.label_sets is not None:
        return replace(table, label_sets=table.label_sets @ indicator(numbers, len(every)))
    label_of = np.where(table.label_of == UNLABELLED, UNLABELLED, numbers[table.label_of.clip(0)])
    return replace(table, label_of=label_of)


def _extended(old: Sequence[Any], new: Sequence[Any]) -> list[Any]:
    """The old names, and then the new ones that are no other spelling of them."""
    key = key_among(old)
    names = {key(name): name for name in old}
    if len(names) < len(old):
        raise UserError("two of the model's labels differ only in case or spacing: train it again")
    for name in new:
        names.setdefault(key(name), name)
    return [*names.values()]


def _places(names: Sequence[Value], among: Sequence[Value]) -> np.ndarray:
    key = key_among(among)
    numbers = {key(name): number for number, name in enumerate(among)}
    return np.array([numbers[key(name)] for name in names], np.int64)
