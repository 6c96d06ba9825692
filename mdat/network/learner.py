"""Fits the network to a table."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import torch

from mdat.encoder.encode import Encoder
from mdat.fast import stacked
from mdat.model.learner import ALONE, Context
from mdat.model.model import Model, Training
from mdat.network.backend import NetworkBackend, as_rows
from mdat.network.count_model import CountModel
from mdat.network.fit import fit
from mdat.network.ngrams import Ngrams
from mdat.network.settings import NetworkSettings
from mdat.network.task import Task, count_task, text_task
from mdat.paper.epochs import Epochs
from mdat.paper.folder import Folder
from mdat.paper.results import Record
from mdat.table.names import UNLABELLED
from mdat.table.table import Table


@dataclass(frozen=True)
class NetworkLearner:
    train: Callable[[Task, Epochs], CountModel]
    epochs: int
    settings: Record
    needs_dev = True
    prompted = False

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        train, unlabelled = table.labelled(rows), rows[table.label_of[rows] == UNLABELLED]
        table = replace(table, splits=replace(table.splits, train=train, unlabelled=unlabelled))
        task, ngrams = task_of(table, context.encoder)
        device, checkpoints = torch.device(context.device), context.checkpoints or Folder(None, {})
        run = Epochs(context.name, context.seed or 0, self.epochs, device, checkpoints)
        network = self.train(task, run)

        # `bag_linear` gives sparse gradients, on which Adam is lazy, only on a CPU.
        solver = "dense Adam" if stacked.suits(network.private.weight) else "lazy Adam"
        note = (
            f"Self-training on {len(task.guessed)} of the unlabelled rows: the network needs even "
            "classes, and a domain with no labels or a table with few features."
        )
        training = Training(run.history() | {"solver": solver}, [note] if len(unlabelled) else [])
        taught = [table.domains[number] for number in np.unique(table.domain_of[train])]
        others = [name for name in table.domains if name not in taught]
        backend = NetworkBackend(network, ngrams, context.encoder)
        described = table.labels, taught, others, table.columns, table.header
        return Model(backend, *described, training=training)


def learner(recipe: NetworkSettings) -> NetworkLearner:
    return NetworkLearner(partial(fit, recipe=recipe), recipe.epochs, asdict(recipe))


def task_of(table: Table, encoder: Encoder | None) -> tuple[Task, Ngrams | None]:
    """The table's rows as the network's features."""
    marked = table.label_of, table.domain_of, table.splits, len(table.labels)
    if table.counts is None:
        return text_task(table.texts, *marked, encoder)
    return count_task(as_rows(table.counts), np.zeros(table.counts.shape[1], int), *marked), None
