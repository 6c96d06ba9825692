"""The network on a user's table, and on the benchmarks."""

from functools import partial

import numpy as np

from mdat.fast import stacked
from mdat.pretrained.encode import Encoder
from mdat.recipe.benchmarks import Case, Method, Solved
from mdat.recipe.corpus import Corpus
from mdat.recipe.fit import COLUMNS
from mdat.recipe.network.count_model import CountModel
from mdat.recipe.network.ngrams import Ngrams
from mdat.recipe.network.task import Learner, Task, count_task, text_task
from mdat.recipe.saved_model import Model
from mdat.recipe.table_run import Trained, Trainer
from mdat.runs.epochs import Epochs
from mdat.runs.folder import Folder
from mdat.runs.results import Record
from mdat.runs.trials import Plan


def network_trainer(learner: Learner) -> Trainer:
    return Trainer(partial(_train_table, learner), learner.settings, prompted=False)


def network_method(learner: Learner) -> Method:
    return Method(partial(_train_case, learner), learner.settings, prompted=False)


def corpus_task(corpus: Corpus, encoder: Encoder | None) -> tuple[Task, Ngrams]:
    marked = corpus.label_of, corpus.domain_of, corpus.splits
    return text_task(corpus.examples.texts, *marked, len(corpus.labels), encoder)


def case_task(case: Case, encoder: Encoder | None) -> tuple[Task, Ngrams | None]:
    marked = case.labels, case.domain_of, case.splits
    if case.features:
        return count_task(case.inputs, np.zeros(case.features, int), *marked, 2), None
    return text_task(case.inputs, *marked, 2, encoder)


def _history(run: Epochs, network: CountModel) -> Record:
    """`bag_linear` gives sparse gradients, on which Adam is lazy, only on a CPU."""
    lazy = not stacked.suits(network.private.weight)
    return run.history() | {"solver": "lazy Adam" if lazy else "dense Adam"}


def _train_table(
    learner: Learner,
    corpus: Corpus,
    scored: np.ndarray,
    encoder: Encoder | None,
    plan: Plan,
    folder: Folder,
) -> Trained:
    (task, ngrams), (seed,) = corpus_task(corpus, encoder), plan.seeds
    if len(task.splits.unlabelled):
        print(
            f"Self-training on {len(task.guessed)} of the unlabelled rows: the network needs even "
            "classes, and a domain with no labels or a table with few features."
        )
    run = Epochs(f"seed-{seed}", seed, learner.epochs, plan.device, folder)
    network = learner.train(task, run)
    model = Model(network, ngrams, encoder, **corpus.description())
    probabilities = network.predict(task.inputs, scored)
    return Trained(probabilities, task.splits.train, model, _history(run, network))


def _train_case(
    learner: Learner,
    case: Case,
    encoder: Encoder | None,
    name: str,
    seed: int,
    plan: Plan,
    folder: Folder,
) -> Solved:
    task, ngrams = case_task(case, encoder)
    run = Epochs(name, seed, learner.epochs, plan.device, folder)
    network = learner.train(task, run)
    model: Model | CountModel = network
    if ngrams is not None:
        columns = {role: role for role in COLUMNS}
        model = Model(network, ngrams, encoder, [0, 1], list(case.domains), [], columns, True)
    return Solved(
        lambda r: network.predict(task.inputs, r).argmax(1), model, _history(run, network)
    )
