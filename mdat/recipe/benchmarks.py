"""The paper's benchmarks as tasks for `train.py`, split by the protocol of the paper's scripts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from mdat import data
from mdat.errors import notice
from mdat.fast.rows import Rows
from mdat.losses import UNLABELLED
from mdat.pretrained.encode import Encoder
from mdat.recipe.count_model import CountModel
from mdat.recipe.ngrams import Ngrams
from mdat.recipe.saved_model import Model
from mdat.recipe.splits import Splits
from mdat.recipe.task import Learner, Task, count_task, text_task
from mdat.runs.epochs import Epochs
from mdat.runs.folder import Folder
from mdat.runs.report import benchmark_table
from mdat.runs.results import Record
from mdat.runs.scoring import accuracies, run_record, variant_name
from mdat.runs.trials import Experiment, Plan, run_trials


@dataclass(frozen=True)
class Benchmark:
    """One fold or target, or all of FDU-MTL."""

    task: Task
    domains: Sequence[str]  # the names of `task.domain_of`
    variant: Mapping[str, int | str] = field(default_factory=dict)
    ngrams: Ngrams | None = None  # where the rows were text
    unrepeated: np.ndarray | None = None  # for each row: its text is in no training row

    def scores(self, model: CountModel, rows: np.ndarray) -> dict[str, Record]:
        """Accuracy on these rows, by domain."""
        task = self.task
        correct = model.predict(task.inputs, rows).argmax(1) == task.labels[rows]
        scores = {}
        for domain in np.unique(task.domain_of[rows]):
            own = task.domain_of[rows] == domain
            unrepeated = None if self.unrepeated is None else self.unrepeated[rows[own]]
            scores[self.domains[domain]] = accuracies(correct[own], unrepeated)
        return scores

    def result(self, model: CountModel, run: Epochs, dev_only: bool) -> Record:
        """The finished run as `results.json` holds it. Only this reads test rows."""
        splits = self.task.splits
        dev = {name: scores["accuracy"] for name, scores in self.scores(model, splits.dev).items()}
        tested = [self.domains[domain] for domain in np.unique(self.task.domain_of[splits.test])]
        test = dict.fromkeys(tested) if dev_only else self.scores(model, splits.test)
        history = run.history() | {"dev_accuracy": round(fmean(dev.values()), 4)}
        return run_record(self.variant, history, dev, test)


def from_counts(dataset: data.Dataset, domains: Sequence[str]) -> Benchmark:
    """An Amazon fold or an adaptation target."""
    unlabelled = {
        domain: data.Split(rows, torch.full((len(rows),), UNLABELLED))
        for domain, rows in dataset.unlabelled.items()
    }
    groups = [
        (split, domains.index(domain), part)
        for part, splits in enumerate((dataset.train, unlabelled, dataset.dev, dataset.test))
        for domain, split in splits.items()
    ]
    splits, *marks = zip(*groups, strict=True)
    domain_of, part_of = (np.repeat(mark, [len(split.rows) for split in splits]) for mark in marks)
    counts = Rows.join([split.rows for split in splits])
    labels = torch.cat([split.labels for split in splits]).numpy()
    task = count_task(counts, np.zeros(dataset.inputs, int), labels, domain_of, _splits(part_of), 2)
    return Benchmark(task, domains, dataset.variant)


def from_texts(
    files: Mapping[str, data.TextFiles], encoder: Encoder | None, pairs_only: bool = False
) -> Benchmark:
    """FDU-MTL."""
    rows = []
    for domain, file in enumerate(files.values()):
        unlabelled = file.unlabelled, [UNLABELLED] * len(file.unlabelled)
        for part, labelled in enumerate((file.train, unlabelled, file.dev, file.test)):
            rows += [(text, label, domain, part) for text, label in zip(*labelled, strict=True)]
    texts, *marks = zip(*rows, strict=True)
    labels, domain_of, part_of = map(np.array, marks)
    task, ngrams = text_task(texts, labels, domain_of, _splits(part_of), 2, encoder, pairs_only)
    seen = {texts[row] for row in task.splits.train}
    return Benchmark(task, list(files), {}, ngrams, np.array([text not in seen for text in texts]))


@dataclass(frozen=True)
class Choice:
    """Which benchmark, and which of its folds or targets."""

    name: str
    folds: Sequence[int] = range(data.FOLDS)
    targets: Sequence[str] = ()  # none stands for all
    encoder: str | None = None
    pairs_only: bool = False  # leave out the word triples and the pairs with a gap


def run_benchmark(learner: Learner, choice: Choice, plan: Plan) -> None:
    """Train on every fold or target with every seed, and print the table."""
    domains = data.domains_of(choice.name, plan.sample)
    encoder = Encoder(choice.encoder, plan.device) if choice.encoder else None
    cases: dict[str, Callable[[], Benchmark]]  # each makes its features
    if choice.name == "fdu":
        files = data.read_fdu(domains, plan.data, plan.sample)
        digest = data.text_digest(files)
        cases = {"": cache(partial(from_texts, files, encoder, choice.pairs_only))}
    else:
        parts = choice.folds if choice.name == "amazon" else choice.targets or domains
        datasets = data.load_benchmark(choice.name, parts, domains, plan.data, plan.sample)
        digest = datasets[0].digest
        cases = {variant_name(d.variant): partial(from_counts, d, domains) for d in datasets}
    settings = {"experiment": f"train {choice.name}", **learner.settings, **plan.record(digest)}
    folder = Folder(plan.out, settings | {"encoder": encoder and encoder.fingerprint()}, domains)

    def complete(load: Callable[[], Benchmark], name: str, seed: int) -> Record:
        run, benchmark = Epochs(name, seed, learner.epochs, plan.device, folder), load()
        model = learner.train(benchmark.task, run)
        if benchmark.ngrams is None:
            folder.save_weights(name, model, [])
        elif plan.out:
            _save(model, benchmark.ngrams, encoder, domains, plan.out / name)
        return benchmark.result(model, run, plan.dev_only)

    run_trials(plan, Experiment(folder, cases, complete))
    print(benchmark_table(folder.settings, folder.runs, domains, choice.name))
    if encoder and not plan.sample:
        print("Our figures use a pretrained encoder; the paper's do not.")


def _save(
    network: CountModel, ngrams: Ngrams, encoder: Encoder | None, domains: list[str], folder: Path
) -> None:
    columns = {role: role for role in ("text", "label", "domain")}
    Model(network, ngrams, encoder, [0, 1], domains, [], columns, header=True).save(folder)
    notice(f"Saved a model for predict.py in {folder}; its label 1 is positive.")


def _splits(part_of: np.ndarray) -> Splits:
    """`part_of` numbers each row's part in the order of the fields of `Splits`."""
    return Splits(*(np.flatnonzero(part_of == part) for part in range(5)))
