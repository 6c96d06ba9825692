"""Whether a batch of texts is like the rows that trained its domain. Needs only numpy."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdat.linear.backend import LinearBackend
from mdat.linear.features import Vocabulary
from mdat.linear.hashing import SHAPE_SHIFT, WORD, ngrams
from mdat.linear.memory import WIDTH, few, holders, sketch
from mdat.model.model import Model
from mdat.table.markup import as_read
from mdat.table.names import Value, normalise

FEWEST = 50  # different texts of a batch that are worth comparing; training needs half as many
ALIKE = 0.8  # fresh rows of a domain had a likeness above 0.9, and other tables' below 0.7


class Drift(NamedTuple):
    """One domain's rows in a batch, beside its training rows."""

    domain: str | None  # None for rows of no trained domain, which are compared with all
    rows: int  # different texts
    unlike: bool
    likeness: float  # the cosine between the two sets' mean vectors of words and pairs
    unfamiliar: float  # the share of its words that no training text held
    words: list[tuple[str, int]]  # the commonest of those
    trained_unfamiliar: float  # the share of training's words that no other text held
    trained_shares: list[float] | None  # of the model's labels
    trained_confidence: float | None

    def describe(self) -> str:
        whose = f" of {self.domain!r}" if self.domain else ""
        words = (
            f"{self.unfamiliar:.0%} of their words are new, against {self.trained_unfamiliar:.0%}"
        )
        verdict = (
            f"{'un' * self.unlike}like the training rows (likeness {self.likeness:.2f}; {words})"
        )
        warning = " The model's scores and confidence may not hold for them." * self.unlike
        return f"The rows{whose} are {verdict}.{warning}"


def drift(model: Model, texts: Sequence[str], domains: Sequence[Value | None]) -> list[Drift]:
    """For each domain that has enough rows. Models before format 4 keep nothing to compare with."""
    backend, found = model.backend, []
    if not isinstance(backend, LinearBackend) or not len(backend.memory.profiles):
        return []
    memory, slots = backend.memory, model.slots(domains) % len(backend.memory.profiles)
    for slot in np.unique(slots):
        own = as_read([texts[row] for row in np.flatnonzero(slots == slot).tolist()], model.columns)
        own, trained = (
            [*filter(None, dict.fromkeys(map(normalise, own)))],
            [slot] if slot else slice(None),
        )
        profile, counts = memory.profiles[trained].sum(0), memory.class_counts[trained].sum(0)
        if len(own) < FEWEST or profile[WIDTH] < FEWEST / 2:
            continue
        total, hashes = sketch(some := few(own))
        rivals = [profile, *memory.profiles[trained]]  # rows of no domain may be like any one
        likeness = max(_likeness(total, len(some), each[:WIDTH], each[WIDTH]) for each in rivals)
        confidence = float(memory.confidence[slot])
        found.append(
            Drift(
                model.known_domains[slot - 1] if slot else None,
                len(own),
                likeness < ALIKE,
                likeness,
                unfamiliar=float(np.mean(holders(backend.ngrams, hashes) == 0)),
                words=_unknown(some, backend.ngrams),
                trained_unfamiliar=float(profile[-1] / max(profile[-2], 1)),
                trained_shares=(counts / counts.sum()).tolist() if counts.any() else None,
                trained_confidence=None if np.isnan(confidence) else confidence,
            )
        )
    return found


def _unknown(texts: list[str], known: Vocabulary) -> list[tuple[str, int]]:
    words = Counter(re.findall(r"\w+", " ".join(texts))).most_common(500)
    rows, hashes = ngrams([" ", *(f" {word} " for word, _ in words)], False)
    new = (hashes >> SHAPE_SHIFT == WORD) & (holders(known, hashes) == 0)
    return [words[row - 1] for row in np.unique(rows[new])[:20]]


def _likeness(a: np.ndarray, m: float, b: np.ndarray, n: float) -> float:
    """Of two sums of unit vectors. No vector is paired with itself, so sizes do not bias it."""
    if min(m, n) < FEWEST / 2:
        return 0
    squares = max(a @ a - m, 1) / (m - 1) * max(b @ b - n, 1) / (n - 1)
    return float(np.clip(a @ b / np.sqrt(squares * m * n), 0, 1))
