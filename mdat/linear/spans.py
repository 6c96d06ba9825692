"""Where a text's n-grams stand in it, as the user wrote it. Needs only numpy."""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mdat.linear import hashing
from mdat.linear.hashing import GAP, SHAPE_SHIFT
from mdat.table.names import normalise

# In HTML: what is never shown, or else an entity or a character.
PIECES = re.compile(
    r"""(<!--.*?-->|<(script|style)\b.*?</\2\s*>|<[a-z/!?](?:=\s*"[^"]*"|=\s*'[^']*'|[^>])*>)|&#?\w+;?|.""",
    re.I | re.S,
)
_compose = partial(unicodedata.normalize, "NFKC")


@dataclass(frozen=True)
class Spans:
    """One item for each occurrence of an n-gram, which covers `text[start:end]`.

    The word n-grams come first. A character n-gram covers the whole words that it touches.
    """

    text: str
    hashes: np.ndarray
    first: np.ndarray  # the number of its first word
    last: np.ndarray
    starts: np.ndarray  # for each word, its place in `text`
    ends: np.ndarray

    def span(self, item: int) -> tuple[int, int]:
        return int(self.starts[self.first[item]]), int(self.ends[self.last[item]])

    def phrase(self, item: int) -> str:
        """The n-gram in the user's spelling. A pair with a gap reads "not ... good"."""
        if self.hashes[item] >> SHAPE_SHIFT != GAP:
            return self.text[slice(*self.span(item))]
        words = self.first[item], self.last[item]
        return " ... ".join(self.text[self.starts[word] : self.ends[word]] for word in words)

    def within(self, row: str) -> "Spans":
        """The same n-grams in the `row` of HTML that shows `text`."""
        if row == self.text:
            return self
        pieces = (found for found in PIECES.finditer(row) if not found[1])
        shown = ((letter, each.span()) for each in pieces for letter in html.unescape(each[0]))
        places = [(0, 0)]
        for letter in self.text:  # a space may stand for a tag, and is no part of a word
            met = (span for other, span in shown if other == letter != " ")
            places.append(places[-1] if letter == " " else next(met, places[-1]))
        starts, ends = np.transpose([*places, places[-1]])
        return replace(self, text=row, starts=starts[self.starts + 1], ends=ends[self.ends])


def spans(text: str, characters: bool = False) -> Spans:
    """The same hashes as `hashing.ngrams` makes of this text, in the same order."""
    codes = hashing.code_points([f" {normalise(text)} "])
    row = np.zeros(len(codes), np.int64)
    words, starts = hashing.word_hashes(codes)
    following = np.append(starts, len(codes))[1:]
    ends = following - (codes[following - 1] == ord(" "))
    found = [(h, n, n + reach) for n, reach, h in hashing.word_ngrams(words, row[starts])]
    for places, size, hashes in hashing.character_ngrams(codes, row) if characters else ():
        first = np.searchsorted(ends, places, "right")
        found.append((hashes, first, np.searchsorted(starts, places + size) - 1))
    hashes, first, last = map(np.concatenate, zip(*found, strict=True))
    origins = np.array([*_origins(text)], np.int64).reshape(-1, 2)
    if not len(words):  # the two spaces around an empty text make an n-gram, of no word
        none = np.zeros(1, np.int64)
        return Spans(text, hashes, first * 0, last * 0, none, none)
    # `origins` leaves out the spaces, so count those before each word.
    spaces = np.cumsum(codes == ord(" "))[starts]
    starts, ends = origins[starts - spaces, 0], origins[ends - 1 - spaces, 1]
    return Spans(text, hashes, first, last, starts, ends)


def _origins(text: str) -> Iterator[tuple[int, int]]:
    """For each character of `normalise(text)` but the spaces, the span that it was made from."""
    start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or not _joins(text, start, end):
            made = text[start:end]
            yield from [(start, end)] * len(normalise(made).replace(" ", ""))
            start = end


def _joins(text: str, start: int, place: int) -> bool:
    """Whether normalising may merge this character with those before it, as it does an accent."""
    character = text[place]
    if character.isascii():
        return False
    if unicodedata.combining(unicodedata.normalize("NFKD", character)[0]):
        return True
    before = text[start:place]
    return _compose(before + character) != _compose(before) + _compose(character)
