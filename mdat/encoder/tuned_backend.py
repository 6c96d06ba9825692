"""Serves folders of kind `tuned`: a network over a tuned encoder, beside an n-gram model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdat.linear.backend import LinearBackend
from mdat.linear.expectation import NEVER_SEEN
from mdat.model.decision import Decision
from mdat.model.folder import Stored
from mdat.model.model import MISMATCH

LEAST = 1e-12  # of an n-gram probability, so that its logarithm is finite
# Four layers of (outputs, inputs + 1), `private` for each slot; and the two models' weights.
ARRAYS = [f"tuned.{name}" for name in ("shared", "private", "hidden", "output", "weights")]


@dataclass
class TunedBackend:
    counting: LinearBackend  # which has no encoder
    encoder: Any
    arrays: dict[str, np.ndarray]
    kind = "tuned"

    def scores(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        shared, private, hidden, output, weights = self.arrays.values()
        vectors = self.encoder.encode(texts)
        vectors -= vectors.mean(1, keepdims=True)
        vectors /= np.sqrt(vectors.var(1, keepdims=True) + 1e-5)
        own = np.empty((len(slots), private.shape[1]), np.float32)
        for slot in np.unique(slots):
            own[slots == slot] = _through(private[slot], vectors[slots == slot])
        features = np.hstack([_through(shared, vectors), own]).clip(min=0)
        logits = _through(output, _through(hidden, features).clip(min=0))
        counted = Decision().probabilities(self.counting.scores(texts, slots, False))
        return weights[0] * np.log(counted.clip(min=LEAST)) + weights[1] * logits

    def stored(self) -> Stored:
        counting = self.counting.stored()
        manifest = counting.manifest | {"prompt": self.encoder.prompt}
        return Stored(counting.arrays | self.arrays, manifest, self.encoder)

    @staticmethod
    def restore(stored: Stored) -> "TunedBackend":
        if not stored.encoder:
            raise ValueError(MISMATCH)
        # The n-grams may have a slot for a domain never seen, which this kind does not use.
        spare = len(stored.arrays["bias"]) > len(stored.arrays["tuned.private"])
        manifest = stored.manifest | {"new_domains": [NEVER_SEEN] * spare}
        counting = LinearBackend.restore(replace(stored, manifest=manifest, encoder=None))
        return TunedBackend(counting, stored.encoder, {key: stored.arrays[key] for key in ARRAYS})


def _through(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return inputs @ layer[:, :-1].T + layer[:, -1]
