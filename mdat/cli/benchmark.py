"""Runs `train.py` on the paper's benchmarks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from mdat import data, machine
from mdat.cli.as_network import as_network
from mdat.cli.benchmark_tables import counts_table, texts_table
from mdat.cli.progress import progress_bar
from mdat.encoder.encode import training_encoder
from mdat.errors import notice
from mdat.linear.backend import LinearBackend
from mdat.model.learner import Context, Learner
from mdat.model.model import Model
from mdat.paper.folder import Folder
from mdat.paper.report import benchmark_table
from mdat.paper.results import Record
from mdat.paper.scoring import accuracies, run_record, variant_name
from mdat.paper.trials import Experiment, Plan, run_trials
from mdat.table.table import Table

Variant = Mapping[str, int | str]  # which fold, or which target


@dataclass(frozen=True)
class Benchmark:
    """Which benchmark, and which of its folds or targets."""

    name: str
    folds: Sequence[int] = range(data.FOLDS)
    targets: Sequence[str] = ()  # none stands for all
    encoder: str | None = None


def fit_and_score(
    learner: Learner, table: Table, variant: Variant, context: Context, plan: Plan
) -> Record:
    """One run. Development rows do not train here, as the protocol has it."""
    with progress_bar(context.name) as progress:
        model = learner.fit(table, table.splits.seen, replace(context, progress=progress))
    if table.counts is not None and context.checkpoints:
        context.checkpoints.save_weights(context.name, network_of(model), [])
    elif plan.out:
        model.save(folder := plan.out / context.name)
        notice(f"Saved a model for predict.py in {folder}; its label 1 is positive.")

    def scores(rows: np.ndarray) -> dict[str, Record]:
        return domain_scores(table, rows, model.answer(table, rows).argmax(1))

    splits = table.splits
    dev = {name: s["accuracy"] for name, s in scores(splits.dev).items()}
    tested = dict.fromkeys(table.domain_names(splits.test))
    test = tested if plan.dev_only else scores(splits.test)
    history = model.training.record | {"peak_memory_mb": machine.peak_memory_mb()}
    return run_record(variant, history | {"dev_accuracy": round(fmean(dev.values()), 4)}, dev, test)


def run_benchmark(
    learner: Learner, choice: Benchmark, plan: Plan, run: Callable[..., Record] = fit_and_score
) -> None:
    """Train on every fold or target with every seed, and print the table."""
    domains = data.domains_of(choice.name, plan.sample)
    encoder = training_encoder(choice.encoder, plan.device, learner.prompted)
    digest, cases = _cases(choice, domains, plan)
    settings = {"experiment": f"train {choice.name}", **learner.settings, **plan.record(digest)}
    folder = Folder(plan.out, settings | {"encoder": encoder and encoder.fingerprint()}, domains)

    def complete(case: tuple[Variant, Callable[[], Table]], name: str, seed: int) -> Record:
        variant, load = case
        context = Context(seed, encoder, None, name, plan.device, folder)
        return run(learner, load(), variant, context, plan)

    run_trials(plan, Experiment(folder, {variant_name(c[0]): c for c in cases}, complete))
    print(benchmark_table(folder.settings, folder.runs, domains, choice.name))
    if encoder and not plan.sample:
        print("Our figures use a pretrained encoder; the paper's do not.")


def _cases(
    choice: Benchmark, domains: Sequence[str], plan: Plan
) -> tuple[str, list[tuple[Variant, Callable[[], Table]]]]:
    """The data's hash, and for each fold or target the function that makes its table."""
    if choice.name == "fdu":
        files = data.read_fdu(domains, plan.data, plan.sample)
        return data.text_digest(files), [({}, partial(texts_table, files))]
    parts = choice.folds if choice.name == "amazon" else choice.targets or domains
    datasets = data.load_benchmark(choice.name, parts, domains, plan.data, plan.sample)
    return datasets[0].digest, [(d.variant, partial(counts_table, d, domains)) for d in datasets]


def network_of(model: Model) -> Any:
    backend: Any = model.backend
    if not isinstance(backend, LinearBackend):
        return backend.network
    taught = range(1, len(model.domains) + 1)
    target = len(model.known_domains) if model.unlabelled_domains else 0
    return as_network(backend.linear, backend.ngrams.scales, taught, target)


def domain_scores(table: Table, rows: np.ndarray, guess: np.ndarray) -> dict[str, Record]:
    """Accuracy on these rows; where they are texts, also on those that repeat no training row."""
    correct, unrepeated, scores = guess == table.label_of[rows], None, {}
    if len(table.texts):
        seen = set(table.inputs(table.splits.train))
        unrepeated = np.array([text not in seen for text in table.inputs(rows)])
    for domain in np.unique(table.domain_of[rows]):
        own = table.domain_of[rows] == domain
        fresh = None if unrepeated is None else unrepeated[own]
        scores[table.domains[domain]] = accuracies(correct[own], fresh)
    return scores
