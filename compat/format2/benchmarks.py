"""`train.py` on the benchmarks, before they were tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from mdat import data, machine
from mdat.commands import benchmark as today
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import Recipe
from mdat.model.learner import Context
from mdat.model.model import Model
from mdat.network.backend import as_rows
from mdat.network.learner import task_of
from mdat.runs.scoring import accuracies, run_record
from mdat.runs.trials import Plan
from mdat.table.benchmarks import as_matrix, counts_table, texts_table
from mdat.table.splits import Splits
from mdat.table.table import Table

Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Case:
    inputs: Any
    features: int
    labels: np.ndarray
    domain_of: np.ndarray
    splits: Splits
    domains: Sequence[str]
    variant: Mapping[str, int | str] = field(default_factory=dict)
    unrepeated: np.ndarray | None = None

    def scores(self, predict: Predict, rows: np.ndarray) -> dict[str, dict]:
        correct, scores = predict(rows) == self.labels[rows], {}
        for domain in np.unique(self.domain_of[rows]):
            own = self.domain_of[rows] == domain
            unrepeated = None if self.unrepeated is None else self.unrepeated[rows[own]]
            scores[self.domains[domain]] = accuracies(correct[own], unrepeated)
        return scores

    def result(self, predict: Predict, history: dict, dev_only: bool) -> dict:
        dev = {name: s["accuracy"] for name, s in self.scores(predict, self.splits.dev).items()}
        tested = [self.domains[domain] for domain in np.unique(self.domain_of[self.splits.test])]
        test = dict.fromkeys(tested) if dev_only else self.scores(predict, self.splits.test)
        history = history | {"dev_accuracy": round(fmean(dev.values()), 4)}
        return run_record(self.variant, history, dev, test)


def _case(table: Table, variant: Mapping) -> Case:
    marked = table.label_of, table.domain_of, table.splits, table.domains, variant
    if table.counts is not None:
        return Case(as_rows(table.counts), table.counts.shape[1], *marked)
    seen = set(table.inputs(table.splits.train))
    return Case(table.texts, 0, *marked, np.array([text not in seen for text in table.texts]))


def _table(case: Case) -> Table:
    table = Table(case.inputs, case.labels, case.domain_of, [0, 1], [*case.domains], case.splits)
    if not case.features:
        return table
    return replace(table, texts=(), counts=as_matrix(case.inputs, case.features))


def counts_case(dataset: data.Dataset, domains: Sequence[str]) -> Case:
    return _case(counts_table(dataset, domains), dataset.variant)


def texts_case(files: Mapping[str, data.TextFiles]) -> Case:
    return _case(texts_table(files), {})


def case_task(case: Case, encoder: Any) -> tuple[Any, Any]:
    return task_of(_table(case), encoder)


class Solved(NamedTuple):
    predict: Predict
    model: Any
    history: dict


class Method(NamedTuple):
    train: Callable[..., Solved]
    settings: dict
    prompted: bool


def _solve(learner: Any, case: Case, context: Context) -> Solved:
    table = _table(case)
    model = learner.fit(table, table.splits.seen, context)
    kept = today.network_of(model) if case.features else model
    history = model.training.record | {"peak_memory_mb": machine.peak_memory_mb()}
    return Solved(lambda rows: model.answer(table, rows).argmax(1), kept, history)


def _train(
    learner: Any, case: Case, encoder: Any, name: str, seed: int, plan: Plan, folder: Any
) -> Solved:
    return _solve(learner, case, Context(seed, encoder, None, name, plan.device, folder))


def network_method(learner: Any) -> Method:
    return Method(partial(_train, learner), learner.settings, learner.prompted)


def linear_method(recipe: Recipe) -> Method:
    return network_method(LinearLearner(recipe))


def fit_case(case: Case, recipe: Recipe, encoder: Any, title: str) -> Solved:
    return _solve(LinearLearner(recipe), case, Context(encoder=encoder))


def run_benchmark(method: Method, choice: today.Benchmark, plan: Plan) -> None:
    def run(_: Any, table: Table, variant: Mapping, context: Context, plan: Plan) -> dict:
        case, name, folder = _case(table, variant), context.name, context.checkpoints
        solved = method.train(case, context.encoder, name, context.seed, plan, folder)
        if not isinstance(solved.model, Model):
            folder.save_weights(name, solved.model, [])
        elif plan.out:
            solved.model.save(plan.out / name)
        return case.result(solved.predict, solved.history, plan.dev_only)

    today.run_benchmark(method, choice, plan, run)
