"""Texts as weighted n-gram counts. Needs only numpy."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdat.recipe.hashing import CHARACTERS, SHAPE_SHIFT, batches, ngrams
from mdat.recipe.settings import Recipe

VOCABULARY_CHARACTERS = 20_000_000  # a larger table's n-grams are chosen from a sample this long


class Entries(NamedTuple):
    """A sparse matrix of `height` rows, as three arrays with one item for each value."""

    height: int
    rows: np.ndarray
    features: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Vocabulary:
    """The n-grams that a model knows. Feature i is the n-gram `hashes[i]`.

    Its value is (1 + log count) * scale, divided by the length of the text's word n-grams or of
    its character n-grams. Unknown n-grams count towards those lengths, so a text of new words
    gets small scores, and the values do not depend on which rare n-grams were kept.
    """

    hashes: np.ndarray  # sorted
    scales: np.ndarray
    unknown_scales: np.ndarray  # by shape; zero for a shape that is not used

    @staticmethod
    def fit(texts: Sequence[str], recipe: Recipe) -> "Vocabulary":
        """The n-grams that the most texts hold, each scaled by its shape and its idf."""
        lengths = np.array([len(text) for text in texts], np.int64)
        order = np.random.RandomState(0).permutation(len(texts))
        sample = order[: np.searchsorted(lengths[order].cumsum(), VOCABULARY_CHARACTERS) + 1]
        shapes = np.array(recipe.shapes, np.float32)
        shapes[CHARACTERS] *= np.median(lengths) <= recipe.long_text
        found = [_count(b, shapes)[1] for b in batches(texts[row] for row in sample)]
        hashes, frequency = np.unique(np.concatenate(found), return_counts=True)
        common = np.flatnonzero((frequency > 1) | (hashes >> SHAPE_SHIFT != CHARACTERS))
        # Among equally common n-grams, the low bits of the hash choose without favouring a shape.
        ranks = np.lexsort((hashes[common] & np.uint32(0xFFFF), -frequency[common]))
        kept = np.sort(common[ranks[: recipe.ngrams]])
        scales = shapes[hashes[kept] >> SHAPE_SHIFT] * idf(frequency[kept], len(sample), recipe)
        unknown = shapes * idf(np.ones(1), len(sample), recipe)
        return Vocabulary(hashes[kept], scales.astype(np.float16), unknown.astype(np.float16))

    def __len__(self) -> int:
        return len(self.hashes)

    def entries(self, texts: Iterable[str]) -> Iterator[Entries]:
        """The features of a few texts at a time, in the order of the features' numbers."""
        for batch in batches(texts):
            rows, hashes, counts = _count(batch, self.unknown_scales)
            # Texts share most of their n-grams, so each is looked up once.
            firsts = np.flatnonzero(np.diff(hashes, prepend=~hashes[:1]) != 0)
            hashes, repeats = hashes[firsts], np.diff(firsts, append=len(rows))
            features = np.searchsorted(self.hashes, hashes).clip(max=len(self) - 1)
            known, shapes = self.hashes[features] == hashes, hashes >> SHAPE_SHIFT
            scales = np.where(known, self.scales[features], self.unknown_scales[shapes])
            values = (1 + np.log(counts, dtype=np.float32)) * scales.astype("f").repeat(repeats)
            group = 2 * rows + (shapes == CHARACTERS).repeat(repeats)
            squares = np.bincount(group, values * values) * (1 + (self.unknown_scales[-1] > 0))
            values /= np.sqrt(squares, dtype=np.float32).take(group)
            kept = np.flatnonzero(known.repeat(repeats))
            features = features[known].repeat(repeats[known])
            yield Entries(len(batch), rows.take(kept), features, values.take(kept))


def idf(frequency: np.ndarray, texts: int, recipe: Recipe) -> np.ndarray:
    return (1 + np.log((1 + texts) / (1 + frequency))) ** recipe.idf_power


def _count(batch: list[str], shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row, hash and count of each text's different n-grams of these shapes, sorted by hash."""
    rows, hashes = ngrams(batch, bool(shapes[CHARACTERS]))
    pairs = hashes.astype(np.uint64) << np.uint64(32) | rows.view(np.uint64)
    if not shapes[:CHARACTERS].all():
        pairs = pairs[shapes[hashes >> SHAPE_SHIFT] > 0]
    pairs, counts = np.unique(pairs, return_counts=True)
    rows = pairs.astype(np.uint32).astype(np.int64)
    return rows, (pairs >> np.uint64(32)).astype(np.uint32), counts
