"""`train.py` on a table, before a learner was one `fit`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch

from mdat.commands import table as today
from mdat.commands.training import train_and_score
from mdat.format2.tables import Corpus
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import Recipe
from mdat.model.learner import Context, Trained
from mdat.network.backend import NetworkBackend
from mdat.network.learner import task_of
from mdat.review import wrong_labels
from mdat.runs.trials import Plan
from mdat.table.reading import Sources


class Outcome(NamedTuple):
    corpus: Corpus
    trained: Trained
    scored: np.ndarray
    peers: dict[str, np.ndarray]
    results: dict[str, Any]

    @property
    def table(self) -> Any:
        return self.corpus.table


class Trainer(NamedTuple):
    train: Callable[..., Trained]
    settings: dict[str, Any]
    prompted: bool


def _train(
    learner: Any, corpus: Corpus, scored: np.ndarray, encoder: Any, plan: Plan, folder: Any
) -> Trained:
    seed = learner.recipe.seed if isinstance(learner, LinearLearner) else plan.seeds[0]
    context = Context(seed, encoder, None, f"seed-{seed}", plan.device, folder)
    return train_and_score(learner, corpus.table, scored, context, plan)


def linear_trainer(recipe: Recipe) -> Trainer:
    return Trainer(partial(_train, LinearLearner(recipe)), asdict(recipe), prompted=True)


def network_trainer(learner: Any) -> Trainer:
    return Trainer(partial(_train, learner), learner.settings, prompted=False)


def run_table(
    trainer: Trainer, tables: Sources, plan: Plan, options: today.Options
) -> Outcome | None:
    def train(_: Any, table: Any, scored: np.ndarray, context: Context, plan: Plan) -> Trained:
        corpus = Corpus.of(table, tables)
        return trainer.train(corpus, scored, context.encoder, plan, context.checkpoints)

    outcome = today.run_table(trainer, tables, plan, options, train)
    return outcome and Outcome(Corpus.of(outcome.table, tables), *outcome[1:])


def write_suspects(path: Path, corpus: Corpus, rows: np.ndarray, probabilities: np.ndarray) -> None:
    wrong_labels.write_suspects(path, corpus.table, rows, probabilities)


def corpus_task(corpus: Corpus, encoder: Any) -> tuple[Any, Any]:
    return task_of(corpus.table, encoder)


def arrays(network: Any, ngrams: Any) -> dict[str, np.ndarray]:
    return NetworkBackend(network, ngrams).stored().arrays


def predict(
    network: Any, ngrams: Any, texts: Sequence[str], slots: np.ndarray, encoded: np.ndarray
) -> np.ndarray:
    encoder = SimpleNamespace(encode=lambda _: torch.from_numpy(encoded))
    return NetworkBackend(network, ngrams, encoder).probabilities(texts, slots, cached=False)
