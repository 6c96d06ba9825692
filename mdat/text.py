"""Tokens and the vocabulary."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, repeat

import numpy as np
import torch

from mdat.rows import BLANK, Rows

MIN_COUNT = 3  # rarer words are unknown


def tokenize(text: str) -> list[str]:
    """Lower-cased and split at white space: the benchmark's text is tokenised already."""
    return text.lower().split()


def learn_vocabulary(texts: Iterable[str]) -> tuple[list[str], Rows]:
    """The vocabulary, and the texts as `encode` gives them, from one pass.

    The words are by falling frequency, after an empty string that stands for BLANK.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)  # in order of appearance
    rows = _rows(map(numbers.__getitem__, tokenize(text)) for text in texts)
    counts, words = rows.ids.bincount(), list(numbers)
    kept = counts.argsort(descending=True, stable=True)[: int((counts >= MIN_COUNT).sum())]
    positions = torch.full_like(counts, BLANK).index_copy(0, kept, torch.arange(1, len(kept) + 1))
    vocabulary = ["", *(words[number] for number in kept.tolist())]
    return vocabulary, Rows(positions[rows.ids], rows.offsets)


def encode(texts: Iterable[str], vocabulary: Sequence[str]) -> Rows:
    """Each text as its tokens' positions in `vocabulary`, with nothing cut off."""
    if isinstance(texts, str):
        raise TypeError("texts must be a list of strings, not one string")
    ids = {word: position for position, word in enumerate(vocabulary)}
    return _rows(map(ids.get, tokenize(text), repeat(BLANK)) for text in texts)


def count_words(texts: Iterable[str], vocabulary: Sequence[str]) -> Rows:
    """Each text as a bag of words; unknown words count towards the first."""
    rows = encode(texts, vocabulary)
    bags = [Counter(rows.span(r, r + 1).ids.tolist()) for r in range(len(rows))]
    return Rows.from_lists([list(bag) for bag in bags], [list(bag.values()) for bag in bags])


def _rows(documents: Iterable[Iterable[int]]) -> Rows:
    ids, offsets = array("q"), [0]
    for document in documents:
        ids.fromlist(list(document))
        offsets.append(len(ids))
    return Rows(torch.from_numpy(np.array(ids)), np.array(offsets))
