"""Raw text as the paper's two kinds of input. Saved models depend on these rules."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise

from mdat.linear.hashing import UNSPACED
from mdat.rows import Rows
from mdat.table.names import normalise


def spaced(text: str) -> str:
    """As FDU-MTL is written: lower-cased, with spaces around all but letters and digits."""
    return "".join(map(_apart, normalise(text)))


def commonest_grams(texts: Iterable[str], most: int) -> list[str]:
    """The words and pairs of words that the most texts hold."""
    held = Counter(gram for text in texts for gram in _grams(text))
    return [gram for gram, _ in held.most_common(most)]


def count_grams(texts: Iterable[str], positions: Mapping[str, int]) -> Rows:
    """As Amazon's rows are: raw counts."""
    bags = [{positions[g]: n for g, n in _grams(text).items() if g in positions} for text in texts]
    return Rows.from_lists([list(bag) for bag in bags], [list(bag.values()) for bag in bags])


def _grams(text: str) -> Counter[str]:
    words = spaced(text).split()
    return Counter([*words, *map(" ".join, pairwise(words))])


@cache
def _apart(character: str) -> str:
    joins = unicodedata.category(character)[0] in "LMN" and not UNSPACED.match(character)
    return character if joins else f" {character} "
