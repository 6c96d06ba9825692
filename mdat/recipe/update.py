"""Adds domains, classes or rows to a trained model, without the rows that trained it.

Only the private weights of the new rows' domains change, so every other domain answers as before.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.special import log_softmax

from mdat.errors import UserError
from mdat.names import UNLABELLED, Value, canonical
from mdat.recipe.blended import Blended, compact
from mdat.recipe.correct import Earlier, correct
from mdat.recipe.experts import Expert, Sample
from mdat.recipe.explain import require_linear
from mdat.recipe.features import Vocabulary
from mdat.recipe.fit import fit, matrix
from mdat.recipe.hashing import CHARACTERS, SHAPE_SHIFT
from mdat.recipe.linear import NEVER, Linear
from mdat.recipe.saved_model import Model
from mdat.recipe.settings import DEFAULT, Recipe

FEWEST = 20  # labelled rows that give a new domain a model of its own
START, PULL = (0.5, 0.5, 0), 2  # of the mix of two models; it matters only with few rows


def update(
    model: Any,
    texts: Sequence[str],
    labels: Sequence[Value | None],
    domains: Sequence[Value] | None = None,
    weights: np.ndarray | None = None,
    recipe: Recipe = DEFAULT,
) -> Model:
    """A new model. The arguments are those of `fit`; with no domains, the model must have one."""
    old = require_linear(model, "learn more rows")
    known = old.domains + old.unlabelled_domains
    if domains is None and len(known) > 1:
        raise UserError(f"the model has {len(known)} domains, so each new row needs its domain")
    weights = np.ones(len(texts)) if weights is None else np.asarray(weights, float)
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("weights must be finite, and not negative")
    domains = known * len(texts) if domains is None else domains
    table = zip(texts, labels, domains, weights, strict=True)
    rows = [row for row in table if row[3]]
    classes = _extended(old.labels, [row[1] for row in rows if row[1] is not None])
    taught = _extended(old.domains, [str(row[2]) for row in rows if row[1] is not None])
    if all(row[1] is None for row in rows):
        raise UserError("the new rows have no labels, and only labels can update a model")
    spelled = {canonical(name): name for name in known}
    names = {key: spelled.get(key, name) for key, name in taught.items()}
    names |= {key: name for key, name in spelled.items() if key not in names}
    slot_of, number_of = ({key: n for n, key in enumerate(keys)} for keys in (names, classes))
    texts, labels, domains, kept = zip(*(r for r in rows if canonical(r[2]) in taught), strict=True)

    # The new n-grams must be of the old model's shapes.
    used = old.ngrams.unknown_scales > 0
    shapes: Any = tuple((np.array(recipe.shapes) * used).tolist())
    recipe = replace(recipe, shapes=shapes, long_text=2**62 if used[CHARACTERS] else -1)
    vocabulary = _joined(old.ngrams, Vocabulary.fit(texts, recipe))
    nothing = np.zeros((len(texts), 0), np.float32)
    sample = Sample(
        ngrams=matrix(vocabulary.entries(texts), len(vocabulary)),
        encoded=old.encoder.encode_cached(texts).numpy() if old.encoder else nothing,
        labels=np.array([UNLABELLED if y is None else number_of[canonical(y)] for y in labels]),
        slots=np.array([slot_of[canonical(domain)] + 1 for domain in domains]),
        weights=np.array(kept),
        shape=(len(names) + 1, len(classes)),
    )
    before = {key: slot for slot, key in enumerate(spelled, 1)}
    places = np.searchsorted(vocabulary.hashes, old.ngrams.hashes)
    blended = _unpacked(old.network, [0, *(before.get(key, 0) for key in names)], places, sample)

    earlier = _earlier(vocabulary, len(known), recipe)
    for slot, own in sample.by_slot():
        part = sample.take(own)
        labelled = part.take(np.flatnonzero(part.labels != UNLABELLED))
        if slot > len(old.domains) and len(labelled) >= FEWEST and np.ptp(labelled.labels):
            _mix_in(blended, slot, part, [texts[row] for row in own], vocabulary, old, recipe)
        else:
            blended.private[slot] = correct(blended, slot, labelled, earlier)
    listed = list(names.values())
    return replace(
        old,
        network=compact(blended, sample, 2**62),
        ngrams=vocabulary,
        labels=list(classes.values()),
        domains=listed[: len(taught)],
        unlabelled_domains=listed[len(taught) :],
    )


def _extended(old: Sequence[Any], new: Sequence[Any]) -> dict[str, Any]:
    """The names by what their spellings share. Two old ones that share it both stay."""
    names = {canonical(name): name for name in old}
    if len(names) < len(old):
        raise UserError("two of the model's labels differ only in case or spacing: train it again")
    for name in new:
        names.setdefault(canonical(name), name)
    return names


def _joined(old: Vocabulary, new: Vocabulary) -> Vocabulary:
    """A new n-gram keeps the scale that it had as an unknown one, so no old feature changes."""
    hashes = np.union1d(old.hashes, new.hashes)
    scales = old.unknown_scales[hashes >> SHAPE_SHIFT]
    scales[np.searchsorted(hashes, old.hashes)] = old.scales
    return Vocabulary(hashes, scales, old.unknown_scales)


def _earlier(vocabulary: Vocabulary, domains: int, recipe: Recipe) -> Earlier:
    """Undoes `features.idf`. An unknown n-gram has the scale of one that a single text held."""
    unknown = vocabulary.unknown_scales.astype(float)
    rarest = (unknown[0] / recipe.shapes[0]) ** (1 / recipe.idf_power)
    shares = vocabulary.scales / unknown[vocabulary.hashes >> SHAPE_SHIFT]
    holders = 2 * np.exp(rarest * (1 - shares ** (1 / recipe.idf_power))) - 1
    return Earlier(holders, (2 * np.exp(rarest - 1) - 1) / domains)


def _unpacked(linear: Linear, slots: list[int], places: np.ndarray, sample: Sample) -> Blended:
    """These slots of `linear`, with its features at `places`, and room for `sample`'s classes."""
    count, known = linear.bias.shape
    added = (0, sample.classes - known)

    def expert(features: np.ndarray, classes: np.ndarray, values: np.ndarray) -> Expert:
        cells = classes.astype(np.int32), places[features].astype(np.int32)
        zero = Expert.zero(sample)
        return replace(
            zero, ngrams=sparse.csr_array((values.astype("f"), cells), zero.ngrams.shape)
        )

    table = linear.shared
    shared = expert(table.keys.repeat(table.sizes), table.classes, table.values)
    shared = replace(shared, encoded=np.pad(linear.shared_encoded, (added, (0, 0))))
    table, private = linear.private, []
    features, owners = np.divmod(table.keys.astype(np.int64).repeat(table.sizes), count)
    for slot in slots:
        own = np.flatnonzero(owners == slot)
        ngrams = expert(features[own], table.classes[own], table.values[own]).ngrams
        encoded = np.pad(linear.private_encoded[slot], (added, (0, 0)))
        bias = np.pad(linear.bias[slot].astype(float), added, constant_values=NEVER)
        private.append(Expert(ngrams, encoded, bias))
    return Blended(shared, private, linear.sharing[slots].astype(float))


def _mix_in(
    blended: Blended,
    slot: int,
    rows: Sample,
    texts: list[str],
    vocabulary: Vocabulary,
    old: Model,
    recipe: Recipe,
) -> None:
    """Fits a model to a new domain alone, and learns how much of it and of the old one to take."""
    labels = [None if n == UNLABELLED else n for n in rows.labels.tolist()]
    earlier, labelled = blended.private[slot], np.flatnonzero(rows.labels != UNLABELLED)
    fresh, met = earlier.bias < NEVER / 2, np.unique(rows.labels[labelled])
    # A domain that has none of the old classes is given none.
    classes = met if fresh[met].all() else np.union1d(met, np.flatnonzero(~fresh))
    options: dict[str, Any] = {"classes": classes.tolist(), "encoder": old.encoder}
    alone = fit(texts, labels, None, rows.weights, recipe, **options)
    assert alone.held_out is not None

    # Its features have other scales, which go into its weights.
    ngrams, linear = alone.model.ngrams, alone.model.network
    places = np.searchsorted(vocabulary.hashes, ngrams.hashes).clip(max=len(vocabulary) - 1)
    totals, factors = rows.ngrams.sum(0)[places], np.zeros(len(vocabulary), np.float32)
    there = vocabulary.hashes[places] == ngrams.hashes
    own_totals = matrix(ngrams.entries(texts), len(ngrams)).sum(0)
    factors[places[there]] = own_totals[there] / totals[there]
    own = _unpacked(linear, [1], places * there, replace(rows, shape=(1, len(classes)))).of_slot(0)
    spread = sparse.eye_array(rows.classes, dtype=np.float32, format="csr")[:, classes]
    own = Expert(
        spread @ sparse.csr_array(own.ngrams * factors), spread @ own.encoded, spread @ own.bias
    )

    blended.private[slot] = earlier = replace(earlier, bias=earlier.bias * ~fresh)
    of_old, of_own, offset = 0.0, 1.0, 0.0
    if not fresh[classes].all():
        scores = blended.of_slot(slot).scores(rows)[labelled][:, classes]
        held = np.log(alone.held_out[labelled].clip(min=1e-30))
        terms = np.dstack([scores, held, np.broadcast_to(fresh[classes], held.shape)])
        truth = np.searchsorted(classes, rows.labels[labelled])
        of_old, of_own, offset = _mix(terms, truth, rows.weights[labelled])
    mixed = earlier * of_old + own * of_own
    bias = np.where(np.isin(np.arange(rows.classes), classes), mixed.bias + offset * fresh, NEVER)
    blended.private[slot] = replace(mixed, bias=bias)
    blended.sharing[slot] *= of_old


def _mix(terms: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> list[float]:
    """The weights of (rows, classes, terms) with the least log loss."""

    def loss(values: np.ndarray) -> float:
        right = log_softmax(terms @ values, 1)[np.arange(len(labels)), labels]
        return PULL * np.sum((values - START) ** 2 * (1, 1, 0.01)) - weights @ right

    return optimize.minimize(loss, START, bounds=[(0, None), (0, None), (None, None)]).x.tolist()
