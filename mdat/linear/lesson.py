"""All that a fit learns from, as one sample: a table's distinct rows, then the classes' names."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mdat.errors import UserError, some_of
from mdat.linear.features import CountScales, Vocabulary
from mdat.linear.jobs import spread
from mdat.linear.names import name_texts, names_agree
from mdat.linear.sample import ENCODED, NGRAMS, Blocks, Sample, Unread, indicator
from mdat.linear.settings import Recipe
from mdat.table.copies import Distinct
from mdat.table.names import UNLABELLED, normalise
from mdat.table.table import Table

NAMES_UP_TO = 25  # rows of the median class; beyond that, names add nothing
GUESSES_UP_TO = 5  # and beyond this, neither do guesses from the names
JUDGES = 2000  # labelled rows that judge the names, at most
POOL = 5000  # unlabelled rows that sharpen the classes, at most
SPARE = 10  # with several labels a row, the fewest rows that are cross-validated


@dataclass(frozen=True)
class Lesson:
    ngrams: Any  # what made the n-grams' features
    sample: Sample
    labelled: np.ndarray  # numbers in `sample`
    unlabelled: np.ndarray
    names: np.ndarray
    pool: np.ndarray  # the unlabelled rows that are to sharpen the classes
    domains: list[int]  # each slot's number in the table, from slot 1; labelled ones first
    rowless: np.ndarray  # by class: whether it has a name, and no row
    spares_rows: bool  # whether the classes have rows to spare for cross-validation
    notes: list[str]

    def take(self, *parts: np.ndarray) -> Sample:
        rows = np.concatenate(parts)
        whole = np.array_equal(rows, np.arange(len(self.sample)))  # which needs no copy
        return self.sample if whole else self.sample.take(rows)


def read_lesson(table: Table, distinct: Distinct, recipe: Recipe, encoder: Any) -> Lesson:
    """Names are used where rows are few, unless the rows belie them; and for a class with none."""
    rows, classes, several = distinct.rows, len(table.labels), table.label_sets is not None
    has_label = table.label_of[rows] != UNLABELLED
    labelled, unlabelled = np.flatnonzero(has_label), np.flatnonzero(~has_label)
    met = [*table.domain_of[rows[labelled]].tolist(), *table.domain_of[rows].tolist()]
    domains = [*dict.fromkeys(met or [0])]
    slot_of = np.zeros(len(table.all_domains), np.int64)
    slot_of[domains] = np.arange(1, len(domains) + 1)

    def read(named: np.ndarray) -> tuple[Any, Sample]:
        # A class with a description has two rows: its name alone, and with that.
        pairs = sorted({(n, said[n]) for said in (texts, bare) for n in named if said[n]})
        named, names = np.array([n for n, _ in pairs], np.int64), [text for _, text in pairs]
        ngrams, features = _featurise(table.inputs(rows), names, recipe, encoder)
        labels = _targets(table, rows), indicator(named, classes) if several else named
        slots = np.append(slot_of[table.domain_of[rows]], named * 0)
        weights = np.append(distinct.weights, np.ones(len(named)))
        shape = len(domains) + 1, classes
        return ngrams, Sample(features, np.concatenate(labels), slots, weights, shape)

    texts, bare = (name_texts(table.labels, each) for each in (table.descriptions, {}))
    usable = np.array([*map(bool, texts)], bool) & recipe.names & (table.counts is None)
    sizes = _sizes(table, rows)
    if np.count_nonzero(usable | (sizes > 0)) < 2 - several:
        raise UserError("training needs at least two classes, with labelled rows or names in words")
    rowless = usable & (_sizes(table, table.own_rows if len(labelled) else rows) == 0)
    named = np.flatnonzero(usable if np.median(sizes) <= NAMES_UP_TO else rowless)
    (ngrams, sample), notes = read(named), []
    if len(named) > rowless.sum():
        judges = sample.take(labelled[:: len(labelled) // JUDGES + 1]).read()
        if names_agree(judges, sample.take(np.arange(len(rows), len(sample))).read()):
            notes.append("Rows are few, so each class's name counts as one more of its rows.")
        else:
            ngrams, sample = read(named := np.flatnonzero(rowless))
    if len(labelled) and rowless.any():
        alone = some_of([repr(table.labels[number]) for number in np.flatnonzero(rowless)])
        notes.append(f"Known by name alone, and so found less often: {alone}.")

    spare = len(labelled) >= SPARE if several else sizes[sizes > 1].sum() > len(labelled) / 2
    pool = np.random.RandomState(recipe.seed).permutation(unlabelled)[:POOL]
    tiny = np.median(sizes) <= GUESSES_UP_TO and (len(named) or not spare)
    if tiny and recipe.self_training and len(pool) >= 2 * classes and not several:
        notes.append(f"{len(pool)} unlabelled rows sharpen the classes.")
    else:
        pool = pool[:0]
    places = labelled, unlabelled, np.arange(len(rows), len(sample)), pool
    return Lesson(ngrams, sample, *places, domains, rowless, bool(spare), notes)


def _targets(table: Table, rows: np.ndarray) -> np.ndarray:
    if table.label_sets is None:
        return table.label_of[rows]
    return table.label_sets[rows, : len(table.labels)]


def _sizes(table: Table, rows: np.ndarray) -> np.ndarray:
    """How many of these rows each class has."""
    targets = _targets(table, table.labelled(rows))
    if targets.ndim == 2:
        return targets.sum(0)
    return np.bincount(targets, minlength=len(table.labels))


def _featurise(inputs: Any, names: list[str], recipe: Recipe, encoder: Any) -> tuple[Any, Blocks]:
    """What makes n-gram features, and the blocks of the inputs and the names."""
    if not isinstance(inputs, list):
        scales = CountScales.fit(inputs, recipe)
        return scales, {NGRAMS: scales.weigh(inputs)}
    texts = [*inputs, *names]
    # A piece of a word is kept only if two texts hold it, so the names are counted twice.
    vocabulary = Vocabulary.fit([*texts, *names], recipe, spread)
    if not any(map(normalise, inputs or texts)) or not len(vocabulary):
        raise UserError("the texts hold no words")
    unread = Unread(vocabulary, np.array(texts, object))
    features: Blocks = {NGRAMS: unread.read() if len(texts) < 2 * recipe.part_rows else unread}
    if encoder:
        features[ENCODED] = np.asarray(encoder.encode_cached(texts))
    return vocabulary, features
