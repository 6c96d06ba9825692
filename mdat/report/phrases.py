"""Which texts hold which phrases, leaving out what is only repeated from another text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdat.linear import hashing

LENGTHS = 2, 1, 3  # in tokens; of phrases in the same texts, the earlier length reads best
AROUND = 4  # words on each side, which two texts seldom share unless one is copied from the other


class Tokens(NamedTuple):
    """The words, numbers and signs of all the texts, in order."""

    hash: np.ndarray
    text: np.ndarray
    start: np.ndarray  # in the joined texts
    end: np.ndarray
    is_word: np.ndarray  # it has a letter
    is_sign: np.ndarray  # it has neither letter nor digit
    is_joint: np.ndarray  # it is an apostrophe or a hyphen inside a word


class Occurrences(NamedTuple):
    hash: np.ndarray
    first: np.ndarray  # token
    length: np.ndarray


@dataclass(frozen=True)
class Phrases:
    """Numbered phrases. `phrase` and `text` list each pair once, in the phrases' order."""

    phrase: np.ndarray
    text: np.ndarray
    length: np.ndarray  # by phrase, as are `start` and `end`
    start: np.ndarray  # of an occurrence in `joined`
    end: np.ndarray
    joined: str

    def spelling(self, number: int) -> str:
        return self.joined[self.start[number] : self.end[number]].strip()

    def holders(self, number: int) -> np.ndarray:
        first, last = np.searchsorted(self.phrase, [number, number + 1])
        return self.text[first:last]


def index_phrases(texts: Sequence[str], groups: np.ndarray) -> Phrases:
    """A word counts once in a group of texts, however often it recurs amid the same words.

    So a retweet, a quoted reply or a form letter is one piece of evidence, not hundreds.
    """
    padded = [f" {text} " for text in texts]
    tokens = _tokens(padded)
    repeated = _repeated(tokens, groups)
    by_length = [_occurrences(tokens, repeated, length) for length in LENGTHS]
    found = Occurrences(*map(np.concatenate, zip(*by_length, strict=True)))
    _, example, phrase = np.unique(found.hash, return_index=True, return_inverse=True)
    # Asking for the counts makes `unique` sort, which is faster here than its hashing.
    pairs, _ = np.unique(phrase * len(texts) + tokens.text[found.first], return_counts=True)
    first, length = found.first[example], found.length[example]
    return Phrases(
        phrase=pairs // len(texts),
        text=pairs % len(texts),
        length=length,
        start=tokens.start[first],
        end=tokens.end[first + length - 1],
        joined="".join(padded),
    )


def _tokens(texts: list[str]) -> Tokens:
    codes, text = hashing.code_points(texts)
    hashes, starts = hashing.word_hashes(codes)
    letter, alphanumeric = np.zeros((2, int(codes.max()) + 1), bool)
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        letter[code], alphanumeric[code] = chr(code).isalpha(), chr(code).isalnum()
    is_word = np.logical_or.reduceat(letter[codes], starts)
    is_sign = ~np.logical_or.reduceat(alphanumeric[codes], starts)
    ends = np.append(starts, len(codes))[1:]
    spaced = (codes[starts - 1] == ord(" ")) | (codes[starts + 1] == ord(" "))
    is_joint = np.isin(codes[starts], [ord("'"), ord("-")]) & ~spaced
    return Tokens(hashes, text[starts], starts, ends, is_word, is_sign, is_joint)


def _repeated(tokens: Tokens, groups: np.ndarray) -> np.ndarray:
    """Whether each token is a word that its group has had before, with the same words around it.

    Numbers and signs are skipped, as those are what differs between messages from a template.
    """
    words = np.flatnonzero(tokens.is_word)
    text = tokens.text[words]
    padded_hash = np.pad(tokens.hash[words], AROUND)
    padded_text = np.pad(text, AROUND, constant_values=-1)
    setting = groups[text].astype(np.uint64)
    for shift in range(2 * AROUND + 1):
        near = slice(shift, shift + len(words))
        setting = hashing.mix(setting) + padded_hash[near] * (padded_text[near] == text)
    repeated = tokens.is_word.copy()
    repeated[words[np.unique(setting, return_index=True)[1]]] = False
    return repeated


def _occurrences(tokens: Tokens, repeated: np.ndarray, length: int) -> Occurrences:
    """Those that can be read: a phrase holds a word, and neither end is a sign or half a word."""
    last_text = tokens.text[length - 1 :]
    first = np.flatnonzero(last_text == tokens.text[: len(last_text)])
    last = first + length - 1
    hashes, has_word, is_repeated = tokens.hash[first], tokens.is_word[first], repeated[first]
    for later in range(1, length):
        hashes = hashing.mix(hashes) + tokens.hash[first + later]
        has_word |= tokens.is_word[first + later]
        is_repeated |= repeated[first + later]
    joint = np.append(tokens.is_joint, False)  # for the tokens before the first and after the last
    whole = ~(tokens.is_sign[first] | tokens.is_sign[last] | joint[first - 1] | joint[last + 1])
    kept = has_word & whole & ~is_repeated
    return Occurrences(hashes[kept], first[kept], np.full(kept.sum(), length, np.int8))
