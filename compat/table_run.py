from argparse import Namespace
from collections.abc import Callable

import numpy as np
import torch

from mdat.baseline import fit_baseline
from mdat.commands.recipe import tables_from
from mdat.recipe import scores, table_run
from mdat.recipe.corpus import Corpus
from mdat.recipe.network.count_model import CountModel
from mdat.recipe.network.runs import network_trainer
from mdat.recipe.network.task import Learner, Task
from mdat.recipe.table_run import check_out as check_out
from mdat.recipe.table_run import resume_state as resume_state
from mdat.runs.epochs import Epochs
from mdat.runs.results import Record
from mdat.runs.trials import Plan


def run_table(
    train: Callable[[Task, Epochs], CountModel],
    args: Namespace,
    settings: Record,
    device: torch.device,
) -> None:
    seeds, learner = range(args.seed, args.seed + 1), Learner(train, args.epochs, settings)
    plan = Plan(seeds, args.out, device, None, args.sample, args.dev_only)
    options = table_run.Options(args.encoder, args.overwrite)
    table_run.run_table(network_trainer(learner), tables_from(args), plan, options)


def evaluate(network: CountModel, task: Task, corpus: Corpus, rows: np.ndarray) -> Record:
    baseline = fit_baseline(task, corpus.examples.texts)(rows)
    ours = network.predict(task.inputs, rows).argmax(1)
    domains, names = corpus.domain_of[rows], corpus.scored_domains
    return scores.compare(task.labels[rows], ours, baseline, domains, names)
