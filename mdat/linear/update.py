"""Adds domains, classes or rows to a trained model, without the rows that trained it.

Only the private weights of the new rows' domains change, so every other domain answers as before.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mdat.errors import UserError
from mdat.linear.added_domain import add_domain
from mdat.linear.backend import LinearBackend, linear_backend
from mdat.linear.correct import Earlier, correct
from mdat.linear.features import Vocabulary
from mdat.linear.hashing import CHARACTERS
from mdat.linear.packing import compact, unpack
from mdat.linear.sample import ENCODED, NGRAMS, Sample, matrix
from mdat.linear.settings import DEFAULT, Recipe
from mdat.model.learner import ALONE, Context
from mdat.model.model import Model
from mdat.table.copies import merge_copies, row_hashes
from mdat.table.names import UNLABELLED, Value, key_among
from mdat.table.table import Table

ALL = 2**62


@dataclass(frozen=True)
class Updater:
    """A learner that starts from a model. The new model's labels begin with that one's."""

    model: Model
    recipe: Recipe = DEFAULT
    needs_dev = False
    prompted = False

    def __post_init__(self) -> None:
        linear_backend(self.model, "learn more rows")

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self.recipe)

    @property
    def old(self) -> LinearBackend:
        return linear_backend(self.model, "learn more rows")

    def aligned(self, table: Table) -> Table:
        """The table, with its labels numbered as the new model's will be."""
        labels = extended(self.model.labels, table.labels)
        every = extended(labels, table.test_labels)
        numbers = np.append(places(table.all_labels, every), UNLABELLED)
        label_of = numbers[np.where(table.label_of == UNLABELLED, -1, table.label_of)]
        return replace(table, label_of=label_of, labels=labels, test_labels=every[len(labels) :])

    def fresh(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """The labelled rows that no earlier update has added."""
        rows = table.labelled(rows)
        return rows[~np.isin(row_hashes(table, rows)[:, 1], self.old.added[:, 1])]

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        model, old, table = self.model, self.old, self.aligned(table)
        if not len(table.labelled(rows)):
            raise UserError("the new rows have no labels, and only labels can update a model")
        if not len(rows := self.fresh(table, rows)):
            raise UserError("an earlier update has added all of these rows to the model")
        distinct = merge_copies(table, rows)
        rows, known = distinct.rows, model.known_domains
        names = extended(known, table.domain_names(rows))
        given = places(table.domain_names(rows), names)
        # The domains that have labels come first.
        taught = [*dict.fromkeys([*range(len(model.domains)), *given.tolist()])]
        order = [*dict.fromkeys([*taught, *range(len(names))])]
        vocabulary, features = self._features(table.inputs(rows))
        slots, shape = np.argsort(order)[given] + 1, (len(names) + 1, len(table.labels))
        sample = Sample(features, table.label_of[rows], slots, distinct.weights, shape)

        before = [0, *(n + 1 if n < len(known) else model.never_seen_slot for n in order)]
        if model.never_seen_slot:
            before.append(model.never_seen_slot)
        moved = np.searchsorted(vocabulary.hashes, old.ngrams.hashes)
        blended = unpack(old.linear, before, moved, sample)
        earlier, settings = (
            Earlier(vocabulary.holders, vocabulary.texts / len(known)),
            self.recipe.updating,
        )
        for slot, numbers in sample.by_slot():
            own = sample.take(numbers)
            if slot > len(model.domains) and len(own) >= settings.fewest and np.ptp(own.labels):
                add_domain(blended, slot, own, self.recipe)
            else:
                blended.private[slot] = correct(blended, slot, own, earlier, settings)

        added = np.concatenate([old.added, row_hashes(table, rows)])
        backend = LinearBackend(compact(blended, sample, ALL), vocabulary, old.encoder, added)
        domains, others = [names[n] for n in taught], [names[n] for n in order[len(taught) :]]
        expected = {name: each for name, each in model.new_domains.items() if name not in domains}
        return Model(backend, table.labels, domains, others, model.columns, model.header, expected)

    def _features(self, texts: list[str]) -> tuple[Any, dict[str, Any]]:
        """The old vocabulary with the texts' n-grams of the same shapes, and the texts' blocks."""
        old, used = self.old, self.old.ngrams.unknown_scales > 0
        shapes: Any = tuple((np.array(self.recipe.shapes) * used).tolist())
        recipe = replace(self.recipe, shapes=shapes, long_text=ALL if used[CHARACTERS] else -1)
        vocabulary = old.ngrams.joined(Vocabulary.fit(texts, recipe))
        features = {NGRAMS: matrix(vocabulary.entries(texts), len(vocabulary))}
        if old.encoder:
            features[ENCODED] = old.encoded(texts, cached=True)
        return vocabulary, features


def update(
    model: Any,
    texts: Sequence[str],
    labels: Sequence[Value | None],
    domains: Sequence[Value] | None = None,
    weights: np.ndarray | None = None,
    recipe: Recipe = DEFAULT,
) -> Model:
    """A new model. The rows are as for `Table.of`; with no domains, the model must have one."""
    updater, known = Updater(model, recipe), model.known_domains
    if domains is None and len(known) > 1:
        raise UserError(f"the model has {len(known)} domains, so each new row needs its domain")
    table = Table.of(texts, labels, known * len(texts) if domains is None else domains, weights)
    return updater.fit(table, table.seen)


def extended(old: Sequence[Any], new: Sequence[Any]) -> list[Any]:
    """The old names, and then the new ones that are no other spelling of them."""
    key = key_among(old)
    names = {key(name): name for name in old}
    if len(names) < len(old):
        raise UserError("two of the model's labels differ only in case or spacing: train it again")
    for name in new:
        names.setdefault(key(name), name)
    return [*names.values()]


def places(names: Sequence[Value], among: Sequence[Value]) -> np.ndarray:
    key = key_among(among)
    numbers = {key(name): number for number, name in enumerate(among)}
    return np.array([numbers[key(name)] for name in names], np.int64)
