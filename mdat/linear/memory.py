"""What a model keeps of its rows, for updates and for drift: hashes and sums, but no text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from mdat.linear.features import Vocabulary
from mdat.linear.hashing import PAIR, SHAPE_SHIFT, WORD, batches, ngrams
from mdat.table.copies import text_hash

WIDTH = 1024  # of a sketch. Model folders hold sketches, so neither it nor `sketch` may change
TEXTS = 500  # the most that describe a domain or a batch
NOTHING = np.zeros(0, np.uint32)


@dataclass(frozen=True)
class Memory:
    """A folder of format 3 has only `added`, and an older one nothing."""

    added: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.uint64))  # `row_hashes`
    learned: np.ndarray = field(default_factory=NOTHING.copy)  # its labelled texts' short hashes
    centre: np.ndarray = field(default_factory=NOTHING.copy)  # the mean of an encoder's vectors
    # The rest is by slot. A profile is a `sketch`, and then the number of its texts, of their
    # words, and of those words that no other text held.
    profiles: np.ndarray = field(default_factory=NOTHING.copy)
    class_counts: np.ndarray = field(default_factory=NOTHING.copy)
    confidence: np.ndarray = field(default_factory=NOTHING.copy)  # on held-out rows, or NaN

    @staticmethod
    def of(known: Any, texts: list[str], sample: Any, labelled: Any, sure: Any) -> "Memory":
        """From a `Sample`'s vocabulary and texts, its `labelled` rows and its slots' confidence."""
        profiles = np.zeros((sample.shape[0], WIDTH + 3), np.float32)
        for slot, rows in sample.by_slot():
            some = few([texts[row] for row in rows])
            total, words = sketch(some)
            different, counts = np.unique(words, return_counts=True)
            rare = holders(known, different[counts == 1]) < 2
            profiles[slot] = *total, len(some), len(words), rare.sum()
        learned = np.unique(_short_hashes([texts[row] for row in labelled]))
        centre = sample.features["encoded"].mean(0) if "encoded" in sample.features else NOTHING
        return Memory(Memory().added, learned, centre, profiles, sample.counts(labelled), sure)

    def joined(self, new: "Memory", slots: list[int], added: np.ndarray) -> "Memory":
        """With an update's rows. `slots` has the old place of each of `new`'s, or 0."""
        added = np.concatenate([self.added, added])
        if not len(self.profiles):
            return Memory(added)
        learned, counts = np.union1d(self.learned, new.learned), new.class_counts.copy()
        counts[:, : self.class_counts.shape[1]] += self.class_counts[slots]
        profiles = self.profiles[slots] + new.profiles
        return Memory(added, learned, self.centre, profiles, counts, self.confidence[slots])

    def knows(self, texts: Sequence[str]) -> np.ndarray:
        """For each text, whether the model has learned a label of it, as far as it can tell."""
        return np.isin(_short_hashes(texts), np.append(self.learned, self.added[:, 0].astype("u4")))

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "Memory":
        return Memory(**{f.name: arrays[f.name] for f in fields(Memory) if f.name in arrays})


def few(texts: list[str]) -> list[str]:
    return [texts[row] for row in np.random.RandomState(0).permutation(len(texts))[:TEXTS]]


def sketch(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the texts' unit vectors of hashed words and pairs; and all their words' hashes."""
    total, words = np.zeros(WIDTH), []
    for batch in batches(texts):
        (rows, hashes), x = ngrams(batch, False), np.zeros((len(batch), WIDTH), np.float32)
        used = hashes >> SHAPE_SHIFT <= PAIR
        x[rows[used], hashes[used] % WIDTH] = np.where(hashes[used] & WIDTH, 1, -1)
        total += (x / np.linalg.norm(x, axis=1, keepdims=True).clip(min=1)).sum(0)
        words.append(hashes[hashes >> SHAPE_SHIFT == WORD])
    return total, np.concatenate(words)


def holders(known: Vocabulary, hashes: np.ndarray) -> np.ndarray:
    """How many training texts held each n-gram."""
    assert known.holders is not None
    places = np.searchsorted(known.hashes, hashes).clip(max=len(known) - 1)
    return known.holders[places] * (known.hashes[places] == hashes)


def _short_hashes(texts: Sequence[str]) -> np.ndarray:
    return np.array([text_hash(text) % 2**32 for text in texts], np.uint32)
