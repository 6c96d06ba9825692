"""Which texts hold which phrases, leaving out what is only repeated from another text."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from mdat.linear.hashing import UNSPACED, mix

LENGTHS = 2, 1, 3  # in tokens; of phrases in the same texts, the earlier length reads best
AROUND = 4  # words on each side, which two texts seldom share unless one is copied from the other


class Phrases:
    """Numbered phrases of normalised texts. `phrase` and `text` list each pair once, in order.

    A phrase has a word and no sign. A word counts once in a group of texts, however often it recurs
    amid the same words: a retweet or a form letter is one piece of evidence, not hundreds.
    """

    def __init__(self, texts: Sequence[str], groups: np.ndarray) -> None:
        joined = "\n".join(texts) + "\n" * max(LENGTHS)
        letters = [c for c in {"a", *joined} if unicodedata.category(c)[0] in "LMN"]
        word = f"[{''.join(c for c in letters if not UNSPACED.match(c))}]+"
        self.tokens, numbers = re.findall(rf"{word}(?:['-]{word})*|[^ ]", joined), {"\n": 0}
        token = np.array([numbers.setdefault(each, len(numbers)) for each in self.tokens])
        is_word = np.array([any(map(str.isalpha, each)) for each in numbers])[token]
        is_sign = np.array([unicodedata.category(each[0])[0] not in "LMN" for each in numbers])
        text, codes = np.cumsum(token == 0), mix(token.astype(np.uint64))
        barred = is_sign[token]
        barred[is_word] = _repeated(codes[is_word], text[is_word], groups)

        found = []
        for length in LENGTHS:
            spans = np.flatnonzero(~barred)[:, None] + np.arange(length)
            spans = spans[~barred[spans].any(1) & is_word[spans].any(1)]
            found.append((_hashed(codes[spans].T), spans[:, 0], np.full(len(spans), length)))
        hashes, first, lengths = map(np.concatenate, zip(*found, strict=True))
        _, example, phrase = np.unique(hashes, return_index=True, return_inverse=True)
        # Asking for the counts makes `unique` sort, which is faster here than its hashing.
        pairs, _ = np.unique(phrase * len(texts) + text[first], return_counts=True)
        self.phrase, self.text = np.divmod(pairs, len(texts))
        self.first, self.length = first[example], lengths[example]

    def spelling(self, number: int) -> str:
        spaced = " ".join(self.tokens[self.first[number] :][: self.length[number]])
        return re.sub(f"(?<={UNSPACED.pattern}) | (?={UNSPACED.pattern})", "", spaced)

    def holders(self, number: int) -> np.ndarray:
        return self.text[slice(*np.searchsorted(self.phrase, [number, number + 1]))]


def _repeated(words: np.ndarray, text: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Whether each word's group has had it before, with the same words around it.

    Numbers and signs are skipped, as those are what differs between messages from a template.
    """
    count, texts, words = len(words), np.pad(text + 1, AROUND), np.pad(words, AROUND)
    near = [words[n:][:count] * (texts[n:][:count] == text + 1) for n in range(2 * AROUND + 1)]
    settings, repeated = _hashed([groups[text].astype(np.uint64), *near]), np.ones(count, bool)
    repeated[np.unique(settings, return_index=True)[1]] = False
    return repeated


def _hashed(columns: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    hashes = columns[0]
    for column in columns[1:]:
        hashes = mix(hashes) + column
    return hashes
