"""The default model as it is served and saved. Without an encoder, it needs only numpy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdat.errors import UserError
from mdat.linear import kernel
from mdat.linear.expectation import NEVER_SEEN
from mdat.linear.features import Vocabulary
from mdat.linear.memory import Memory
from mdat.linear.scorer import Linear
from mdat.model.folder import Stored
from mdat.model.model import MISMATCH, Model

if TYPE_CHECKING:
    from mdat.encoder.encode import Encoder


@dataclass
class LinearBackend:
    linear: Linear
    ngrams: Any  # a `Vocabulary`; on Amazon's ready-made counts, their `CountScales`
    encoder: "Encoder | None" = None
    memory: Memory = field(default_factory=Memory)
    kind = "linear"

    def encoded(self, texts: Sequence[str], cached: bool = False) -> np.ndarray | None:
        if not self.encoder:
            return None
        return np.asarray((self.encoder.encode_cached if cached else self.encoder.encode)(texts))

    def scores(self, texts: Any, slots: np.ndarray, cached: bool = False) -> np.ndarray:
        scores = self.uncalibrated(texts, slots, self.encoded(texts, cached))
        return scores * self.linear.factors(scores, slots).astype(np.float32)

    def uncalibrated(self, texts: Any, slots: np.ndarray, encoded: np.ndarray | None) -> np.ndarray:
        linear, start = self.linear, 0
        scores = linear.bias[slots].astype(np.float32)
        if encoded is not None:
            scores += linear.encoded_scores(encoded, slots)
        many = isinstance(self.ngrams, Vocabulary) and len(slots) >= kernel.FEWEST
        if many and kernel.available():
            return scores + self._kernel.ngram_scores(texts, slots)
        for entries in self.ngrams.entries(texts):
            rows = slice(start, start := start + entries.height)
            scores[rows] += linear.ngram_scores(entries, slots[rows])
        return scores

    @cached_property
    def _kernel(self) -> kernel.Kernel:
        return kernel.Kernel(self.linear, self.ngrams)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    def stored(self) -> Stored:
        arrays = self.linear.arrays() | self.ngrams.arrays() | self.memory.arrays()
        return Stored(arrays, {"prompt": self.encoder.prompt if self.encoder else ""}, self.encoder)

    @staticmethod
    def restore(stored: Stored) -> "LinearBackend":
        linear, named = Linear.from_arrays(stored.arrays), stored.manifest
        slots = 1 + len(named["domains"]) + len(named["unlabelled_domains"])
        slots += NEVER_SEEN in named.get("new_domains", ())
        encoded = linear.shared_encoded.shape[1] > 0
        if linear.bias.shape != (slots, len(named["labels"])) or encoded != bool(stored.encoder):
            raise ValueError(MISMATCH)
        vocabulary = Vocabulary.from_arrays(stored.arrays)
        return LinearBackend(linear, vocabulary, stored.encoder, Memory.from_arrays(stored.arrays))


def linear_backend(model: Model, purpose: str) -> LinearBackend:
    if not isinstance(model.backend, LinearBackend):
        raise UserError(
            f"only the default, linear model can {purpose}, and this one is a network: train "
            "it again with train.py"
        )
    return model.backend
