"""Fits the default model to texts. It prints nothing, writes no file and needs no torch.

fitted = fit(texts, labels, domains)
fitted.model.predict(["it runs fast"], "phones")
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from mdat.errors import UserError
from mdat.names import UNLABELLED, Value, canonical, normalise
from mdat.recipe.adapt import adapt
from mdat.recipe.blend import Blend, HeldOut, learn_blend
from mdat.recipe.blended import compact, fit_blended
from mdat.recipe.experts import Sample
from mdat.recipe.features import Entries, Vocabulary
from mdat.recipe.folds import assign_folds, cross_validate
from mdat.recipe.linear import Linear, probabilities
from mdat.recipe.progress import Progress
from mdat.recipe.saved_model import Model
from mdat.recipe.settings import DEFAULT, Recipe

if TYPE_CHECKING:
    from mdat.pretrained.encode import Encoder

ONLY_DOMAIN = "all"  # the name of the domain, when the rows have none
COLUMNS = "text", "label", "domain"


@dataclass(frozen=True)
class Fitted:
    model: Model
    blend: Blend  # how much each expert counts
    # (rows, labels): probabilities from the folds that left each row out, NaN where it has no
    # label or no weight. They come before self-training. None when `fit` was given a blend.
    held_out: np.ndarray | None
    unused: dict[str, str]  # for each domain whose unlabelled rows taught no weights, why


def fit(
    texts: Sequence[str],
    labels: Sequence[Value | None],
    domains: Sequence[Value] | None = None,
    weights: Sequence[float] | np.ndarray | None = None,
    recipe: Recipe = DEFAULT,
    *,
    classes: Sequence[Value] | None = None,
    encoder: "Encoder | None" = None,
    blend: Blend | None = None,
    progress: Progress | None = None,
    observe: Callable[[Sample, HeldOut], object] | None = None,
) -> Fitted:
    """A label of None marks an unlabelled row, and a weight of 0 a row to leave out.

    `classes` orders the model's labels, which are otherwise sorted. `blend`, from a fit to much
    the same rows with the same recipe, saves the cross-validation, which is most of the time.
    `observe` is shown the labelled rows, and the experts' scores for them from the folds.
    """
    domains = [ONLY_DOMAIN] * len(texts) if domains is None else domains
    weights = np.ones(len(texts)) if weights is None else np.asarray(weights, float)
    if not len(texts) == len(labels) == len(domains) == len(weights):
        raise ValueError("texts, labels, domains and weights must have one length")
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("weights must be finite, and not negative")
    rows = np.flatnonzero(weights)
    texts, labels, domains = _pick(texts, rows), _pick(labels, rows), _pick(domains, rows)

    found = {label for label in labels if label is not None}
    if len(found) < 2:
        raise UserError("training needs labelled rows of at least two classes")
    classes = sorted(found, key=lambda v: (isinstance(v, str), v)) if classes is None else classes
    numbers = {None: UNLABELLED} | {label: number for number, label in enumerate(classes)}
    named = _names(d for d, label in zip(domains, labels, strict=True) if label is not None)
    names = named | {key: name for key, name in _names(domains).items() if key not in named}
    slot_of = {key: slot for slot, key in enumerate(names, 1)}

    vocabulary = Vocabulary.fit(texts, recipe)
    if not any(map(normalise, texts)) or not len(vocabulary):
        raise UserError("the texts hold no words")
    sample = Sample(
        ngrams=matrix(vocabulary.entries(texts), len(vocabulary)),
        encoded=encoder.encode_cached(texts).numpy() if encoder else np.zeros((len(texts), 0), "f"),
        labels=np.array([numbers[label] for label in labels], np.int64),
        slots=np.array([slot_of[canonical(domain)] for domain in domains], np.int64),
        weights=weights[rows],
        shape=(len(names) + 1, len(classes)),
    )
    seen: dict[str, int] = {}
    copies = np.array([seen.setdefault(normalise(text), len(seen)) for text in texts], np.int64)
    del seen
    linear, blend, held, reasons = solve(sample, copies, recipe, blend, progress, observe)

    held_out = None
    if held is not None:
        held_out = np.full((len(weights), len(classes)), np.nan, np.float32)
        held_out[rows[sample.labels != UNLABELLED]] = held
    spelled = list(names.values())
    described = list(classes), spelled[: len(named)], spelled[len(named) :]
    model = Model(linear, vocabulary, encoder, *described, {c: c for c in COLUMNS}, header=True)
    return Fitted(model, blend, held_out, {spelled[s - 1]: why for s, why in reasons.items()})


def solve(
    sample: Sample,
    copies: np.ndarray,
    recipe: Recipe,
    blend: Blend | None = None,
    progress: Progress | None = None,
    observe: Callable[[Sample, HeldOut], object] | None = None,
) -> tuple[Linear, Blend, np.ndarray | None, dict[int, str]]:
    """`fit`, on ready-made features. The probabilities are those of the labelled rows alone."""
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
        blend = learn_blend(held, recipe.metric)
        held_out = probabilities(held.scores(blend))
        if observe:
            observe(labelled, held)
        del held
    blended = fit_blended(labelled, blend, recipe, fitted)
    reasons = adapt(blended, labelled, sample.take(np.flatnonzero(~has_label)), recipe)
    return compact(blended, sample, recipe.weights), blend, held_out, reasons


def matrix(batches: Iterable[Entries], features: int) -> sparse.csr_array:
    """With 32-bit indices, which liblinear needs."""
    parts = []
    for count, rows, columns, values in batches:
        places = rows.astype(np.int32), columns.astype(np.int32)
        parts.append(sparse.csr_array((values, places), (count, features)))
    return sparse.vstack(parts, "csr")


def _pick(values: Iterable, rows: np.ndarray) -> list:
    """By place, whatever the container's own index is; numpy's scalars become Python's."""
    listed = list(values)
    return [v.item() if isinstance(v := listed[row], np.generic) else v for row in rows.tolist()]


def _names(domains: Iterable[Value]) -> dict[str, str]:
    """Each domain's first spelling, by what its spellings share."""
    names: dict[str, str] = {}
    for domain in domains:
        names.setdefault(canonical(domain), str(domain))
    return names
