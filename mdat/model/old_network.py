"""Answers with the networks that folders of kind `network` and `.pt` files of kind `counts` hold.

Nothing trains one. Such folders hold hashes from this file, so they must never change.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from mdat.linear.hashing import MULTIPLIER, code_points, mix, word_hashes
from mdat.model.decision import Decision
from mdat.model.folder import Stored
from mdat.model.model import MISMATCH
from mdat.table.names import normalise

if TYPE_CHECKING:
    from mdat.rows import Rows

BITS = 24  # of a hash; one more bit is set on character n-grams
# Where a word n-gram's later words stand, counted from its first, and a salt for those with a gap.
WORD_SHAPES = ((1,), 0), ((1, 2), 0), ((2,), 1), ((3,), 1)


@dataclass
class CountNetwork:
    """A shared layer on tf-idf and one for each domain, beside an encoder's vector; then a head."""

    weights: dict[str, np.ndarray]
    config: dict[str, Any]
    encoder: Any = None
    kind = "network"

    @staticmethod
    def of(weights: dict[str, Any], config: dict[str, Any]) -> "CountNetwork":
        return CountNetwork({name: np.asarray(each) for name, each in weights.items()}, config)

    def logits(self, ids: np.ndarray, counts: np.ndarray, domain: int, vector: Any) -> np.ndarray:
        """Of one row. `domain` counts from 0; any number out of range gets no private layer."""
        w, width = self.weights, self.config["private_features"]
        values = (1 + np.log(counts.astype(float))).clip(min=0) * w["weighting.scales"][ids]
        kinds = w["weighting.kinds"][ids]  # words and characters each get unit length
        values /= np.sqrt(np.bincount(kinds, values**2).clip(min=1e-12))[kinds]
        shared = values @ w["shared.weight"][ids] + w["shared.bias"]
        private, used = np.zeros(self.config["private"]), ids < width
        if 0 <= domain < self.config["domains"]:
            own = values[used] @ w["private.weight"][domain * width + ids[used]]
            private = self.config["private_scale"] * (own + w["private.bias"][domain])
        features = np.concatenate([shared, (vector - w["mean"]) / w["spread"], private])
        return w["classifier.weight"] @ features + w["classifier.bias"]

    def predict(self, rows: "Rows", domain: int | None = None) -> np.ndarray:
        """(rows, classes) probabilities. `domain` is a place among those that had labels."""
        ids, counts = np.asarray(rows.ids), np.asarray(rows.counts)
        own = -1 if domain is None else domain
        found = [self.logits(ids[a:b], counts[a:b], own, ()) for a, b in pairwise(rows.offsets)]
        return Decision().probabilities(np.reshape(found, (-1, self.config["classes"])))

    def scores(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        vectors = np.asarray(self.encoder.encode(texts)) if self.encoder else [()] * len(texts)
        rows = zip(map(self._count, texts), slots - 1, vectors, strict=True)
        return np.array([self.logits(*counted, slot, vector) for counted, slot, vector in rows])

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.weights["ngrams"]).astype(np.int32)

    def _count(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The text's known n-grams, and how often it has each."""
        known = self.weights["ngrams"]
        hashes, counts = np.unique(_hashes(text), return_counts=True)
        ids = self._order.take(known.searchsorted(hashes, sorter=self._order), mode="clip")
        found = known[ids] == hashes
        return ids[found], counts[found].clip(max=255)

    def stored(self) -> Stored:
        return Stored(self.weights, {"network": self.config}, self.encoder)

    @staticmethod
    def restore(stored: Stored) -> "CountNetwork":
        named, config = stored.manifest, stored.manifest["network"]
        sizes = len(named["domains"]), len(named["labels"]), bool(stored.encoder)
        if sizes != (config["domains"], config["classes"], config["encoded"] > 0):
            raise ValueError(MISMATCH)
        return CountNetwork(stored.arrays, config, stored.encoder)


def _hashes(text: str) -> np.ndarray:
    """Of its words, their pairs and triples, and its runs of three to five characters."""
    codes = code_points([f" {normalise(text)} "])
    words, _ = word_hashes(codes)
    found = [_bucket(words)]
    for places, salt in WORD_SHAPES:
        grams = words[: -places[-1]] + np.uint64(salt)
        for later in places:
            grams = mix(grams) + words[later : later + len(grams)]
        found.append(_bucket(grams))
    grams = codes[:-1].astype(np.uint64) * MULTIPLIER + codes[1:]
    for size in 3, 4, 5:
        grams = grams[:-1] * MULTIPLIER + codes[size - 1 :]
        found.append(_bucket(grams) | 1 << BITS)
    return np.concatenate(found)


def _bucket(values: np.ndarray) -> np.ndarray:
    return (values * MULTIPLIER >> np.uint64(64 - BITS)).astype(np.int32)
