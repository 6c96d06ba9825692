"""Text in any language as hashes of word and character n-grams, made in bulk by numpy.

Saved models hold hashes from this file, so any change to them needs a new format version. Every
integer has a stated width, as numpy's default one has 32 bits on some systems.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from mdat.table.names import normalise

# An n-gram's shape stands in the top three bits of its 32-bit hash.
WORD, PAIR, TRIPLE, GAP, CHARACTERS = range(5)
SHAPE_SHIFT = np.uint32(29)
# Where a word n-gram's later words stand, counted from its first. Pairs with a gap catch
# "not ... good"; gaps of one and of two words count as the same n-gram.
PLACES = ((), WORD), ((1,), PAIR), ((1, 2), TRIPLE), ((2,), GAP), ((3,), GAP)
LONGEST = 5  # character n-grams have from 2 to this many, and do not cross a space
BATCH_CHARACTERS = 50_000  # hashed at once
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Thai and Lao, Tibetan, Myanmar, Khmer, kana, and the Chinese characters.
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
)
SPACE, LETTER, SINGLE = range(3)


def batches(texts: Iterable[str]) -> Iterator[list[str]]:
    """The texts, normalised and with a space at each end, a few at a time."""
    batch, size = [], 0
    for text in texts:
        batch.append(f" {normalise(text)} ")
        size += len(batch[-1])
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def ngrams(batch: list[str], characters: bool) -> tuple[np.ndarray, np.ndarray]:
    """The row and the hash of every n-gram in one of `batches`."""
    codes = code_points(batch)
    row = np.arange(len(batch), dtype=np.int64).repeat([*map(len, batch)])
    words, starts = word_hashes(codes)
    word_row = row[starts]
    found = [(word_row[first], hashes) for first, _, hashes in word_ngrams(words, word_row)]
    if characters:
        found += [(row[first], hashes) for first, _, hashes in character_ngrams(codes, row)]
    rows, hashes = map(np.concatenate, zip(*found, strict=True))
    return rows, hashes


def word_ngrams(words: np.ndarray, row: np.ndarray) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
    """For each of `PLACES`: the n-grams' first words, how far on the last one is, the hashes."""
    for places, shape in PLACES:
        reach = max(places, default=0)
        first = np.flatnonzero(row[reach:] == row[: len(row[reach:])])
        grams = words[first]
        for later in places:
            grams = mix(grams) + words[first + later]
        yield first, reach, _shorten(grams, shape)


def character_ngrams(
    codes: np.ndarray, row: np.ndarray
) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
    """For each size: the n-grams' first characters, that size, and the hashes."""
    grams, space = codes.astype(np.uint64), codes == ord(" ")
    whole = row[1:] == row[:-1]
    for size in range(2, LONGEST + 1):
        grams = (grams[:-1] + np.uint64(1)) * MULTIPLIER + codes[size - 1 :]
        if size > 2:
            whole = whole[:-1] & ~space[size - 2 : -1]
        first = np.flatnonzero(whole)
        yield first, size, _shorten(grams[first], CHARACTERS)


def code_points(batch: list[str]) -> np.ndarray:
    return np.frombuffer("".join(batch).encode("utf-32-le", "surrogatepass"), "<u4")


def word_hashes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's 64-bit hash, and the place of its first character.

    A word is a run of letters and digits. Any other character is a word by itself, and so is
    each character of a script that is written without spaces.
    """
    kinds = np.zeros(int(codes.max()) + 1, np.int8)
    kinds[codes] = 1
    present = np.flatnonzero(kinds)
    kinds[present] = [_kind(code) for code in present.tolist()]
    kind = kinds[codes]

    joins = (kind == LETTER) & (np.roll(kind, 1) == LETTER)
    inside = np.flatnonzero(kind != SPACE)
    first = np.flatnonzero(~joins[inside])
    place = np.arange(len(inside)) - first.repeat(np.diff(first, append=len(inside)))
    letters = mix(codes[inside] | place.astype(np.uint64) << np.uint64(32))
    return np.add.reduceat(letters, first), inside[first]


def mix(values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        values = values * MULTIPLIER
        values ^= values >> np.uint64(32)
    return values


def _shorten(values: np.ndarray, shape: int) -> np.ndarray:
    low = (values * MULTIPLIER >> np.uint64(64 - int(SHAPE_SHIFT))).astype(np.uint32)
    return low | np.uint32(shape) << SHAPE_SHIFT


@cache
def _kind(code: int) -> int:
    if code == ord(" "):
        return SPACE
    unspaced = UNSPACED.match(chr(code))
    return SINGLE if unspaced or unicodedata.category(chr(code))[0] not in "LMN" else LETTER
