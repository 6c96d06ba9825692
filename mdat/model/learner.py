"""What the commands need of a way to train, and what they make of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from mdat.model.model import DomainGains, Model
from mdat.table.table import Table

if TYPE_CHECKING:
    import torch

    from mdat.encoder.encode import Encoder
    from mdat.paper.folder import Folder

Progress = Callable[[float], object]  # is told the share of the fit that has just been done


@dataclass(frozen=True)
class Context:
    """What a caller lends to one fit."""

    seed: int | None = None  # in place of the learner's own
    encoder: "Encoder | None" = None
    progress: Progress | None = None
    # For a learner that has epochs:
    name: str = "seed-0"
    device: "torch.device | str" = "cpu"
    checkpoints: "Folder | None" = None


ALONE = Context()


class Learner(Protocol):
    @property
    def settings(self) -> dict[str, Any]:
        """All that shapes its results, but the seed."""

    @property
    def needs_dev(self) -> bool:
        """Whether it reads the table's development rows. If not, they may train."""

    @property
    def prompted(self) -> bool:
        """Whether an encoder gets its usual prompt."""

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        """A model of these rows, some of which may have no label."""


class Trained(NamedTuple):
    """A learner's work on a user's table."""

    probabilities: np.ndarray  # of the scored rows
    rows: np.ndarray  # the labelled rows that it learned from, as the baselines will
    model: Model  # the one to save
    run: dict[str, Any]  # for results.json
    # The labelled rows that can be judged, and probabilities from models that never saw each.
    opinions: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None
    transfer: Callable[[], DomainGains] | None = None  # of `rows`
    notes: Sequence[str] = ()  # on the unlabelled rows


class Outcome(NamedTuple):
    """A finished run, whose model is saved."""

    table: Table
    trained: Trained
    scored: np.ndarray  # the rows
    peers: dict[str, np.ndarray]  # each baseline's labels for them
    results: dict[str, Any]
