from argparse import Namespace
from collections.abc import Callable

import torch

from mdat.commands.recipe import add_flags as add_flags
from mdat.commands.recipe import check_flags as check_flags
from mdat.commands.recipe import choice_from
from mdat.recipe import benchmarks
from mdat.recipe.benchmarks import Benchmark as Benchmark
from mdat.recipe.benchmarks import from_counts as from_counts
from mdat.recipe.benchmarks import from_texts as from_texts
from mdat.recipe.count_model import CountModel
from mdat.recipe.task import Learner, Task
from mdat.runs.epochs import Epochs
from mdat.runs.results import Record
from mdat.runs.trials import Plan


def run_benchmark(
    train: Callable[[Task, Epochs], CountModel],
    args: Namespace,
    settings: Record,
    device: torch.device,
) -> None:
    seeds = range(args.seed, args.seed + args.trials)
    plan = Plan(seeds, args.out, device, args.data, args.sample, args.dev_only)
    benchmarks.run_benchmark(Learner(train, args.epochs, settings), choice_from(args), plan)
