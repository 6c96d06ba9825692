"""Why a linear model chose its label: its lead over the runner-up, split up exactly."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdat.align import align
from mdat.linear.backend import LinearBackend, linear_backend
from mdat.linear.hashing import CHARACTERS, GAP, SHAPE_SHIFT
from mdat.linear.spans import spans
from mdat.model.model import Model
from mdat.table.markup import as_read
from mdat.table.names import Value

SHOWN = 10  # parts, when an explanation is printed


class Part(NamedTuple):
    """A phrase at `text[start:end]`; or, with no span, "[prior]", "[encoder]" or "[the rest]"."""

    phrase: str
    start: int | None
    end: int | None
    shared: float  # what it counts for in any domain
    private: float  # what this domain adds to that

    @property
    def total(self) -> float:
        return self.shared + self.private


@dataclass(frozen=True, repr=False)
class Explanation:
    """`score` is log(P(label) / P(rival)), and the sum of `parts`, the strongest of them first."""

    label: Value
    rival: Value | None  # with several labels a row None, which stands for the label's absence
    probability: float
    score: float
    parts: list[Part]

    def strongest(self, count: int) -> list[Part]:
        """That many parts, and the others as one, so that these add up to the score too."""
        if len(self.parts) <= count + 1:
            return self.parts
        rest = self.parts[count:]
        sums = sum(part.shared for part in rest), sum(part.private for part in rest)
        return [*self.parts[:count], Part("[the rest]", None, None, *sums)]

    def __repr__(self) -> str:
        lines = [["phrase", "span", "shared", "private", "total"]]
        for part in self.strongest(SHOWN):
            span = "" if part.start is None else f"{part.start}:{part.end}"
            amounts = (f"{amount:+.2f}" for amount in (part.shared, part.private, part.total))
            lines.append([" ".join(part.phrase.split()), span, *amounts])
        rival = "its absence" if self.rival is None else repr(self.rival)
        head = f"{self.label!r} ({self.probability:.1%}) over {rival} by {self.score:.2f}"
        return f"{head}\n{align(lines)}"


def explain(
    model: Model, text: str, domain: Value | None = None, label: Value | None = None
) -> Explanation:
    """Of `label`, or else of the likeliest one.

    A word's part includes its character n-grams. Repeats of an n-gram share its amount.
    """
    if not isinstance(text, str):
        raise TypeError(f"explain takes one text, not {type(text).__name__}")
    if label is not None and label not in model.labels:
        raise ValueError(f"the model has no label {label!r}")
    backend, (read,) = linear_backend(model, "explain"), as_read([text], model.columns)
    linear, slots, encoded = backend.linear, model.slots([domain]), backend.encoded([read])
    scores, slot = backend.uncalibrated([read], slots, encoded), slots[0]
    if label is not None and not linear.answers(slot)[model.labels.index(label)]:
        raise ValueError(f"this domain never gets the label {label!r}, whatever the text")
    factor = linear.factors(scores, slots).item()
    # The label is chosen as `predict` chooses it, from the rounded probabilities.
    shares = model.decision.probabilities(scores * factor)[0]
    chosen = int(shares.argmax()) if label is None else model.labels.index(label)
    signs, rival = np.where(np.arange(len(shares)) == chosen, factor, 0), None
    if not model.decision.several:
        rival = int(np.where(signs, -np.inf, scores[0]).argmax())
        signs[rival] = -factor

    parts = _phrases(backend, read, text, slots, signs)
    prior, shared = linear.bias[slot] @ signs, linear.bias[0] @ signs * linear.sharing[slot]
    shared = shared / linear.sharing[0] if linear.answers(0)[signs != 0].all() else 0
    parts.append(Part("[prior]", None, None, float(shared), float(prior - shared)))
    if encoded is not None:
        weights = linear.sharing[slot] * linear.shared_encoded, linear.private_encoded[slot]
        amounts = (float(signs @ part @ encoded[0]) for part in weights)
        parts.append(Part("[encoder]", None, None, *amounts))
    parts.sort(key=lambda part: -abs(part.total))
    named = model.labels[chosen], None if rival is None else model.labels[rival]
    return Explanation(*named, float(shares[chosen]), float(scores[0] @ signs), parts)


def explain_answer(
    model: Model, text: str, domain: Value | None
) -> Explanation | list[Explanation]:
    """With several labels a row: one for each that the text gets, or else for the likeliest."""
    if not model.decision.several:
        return explain(model, text, domain)
    (labels,) = model.predict([text], domain)[0]
    return [explain(model, text, domain, label) for label in labels or [None]]


def _phrases(
    backend: LinearBackend, read: str, text: str, slots: np.ndarray, signs: np.ndarray
) -> list[Part]:
    (entries,) = backend.ngrams.entries([read])
    if not (count := len(entries.features)):
        return []
    amounts = [
        np.bincount(owners, values * signs[classes], count)
        for owners, classes, values in backend.linear.terms(entries, slots)
    ]
    found = spans(read, bool(backend.ngrams.unknown_scales[CHARACTERS])).within(text)
    known = backend.ngrams.hashes[entries.features]
    places = np.searchsorted(known, found.hashes).clip(max=count - 1)
    items = np.flatnonzero(known[places] == found.hashes)
    entry, gaps = places[items], found.hashes[items] >> SHAPE_SHIFT == GAP
    keys = (found.first[items] * len(found.starts) + found.last[items]) * 2 + gaps
    _, firsts, phrase = np.unique(keys, return_index=True, return_inverse=True)
    repeats = np.bincount(entry)[entry]
    shared, private = (np.bincount(phrase, part[entry] / repeats).tolist() for part in amounts)
    return [
        Part(found.phrase(item), *found.span(item), *pair)
        for item, *pair in zip(items[firsts].tolist(), shared, private, strict=True)
        if any(pair)
    ]
