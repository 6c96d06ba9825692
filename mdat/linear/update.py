"""Adds domains, classes or rows to a trained model, without the rows that trained it.

Only the private weights of the new rows' domains change, so every other domain answers as before.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.special import log_softmax

from mdat.corpora.hashing import CHARACTERS
from mdat.errors import UserError
from mdat.linear.backend import LinearBackend, linear_backend
from mdat.linear.blended import Blended
from mdat.linear.correct import Earlier, correct
from mdat.linear.features import Vocabulary
from mdat.linear.fit import LinearLearner
from mdat.linear.packing import compact, unpack
from mdat.linear.sample import ENCODED, NGRAMS, Expert, Sample, matrix
from mdat.linear.scorer import NEVER
from mdat.linear.settings import DEFAULT, Recipe
from mdat.model.learner import Context
from mdat.model.model import Model
from mdat.names import UNLABELLED, Value, key_among
from mdat.table.table import Table

ALL = 2**62
Key = Callable[[Value], str]  # what the spellings of one name share


def update(
    model: Any,
    texts: Sequence[str],
    labels: Sequence[Value | None],
    domains: Sequence[Value] | None = None,
    weights: np.ndarray | None = None,
    recipe: Recipe = DEFAULT,
) -> Model:
    """A new model. The rows are as for `Table.of`; with no domains, the model must have one."""
    old, known = linear_backend(model, "learn more rows"), model.known_domains
    if domains is None and len(known) > 1:
        raise UserError(f"the model has {len(known)} domains, so each new row needs its domain")
    table = Table.of(texts, labels, known * len(texts) if domains is None else domains, weights)
    labelled = table.splits.train
    if not len(labelled):
        raise UserError("the new rows have no labels, and only labels can update a model")
    label_key, key = key_among(model.labels), key_among(known)
    classes = _extended(
        label_key, model.labels, [table.labels[n] for n in table.label_of[labelled]]
    )
    taught = _extended(key, model.domains, table.domain_names(labelled))
    spelled = {key(name): name for name in known}
    names = {k: spelled.get(k, name) for k, name in taught.items()}
    names |= {k: name for k, name in spelled.items() if k not in names}
    rows = table.seen[np.isin(table.domain_of[table.seen], table.domain_of[labelled])]
    texts = table.inputs(rows)

    # The new n-grams must be of the old model's shapes.
    used = old.ngrams.unknown_scales > 0
    shapes: Any = tuple((np.array(recipe.shapes) * used).tolist())
    recipe = replace(recipe, shapes=shapes, long_text=ALL if used[CHARACTERS] else -1)
    vocabulary = old.ngrams.joined(Vocabulary.fit(texts, recipe))
    features = {NGRAMS: matrix(vocabulary.entries(texts), len(vocabulary))}
    if old.encoder:
        features[ENCODED] = old.encoded(texts, cached=True)
    label_of, own = _places(label_key, table.labels, classes), table.label_of[rows]
    assert table.weights is not None
    sample = Sample(
        features,
        labels=np.where(own == UNLABELLED, UNLABELLED, label_of[own.clip(min=0)]),
        slots=_places(key, table.domains, names)[table.domain_of[rows]] + 1,
        weights=table.weights[rows],
        shape=(len(names) + 1, len(classes)),
    )
    places = np.searchsorted(vocabulary.hashes, old.ngrams.hashes)
    blended = unpack(
        old.linear, [0, *(_places(key, [*names.values()], spelled) + 1)], places, sample
    )

    earlier = Earlier(vocabulary.holders, vocabulary.texts / len(known))
    for slot, own in sample.by_slot():
        part = sample.take(own)
        with_labels = part.take(np.flatnonzero(part.labels != UNLABELLED))
        enough = len(with_labels) >= recipe.updating.fewest and np.ptp(with_labels.labels)
        if slot > len(model.domains) and enough:
            own_texts = [texts[row] for row in own]
            _start_domain(blended, slot, part, own_texts, replace(old, ngrams=vocabulary), recipe)
        else:
            blended.private[slot] = correct(blended, slot, with_labels, earlier, recipe.updating)
    linear, listed = compact(blended, sample, ALL), list(names.values())
    described = list(classes.values()), listed[: len(taught)], listed[len(taught) :]
    backend = LinearBackend(linear, vocabulary, old.encoder)
    return Model(backend, *described, model.columns, model.header)


def _extended(key: Key, old: Sequence[Any], new: Sequence[Any]) -> dict[str, Any]:
    """The names by what their spellings share."""
    names = {key(name): name for name in old}
    if len(names) < len(old):
        raise UserError("two of the model's labels differ only in case or spacing: train it again")
    for name in new:
        names.setdefault(key(name), name)
    return names


def _places(key: Key, names: Sequence[Value], among: dict[str, Any]) -> np.ndarray:
    """Each name's place among these, or -1."""
    places = {k: place for place, k in enumerate(among)}
    return np.array([places.get(key(name), -1) for name in names], np.int64)


class Mix(NamedTuple):
    """The weights of the old model's scores and of the domain's own, and a bias for new classes."""

    old: float
    own: float
    offset: float


def _start_domain(
    blended: Blended, slot: int, rows: Sample, texts: list[str], old: LinearBackend, recipe: Recipe
) -> None:
    """Fits a model to a new domain alone, and learns how much of it and of the old one to take."""
    labelled = rows.take(np.flatnonzero(rows.labels != UNLABELLED))
    earlier = blended.private[slot]
    is_new, classes = earlier.bias < NEVER / 2, np.unique(labelled.labels)
    unrelated = is_new[classes].all()  # it has none of the old classes, and so is given none
    if not unrelated:
        classes = np.union1d(classes, np.flatnonzero(~is_new))
    own, held_out = _fit_alone(rows, texts, classes, old, recipe)

    blended.private[slot] = earlier = earlier.with_bias(np.where(is_new, 0, earlier.bias))
    mix = Mix(old=0, own=1, offset=0)
    if not unrelated:
        old_scores = blended.of_slot(slot).scores(labelled)[:, classes]
        own_scores = np.log(held_out.clip(min=1e-30))
        terms = [old_scores, own_scores, np.broadcast_to(is_new[classes], own_scores.shape)]
        truth = np.searchsorted(classes, labelled.labels)
        mix = _learn_mix(np.dstack(terms), truth, labelled.weights, recipe.updating.pull)
    mixed = earlier * mix.old + own * mix.own
    bias = np.full(rows.classes, NEVER)
    bias[classes] = (mixed.bias + np.where(is_new, mix.offset, 0))[classes]
    blended.private[slot] = mixed.with_bias(bias)
    blended.sharing[slot] *= mix.old


def _fit_alone(
    rows: Sample, texts: list[str], classes: np.ndarray, old: LinearBackend, recipe: Recipe
) -> tuple[Expert, np.ndarray]:
    """A model of these rows alone, on `old`'s features; and its held-out probabilities."""
    labels = [None if label == UNLABELLED else label for label in rows.labels.tolist()]
    table = Table.of(texts, labels, None, rows.weights, classes.tolist())
    model = LinearLearner(recipe).fit(table, table.seen, Context(encoder=old.encoder))
    alone, held_out = linear_backend(model, "learn more rows"), model.training.held_out
    assert held_out is not None

    # Its features have other places, and other scales, which go into its weights.
    hashes = old.ngrams.hashes
    places = np.searchsorted(hashes, alone.ngrams.hashes).clip(max=len(hashes) - 1)
    there = hashes[places] == alone.ngrams.hashes
    own_totals = matrix(alone.ngrams.entries(texts), len(alone.ngrams)).sum(0)
    factors = np.zeros(len(hashes), np.float32)
    factors[places[there]] = own_totals[there] / rows.ngrams.sum(0)[places[there]]
    narrow = replace(rows, shape=(1, len(classes)))
    own = unpack(alone.linear, [1], np.where(there, places, 0), narrow).of_slot(0)
    own = own.with_block(NGRAMS, sparse.csr_array(own.ngrams * factors))
    to_all_classes = sparse.eye_array(rows.classes, dtype=np.float32, format="csr")[:, classes]
    return own.mixed(to_all_classes), held_out


def _learn_mix(terms: np.ndarray, labels: np.ndarray, weights: np.ndarray, pull: float) -> Mix:
    """The mix of (rows, classes, terms) with the least log loss."""
    start, stiffness = Mix(old=0.5, own=0.5, offset=0), Mix(old=1, own=1, offset=0.01)

    def loss(values: np.ndarray) -> float:
        right = log_softmax(terms @ values, 1)[np.arange(len(labels)), labels]
        return pull * np.sum((values - start) ** 2 * stiffness) - weights @ right

    bounds = [(0, None), (0, None), (None, None)]
    return Mix(*optimize.minimize(loss, start, bounds=bounds).x.tolist())
