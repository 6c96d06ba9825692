"""Texts as weighted n-gram counts. Needs only numpy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from mdat.linear.hashing import CHARACTERS, SHAPE_SHIFT, batches, ngrams
from mdat.linear.settings import Recipe

PIECE = 2_000_000  # characters whose n-grams one task counts
COUNTED = 20_000_000  # characters; a larger table's n-grams are chosen from a sample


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
    # For updates: how many training texts held each n-gram, and how many there were.
    holders: np.ndarray | None = None
    texts: float = 0

    @staticmethod
    def fit(texts: Sequence[str], recipe: Recipe, spread: Callable | None = None) -> "Vocabulary":
        """The n-grams that the most texts hold, each scaled by its shape and its idf.

        `spread` runs tasks and gives their results, as `jobs.spread` does.
        """
        lengths = np.array([len(text) for text in texts], np.int64)
        order = np.random.RandomState(0).permutation(len(texts))
        sample = order[: np.searchsorted(lengths[order].cumsum(), COUNTED) + 1]
        shapes = np.array(recipe.shapes, np.float32)
        if np.median(lengths) > recipe.long_text:
            shapes[CHARACTERS] = 0
        pieces = np.array_split(sample, lengths[sample].sum() // PIECE + 1)
        tasks = (partial(_holders, [texts[row] for row in rows], shapes) for rows in pieces)
        found, counts = zip(*(spread(tasks) if spread else map(call, tasks)), strict=True)
        hashes, places = np.unique(np.concatenate(found), return_inverse=True)
        frequency = np.bincount(places, np.concatenate(counts)).astype(np.int64)
        common = np.flatnonzero((frequency > 1) | (hashes >> SHAPE_SHIFT != CHARACTERS))
        # Among equally common n-grams, the low bits of the hash choose without favouring a shape.
        ranks = np.lexsort((hashes[common] & np.uint32(0xFFFF), -frequency[common]))
        kept = np.sort(common[ranks[: recipe.ngrams]])
        scales = shapes[hashes[kept] >> SHAPE_SHIFT] * idf(frequency[kept], len(sample), recipe)
        unknown = shapes * idf(np.ones(1), len(sample), recipe)
        holders = frequency[kept].astype(np.min_scalar_type(len(sample)))
        scales, unknown = scales.astype(np.float16), unknown.astype(np.float16)
        return Vocabulary(hashes[kept], scales, unknown, holders, float(len(sample)))

    def arrays(self) -> dict[str, np.ndarray]:
        """By the names that a model folder gives them."""
        return {name: np.asarray(a) for name, a in vars(self).items() if a is not None}

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "Vocabulary":
        counted = arrays.get("holders"), float(arrays.get("texts", 0))
        return Vocabulary(arrays["hashes"], arrays["scales"], arrays["unknown_scales"], *counted)

    def joined(self, new: "Vocabulary") -> "Vocabulary":
        """A new n-gram keeps the scale that it had as an unknown one, so no old feature changes."""
        hashes = np.union1d(self.hashes, new.hashes)
        places, (counted, texts) = np.searchsorted(hashes, self.hashes), self._counts()
        scales, holders = (
            self.unknown_scales[hashes >> SHAPE_SHIFT],
            np.ones_like(hashes, counted.dtype),
        )
        scales[places], holders[places] = self.scales, counted
        return Vocabulary(hashes, scales, self.unknown_scales, holders, texts)

    def _counts(self) -> tuple[np.ndarray, float]:
        """A folder from before the counts were saved has them in its idf, whose power was 0.5."""
        if self.holders is not None:
            return self.holders, self.texts
        unknown = self.unknown_scales.astype(float)  # the scale of what one text held
        shares = self.scales / unknown[self.hashes >> SHAPE_SHIFT]
        holders = 2 * np.exp(unknown[0] ** 2 * (1 - shares**2)) - 1
        return holders.astype(np.float32), 2 * np.exp(unknown[0] ** 2 - 1) - 1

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


@dataclass(frozen=True)
class CountScales:
    """Weighs Amazon's ready-made counts, a scipy matrix, as `Vocabulary` weighs words."""

    scales: np.ndarray

    @staticmethod
    def fit(counts: Any, recipe: Recipe) -> "CountScales":
        rows, features = counts.shape
        return CountScales(idf(np.bincount(counts.indices, minlength=features), rows, recipe))

    def weigh(self, counts: Any) -> Any:
        from sklearn.preprocessing import normalize

        x = counts.copy()
        x.data = ((1 + np.log(x.data)) * self.scales[x.indices]).astype(np.float32)
        return normalize(x)

    def entries(self, counts: Any) -> Iterator[Entries]:
        x = self.weigh(counts).tocoo()
        yield Entries(x.shape[0], x.row, x.col, x.data)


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


def _holders(texts: list[str], shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The n-grams' hashes, and how many texts hold each."""
    found = [_count(batch, shapes)[1] for batch in batches(texts)]
    return np.unique(np.concatenate([np.zeros(0, np.uint32), *found]), return_counts=True)
