"""The layers of `SharedPrivateEncoder` that follow its transformer, in numpy."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Heads:
    """Each layer is (outputs, inputs + 1), with its bias last."""

    shared: np.ndarray
    private: np.ndarray  # a layer for each slot, which is zero where a domain has no extractor
    hidden: np.ndarray
    output: np.ndarray

    @staticmethod
    def of(network: Any, domains: list[str]) -> "Heads":
        """`domains` names the slots, from 1."""

        def array(layer: Any) -> np.ndarray:
            return np.column_stack([layer.weight.detach().cpu(), layer.bias.detach().cpu()])

        shared = array(network.shared)
        private = np.zeros((1 + len(domains), network.private_size, shared.shape[1]), np.float32)
        for domain, layer in zip(network.domains, network.private, strict=True):
            private[1 + domains.index(domain)] = array(layer)
        return Heads(shared, private, array(network.classifier[1]), array(network.classifier[4]))

    def scores(self, vectors: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """(rows, classes) logits, from the encoder's (rows, width)."""
        vectors = vectors - vectors.mean(1, keepdims=True)
        vectors /= np.sqrt(vectors.var(1, keepdims=True) + 1e-5)
        private = np.empty((len(slots), self.private.shape[1]), np.float32)
        for slot in np.unique(slots):
            private[slots == slot] = _through(self.private[slot], vectors[slots == slot])
        features = np.hstack([_through(self.shared, vectors), private]).clip(min=0)
        return _through(self.output, _through(self.hidden, features).clip(min=0))


def _through(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return inputs @ layer[:, :-1].T + layer[:, -1]
