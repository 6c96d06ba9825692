from argparse import Namespace
from collections.abc import Callable

import torch

from mdat.commands.recipe import tables_from
from mdat.recipe import table_run
from mdat.recipe.count_model import CountModel
from mdat.recipe.table_run import check_out as check_out
from mdat.recipe.table_run import evaluate as evaluate
from mdat.recipe.table_run import resume_state as resume_state
from mdat.recipe.task import Learner, Task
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
    table_run.run_table(learner, tables_from(args), plan, args.encoder, args.overwrite)
