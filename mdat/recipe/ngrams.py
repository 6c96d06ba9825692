"""Text in any language as counts of word and character n-grams, hashed in bulk by numpy.

Saved models hold hashes from this file, so any change to them needs a new format version.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mdat.names import normalise

if TYPE_CHECKING:
    from mdat.fast.rows import Rows

BITS = 24  # of a hash; one more bit is set on character n-grams
# Where a word n-gram's later words stand, counted from its first: pairs, triples, and pairs
# with a gap, which catch "not ... good". Gaps of one and of two words count as the same n-gram.
WORD_SHAPES = ((1,), 0), ((1, 2), 0), ((2,), 1), ((3,), 1)  # (places, salt)
CHARACTER_SIZES = 3, 4, 5
BATCH_CHARACTERS = 100_000  # hashed at once
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Thai and Lao, Tibetan, Myanmar, Khmer, kana, and the Chinese characters.
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
)
SPACE, LETTER, SINGLE = range(3)


class Ngrams:
    """A fixed list of n-grams, known by their hashes. `plain` keeps to words and their pairs."""

    def __init__(self, hashes: np.ndarray, plain: bool = False) -> None:
        self.hashes, self.plain = hashes, plain
        self._characters = bool(self.kinds.any())
        self._ids = np.zeros(2 << BITS, np.int32)  # each hash's position, plus one
        self._ids[hashes] = np.arange(1, len(hashes) + 1)

    @staticmethod
    def fit(texts: Sequence[str], words: int, characters: int, plain: bool = False) -> "Ngrams":
        """Up to this many word n-grams and character n-grams: those that the most texts hold.

        They are listed from the commonest down. A character n-gram needs two texts.
        """
        frequency = np.zeros(2 << BITS, np.int32)
        for batch in _batches(texts):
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
        for batch in _batches(texts):
            rows, hashes = _hash(batch, self._characters, self.plain)
            ids = self._ids[hashes]
            pairs, counts = np.unique((rows << 32 | ids)[ids > 0], return_counts=True)
            ends = parts[-1][1][-1] + np.bincount(pairs >> 32, minlength=len(batch)).cumsum()
            parts.append((pairs.astype(np.int32) - 1, ends, counts.clip(max=255).astype(np.uint8)))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def count(self, texts: Sequence[str]) -> "Rows":
        """`arrays`, for a network. Only this needs torch."""
        from mdat.fast.rows import Rows

        return Rows.from_arrays(*self.arrays(texts))


def _batches(texts: Sequence[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for text in texts:
        batch.append(f" {normalise(text)} ")
        size += len(batch[-1])
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _hash(texts: list[str], characters: bool, plain: bool) -> tuple[np.ndarray, np.ndarray]:
    """The row and the hash of every n-gram in `texts`, each of which starts and ends in a space.

    A word is a run of letters and digits. Any other character is a word by itself, and so is
    each character of a script that is written without spaces.
    """
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    row = np.arange(len(texts)).repeat([len(text) for text in texts])
    kinds = np.zeros(codes.max() + 1, np.int8)
    kinds[codes] = 1
    present = np.flatnonzero(kinds)
    kinds[present] = [_kind(code) for code in present.tolist()]
    kind = kinds[codes]

    joins = (kind == LETTER) & (np.roll(kind, 1) == LETTER)
    inside = np.flatnonzero(kind != SPACE)
    first = np.flatnonzero(~joins[inside])
    place = np.arange(len(inside)) - first.repeat(np.diff(first, append=len(inside)))
    words = np.add.reduceat(_mix(codes[inside] | place.astype(np.uint64) << np.uint64(32)), first)
    word_row = row[inside[first]]
    rows, hashes = [word_row], [_bucket(words)]
    for places, salt in WORD_SHAPES[:1] if plain else WORD_SHAPES:
        starts = np.flatnonzero(word_row[places[-1] :] == word_row[: -places[-1]])
        grams = words[starts] + np.uint64(salt)
        for later in places:
            grams = _mix(grams) + words[starts + later]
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


@cache
def _kind(code: int) -> int:
    if code == ord(" "):
        return SPACE
    unspaced = UNSPACED.match(chr(code))
    return SINGLE if unspaced or unicodedata.category(chr(code))[0] not in "LMN" else LETTER


def _mix(values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        values = values * MULTIPLIER
        values ^= values >> np.uint64(32)
    return values


def _bucket(values: np.ndarray) -> np.ndarray:
    return (values * MULTIPLIER >> np.uint64(64 - BITS)).view(np.int64)
