from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from mdat import data
from mdat.commands.recipe import add_flags as add_flags
from mdat.commands.recipe import check_flags as check_flags
from mdat.commands.recipe import choice_from
from mdat.pretrained.encode import Encoder
from mdat.recipe import benchmarks
from mdat.recipe.network.count_model import CountModel
from mdat.recipe.network.ngrams import Ngrams
from mdat.recipe.network.runs import case_task, network_method
from mdat.recipe.network.task import Learner, Task
from mdat.runs.epochs import Epochs
from mdat.runs.results import Record
from mdat.runs.trials import Plan


@dataclass(frozen=True)
class Benchmark:
    task: Task
    domains: Sequence[str]
    variant: Mapping[str, int | str] = field(default_factory=dict)
    ngrams: Ngrams | None = None
    unrepeated: np.ndarray | None = None

    def scores(self, model: CountModel, rows: np.ndarray) -> dict[str, Record]:
        return self._case().scores(self._predictor(model), rows)

    def result(self, model: CountModel, run: Epochs, dev_only: bool) -> Record:
        return self._case().result(self._predictor(model), run.history(), dev_only)

    def _predictor(self, model: CountModel) -> benchmarks.Predict:
        return lambda rows: model.predict(self.task.inputs, rows).argmax(1)

    def _case(self) -> benchmarks.Case:
        marked = self.task.labels, self.task.domain_of, self.task.splits
        return benchmarks.Case(None, 0, *marked, self.domains, self.variant, self.unrepeated)


def from_counts(dataset: data.Dataset, domains: Sequence[str]) -> Benchmark:
    task, _ = case_task(benchmarks.counts_case(dataset, domains), None)
    return Benchmark(task, domains, dataset.variant)


def from_texts(files: Mapping[str, data.TextFiles], encoder: Encoder | None) -> Benchmark:
    case = benchmarks.texts_case(files)
    task, ngrams = case_task(case, encoder)
    return Benchmark(task, case.domains, {}, ngrams, case.unrepeated)


def run_benchmark(
    train: Callable[[Task, Epochs], CountModel],
    args: Namespace,
    settings: Record,
    device: torch.device,
) -> None:
    seeds = range(args.seed, args.seed + args.trials)
    plan = Plan(seeds, args.out, device, args.data, args.sample, args.dev_only)
    method = network_method(Learner(train, args.epochs, settings))
    benchmarks.run_benchmark(method, choice_from(args), plan)
