"""The default model as it is served and saved. Without an encoder, it needs only numpy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdat.errors import UserError
from mdat.linear import kernel
from mdat.linear.features import Vocabulary
from mdat.linear.scorer import Linear, probabilities
from mdat.model.folder import Stored
from mdat.model.model import MISMATCH, Model

if TYPE_CHECKING:
    from mdat.encoder.encode import Encoder

NO_ROWS = np.zeros((0, 2), np.uint64)


@dataclass
class LinearBackend:
    linear: Linear
    ngrams: Any  # a `Vocabulary`; on Amazon's ready-made counts, their `CountScales`
    encoder: "Encoder | None" = None
    added: np.ndarray = field(default_factory=NO_ROWS.copy)  # the `row_hashes` of its updates
    kind = "linear"

    @property
    def network(self) -> Linear:
        """Its released name."""
        return self.linear

    def encoded(self, texts: Sequence[str], cached: bool = False) -> np.ndarray | None:
        if not self.encoder:
            return None
        return np.asarray((self.encoder.encode_cached if cached else self.encoder.encode)(texts))

    def probabilities(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        found = self._scores(texts, slots, cached)
        return probabilities(found * self.linear.factors(found, slots))

    def _scores(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        plain = isinstance(self.ngrams, Vocabulary) and not self.encoder
        if plain and len(slots) >= kernel.FEWEST and kernel.available():
            return self._kernel.scores(texts, slots)
        scores, start, encoded = [], 0, self.encoded(texts, cached)
        for entries in self.ngrams.entries(texts):
            rows = slice(start, start + entries.height)
            own = None if encoded is None else encoded[rows]
            scores.append(self.linear.scores(entries, slots[rows], own))
            start = rows.stop
        return np.concatenate(scores)

    @cached_property
    def _kernel(self) -> kernel.Kernel:
        return kernel.Kernel(self.linear, self.ngrams)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    def stored(self) -> Stored:
        arrays = self.linear.arrays() | self.ngrams.arrays() | {"added": self.added}
        return Stored(arrays, {"prompt": self.encoder.prompt if self.encoder else ""}, self.encoder)

    @staticmethod
    def restore(stored: Stored) -> "LinearBackend":
        linear, named = Linear.from_arrays(stored.arrays), stored.manifest
        slots = 1 + len(named["domains"]) + len(named["unlabelled_domains"])
        encoded = linear.shared_encoded.shape[1] > 0
        sizes = [(slots + 1, len(named["labels"]))]  # with the slot for a domain never seen
        if not named.get("new_domains"):
            sizes.append((slots, len(named["labels"])))
        if linear.bias.shape not in sizes or encoded != bool(stored.encoder):
            raise ValueError(MISMATCH)
        vocabulary, added = (
            Vocabulary.from_arrays(stored.arrays),
            stored.arrays.get("added", NO_ROWS),
        )
        return LinearBackend(linear, vocabulary, stored.encoder, added)


def linear_backend(model: Model, purpose: str) -> LinearBackend:
    if model.backend.kind == "tuned":
        raise UserError(
            f"only a linear model can {purpose}, and this one has a tuned encoder: train on "
            "all the rows without --fine-tune"
        )
    if not isinstance(model.backend, LinearBackend):
        raise UserError(
            f"only the default, linear model can {purpose}, and this one is a network: train "
            "it again with train.py, and without --network, --epochs, --alpha or --beta"
        )
    return model.backend
