"""Texts as the counts of word and character n-grams that the network reads.

Format 1 folders hold hashes from this file, so they must never change.
"""

from collections.abc import Sequence

import numpy as np

from mdat.linear.hashing import MULTIPLIER, batches, code_points, mix, word_hashes
from mdat.rows import Rows
from mdat.table.names import normalise as normalise

BITS = 24  # of a hash; one more bit is set on character n-grams
# Where a word n-gram's later words stand, counted from its first: pairs, triples, and pairs
# with a gap, which catch "not ... good". Gaps of one and of two words count as the same n-gram.
WORD_SHAPES = ((1,), 0), ((1, 2), 0), ((2,), 1), ((3,), 1)  # (places, salt)
CHARACTER_SIZES = 3, 4, 5


class Ngrams:
    """A fixed list of n-grams, known by their hashes. `plain` keeps to words and their pairs."""

    def __init__(self, hashes: np.ndarray, plain: bool = False) -> None:
        self.hashes, self.plain = hashes, plain
        self._characters = bool(self.kinds.any())
        self._ids = np.zeros(2 << BITS, np.int32)  # each hash's position, plus one
        self._ids[hashes] = np.arange(1, len(hashes) + 1)

    def __reduce__(self) -> tuple:
        return Ngrams, (self.hashes, self.plain)  # without `_ids`, which is 134 MB

    @staticmethod
    def fit(texts: Sequence[str], words: int, characters: int, plain: bool = False) -> "Ngrams":
        """Up to this many word n-grams and character n-grams: those that the most texts hold.

        They are listed from the commonest down. A character n-gram needs two texts.
        """
        frequency = np.zeros(2 << BITS, np.int32)
        for batch in batches(texts):
            rows, hashes = _hash(batch, characters > 0, plain)
            pairs, _ = np.unique(rows << (BITS + 1) | hashes, return_counts=True)
            np.add.at(frequency, pairs & ((2 << BITS) - 1), np.int32(1))
        found = np.flatnonzero(frequency)
        found = found[np.argsort(-frequency[found], kind="stable")]
        word = found >> BITS == 0
        character = ~word & (frequency[found] > 1)
        keep = word & (word.cumsum() <= words) | character & (character.cumsum() <= characters)
        return Ngrams(found[keep].astype(np.int32), plain)

    @property
    def kinds(self) -> np.ndarray:
        """0 for each word n-gram, and 1 for each character one."""
        return self.hashes >> BITS

    def arrays(self, texts: Sequence[str]) -> tuple[np.ndarray, ...]:
        """Ids, row offsets and counts up to 255: five bytes an entry, as these fill the memory."""
        parts = [(np.empty(0, np.int32), np.zeros(1, np.int64), np.empty(0, np.uint8))]
        for batch in batches(texts):
            rows, hashes = _hash(batch, self._characters, self.plain)
            ids = self._ids[hashes]
            pairs, counts = np.unique((rows << 32 | ids)[ids > 0], return_counts=True)
            ends = parts[-1][1][-1] + np.bincount(pairs >> 32, minlength=len(batch)).cumsum()
            parts.append((pairs.astype(np.int32) - 1, ends, counts.clip(max=255).astype(np.uint8)))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def count(self, texts: Sequence[str]) -> Rows:
        return Rows.from_arrays(*self.arrays(texts))


def _hash(batch: list[str], characters: bool, plain: bool) -> tuple[np.ndarray, np.ndarray]:
    """The row and the hash of every n-gram in one of `batches`."""
    codes, row = code_points(batch)
    words, first = word_hashes(codes)
    word_row = row[first]
    rows, hashes = [word_row], [_bucket(words)]
    for places, salt in WORD_SHAPES[:1] if plain else WORD_SHAPES:
        starts = np.flatnonzero(word_row[places[-1] :] == word_row[: -places[-1]])
        grams = words[starts] + np.uint64(salt)
        for later in places:
            grams = mix(grams) + words[starts + later]
        rows.append(word_row[starts])
        hashes.append(_bucket(grams))

    grams = codes.astype(np.uint64)
    for size in range(2, max(CHARACTER_SIZES) + 1 if characters else 0):
        grams = grams[:-1] * MULTIPLIER + codes[size - 1 :]
        if size in CHARACTER_SIZES:
            whole = row[size - 1 :] == row[: len(grams)]
            rows.append(row[: len(grams)][whole])
            hashes.append(_bucket(grams[whole]) | 1 << BITS)
    return np.concatenate(rows), np.concatenate(hashes)


def _bucket(values: np.ndarray) -> np.ndarray:
    return (values * MULTIPLIER >> np.uint64(64 - BITS)).view(np.int64)
