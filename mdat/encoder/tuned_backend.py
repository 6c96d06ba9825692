"""A tuned encoder beside the n-gram model, as it is served and saved."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mdat.encoder.heads import Heads
from mdat.linear.backend import LinearBackend
from mdat.linear.scorer import probabilities
from mdat.model.folder import Stored
from mdat.model.model import MISMATCH, Backend

if TYPE_CHECKING:
    from mdat.encoder.encode import Encoder

LEAST = 1e-12  # of an n-gram probability, so that its logarithm is finite


def opinions(counted: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """(rows, classes, 2): the log of the n-grams' probabilities, and the network's logits."""
    return np.dstack([np.log(counted.clip(min=LEAST)), logits])


@dataclass
class TunedBackend:
    counting: Backend  # the n-gram model, which has no encoder
    encoder: "Encoder"
    heads: Heads
    weights: np.ndarray  # of the two `opinions`
    kind = "tuned"

    def probabilities(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        """Nothing is cached: no other model will have this encoder."""
        logits = self.heads.scores(np.asarray(self.encoder.encode(texts)), slots)
        counted = self.counting.probabilities(texts, slots, False)
        return probabilities(opinions(counted, logits) @ self.weights)

    def stored(self) -> Stored:
        counting, own = self.counting.stored(), vars(self.heads) | {"weights": self.weights}
        arrays = counting.arrays | {f"tuned.{name}": array for name, array in own.items()}
        return Stored(arrays, counting.manifest | {"prompt": self.encoder.prompt}, self.encoder)

    @staticmethod
    def restore(stored: Stored) -> "TunedBackend":
        if not stored.encoder:
            raise ValueError(MISMATCH)
        counting = LinearBackend.restore(replace(stored, encoder=None))
        heads = Heads(*(stored.arrays[f"tuned.{field.name}"] for field in fields(Heads)))
        return TunedBackend(counting, stored.encoder, heads, stored.arrays["tuned.weights"])
