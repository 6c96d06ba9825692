"""What the command and the estimator need of a way to train, and which one they choose."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from mdat.model.model import Model
from mdat.table.table import Table

if TYPE_CHECKING:
    from mdat.encoder.encode import Encoder
    from mdat.linear.settings import Recipe

Progress = Callable[[float], object]  # is told the share of the fit that has just been done


@dataclass(frozen=True)
class Context:
    """What a caller lends to one fit."""

    seed: int | None = None  # in place of the learner's own
    encoder: "Encoder | None" = None
    progress: Progress | None = None
    resume: Path | None = None  # a folder, maybe not yet made, for a long fit's checkpoint


ALONE = Context()


class Learner(Protocol):
    @property
    def settings(self) -> dict[str, Any]:
        """All that shapes its results, but the seed."""

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        """A model of these rows, some of which may have no label."""


def learner_for(recipe: "Recipe", fine_tune: bool) -> Learner:
    from mdat.linear.fit import LinearLearner  # which imports this file

    if not fine_tune:
        return LinearLearner(recipe)
    from mdat.encoder.tuned_fit import TunedLearner

    return TunedLearner(LinearLearner(recipe))


def encoder_for(name: str | None, table: Table, device: Any) -> tuple["Encoder | None", str]:
    """The encoder of that name, if any; for "auto", one that suits the table, and why."""
    if not name:
        return None, ""
    from mdat.encoder.encode import training_encoder

    if name != "auto":
        return training_encoder(name, device), ""
    from mdat.encoder.auto import choose_encoder

    texts = [table.texts[row] for row in table.own_rows] or [str(label) for label in table.labels]
    name, why = choose_encoder(texts)
    return training_encoder(name, device), why
