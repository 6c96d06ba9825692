"""From a backend's scores to probabilities and answers, for one label a row or for several.

*Guesses* and *targets* have one form: (rows,) label numbers, or else (rows, labels) booleans.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdat.table.names import Value
from mdat.table.table import Table


@dataclass(frozen=True, eq=False)
class Decision:
    """With no thresholds, a row gets its likeliest label. Else it gets all that reach theirs."""

    thresholds: np.ndarray | None = None  # (labels,) probabilities

    @property
    def several(self) -> bool:
        return self.thresholds is not None

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """A softmax, or with several labels a sigmoid of each score."""
        if self.several:
            return np.exp(-np.logaddexp(0, -scores)).astype(np.float32)
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True), np.float32)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        if self.thresholds is None:
            return probabilities.argmax(1)
        return probabilities >= self.thresholds

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows,): the label's probability, or with several that of the least sure yes or no."""
        if not self.several:
            return probabilities.max(1)
        return np.where(self.decide(probabilities), probabilities, 1 - probabilities).min(1)

    def names(self, guesses: np.ndarray, labels: Sequence[Value]) -> list[Any]:
        """For each row its label, or the list of its labels."""
        if not self.several:
            return [labels[number] for number in guesses.tolist()]
        return [[labels[number] for number in np.flatnonzero(row).tolist()] for row in guesses]

    def targets(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """The right answers. They may name labels that only a test file has."""
        return (table.label_of if table.label_sets is None else table.label_sets)[rows]


def right(targets: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """(rows,): whether each row's answer is right, in all its labels."""
    if targets.ndim == 1:
        return targets == guesses
    known = guesses.shape[1]
    return (targets[:, :known] == guesses).all(1) & ~targets[:, known:].any(1)
