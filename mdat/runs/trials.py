"""Runs one of the paper's experiments: every fold or target with every seed, then the scores."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import nn

from mdat import machine
from mdat.corpora.published import PAPER
from mdat.data import Batches, Dataset, Split
from mdat.fast.rows import Batch
from mdat.models import SharedPrivate
from mdat.runs import report
from mdat.runs.epochs import Epochs, Part
from mdat.runs.folder import Folder, Record
from mdat.runs.jobs import Job, complete_jobs

# These flags say which runs to do and where. All others change a result, so a folder fixes them.
FREE_FLAGS = ("out", "data", "gpu", "trials", "folds", "target", "embeddings")


class Run(Epochs):
    """One seed on one dataset. A script's `train` builds a model and loops over `steps`."""

    def __init__(
        self, dataset: Dataset, seed: int, args: Namespace, device: torch.device, folder: Folder
    ) -> None:
        super().__init__(run_name(dataset.variant, seed), seed, args.epochs, device, folder)
        self.dataset, self.args = dataset, args

    def steps(
        self, batch_size: int, model: nn.Module, *others: Part
    ) -> Iterator[tuple[float, Batch]]:
        """Every step's share of the training done, and its batch. See `Epochs.iterate`."""
        draw = Batches(self.dataset, batch_size, self.seed, self.device)
        length = self.dataset.steps_per_epoch(batch_size)
        return self.iterate(length, draw, lambda: fmean(self._dev(model).values()), model, *others)

    def result(self, model: nn.Module) -> Record:
        """The finished run as `results.json` holds it. Only this reads test rows."""
        dev = self._dev(model)
        test = {
            domain: None if self.args.dev_only else score(model, domain, split)
            for domain, split in self.dataset.test.items()
        }
        return run_record(self.dataset.variant, self.history(), dev, test)

    def _dev(self, model: nn.Module) -> dict[str, float]:
        """In adaptation, the sources' rows are scored as the target's will be."""
        target = str(self.dataset.variant.get("target", ""))
        splits = self.dataset.dev.items()
        return {d: score(model, target or d, split)["accuracy"] for d, split in splits}


def run_name(variant: Mapping[str, object], seed: int) -> str:
    return "-".join(f"{key}-{value}" for key, value in {**variant, "seed": seed}.items())


def run_record(
    variant: Mapping[str, object],
    history: Record,
    dev: Mapping[str, float],
    test: Mapping[str, Record | None],
) -> Record:
    """A run's entry in `results.json`. `test` has None for a domain that was not scored."""
    domains = {
        # A target has no development rows: the sources' average chose its epoch.
        domain: {"dev_accuracy": dev.get(domain, history["dev_accuracy"])}
        | (scores or {"accuracy": None})
        for domain, scores in test.items()
    }
    tested = [scores["accuracy"] for scores in test.values() if scores]
    accuracy = round(fmean(tested), 4) if tested else None
    return {**variant, "accuracy": accuracy, "domains": domains, **history}


def score(model: Any, domain: str, split: Split) -> Record:
    """`model` is anything with the `predict` of `SharedPrivate`."""
    correct = model.predict(split.rows, domain).argmax(1).cpu() == split.labels
    unrepeated = None if split.unrepeated is None else split.unrepeated.numpy()
    return accuracies(correct.numpy(), unrepeated)


def accuracies(correct: np.ndarray, unrepeated: np.ndarray | None = None) -> Record:
    """Accuracy in percent; where repeats are marked, also on the rows that are none."""
    subsets = {"accuracy": correct}
    if unrepeated is not None:
        subsets["unrepeated_accuracy"] = correct[unrepeated]
    return {
        name: round(100 * int(hits.sum()) / len(hits), 4) if len(hits) else None
        for name, hits in subsets.items()
    }


def constants(script: Mapping[str, Any]) -> Record:
    """The numbers at the top of a script, so that editing one counts as a change of settings."""
    return {
        name.lower(): value
        for name, value in script.items()
        if name.isupper() and isinstance(value, int | float | tuple)
    }


def run_trials(
    experiment: str,
    train: Callable[[Run], SharedPrivate],
    datasets: Sequence[Dataset],
    args: Namespace,
    settings: Mapping[str, Any],
) -> None:
    """Train on every dataset with every seed, skipping finished runs, and print the table.

    `settings` holds what shapes a result besides the flags.
    """
    device = machine.choose_device(args.gpu)
    machine.tune_process()
    if device.type == "cuda" and "dense_adam" in args:
        args.dense_adam = True
    flags = {name: value for name, value in vars(args).items() if name not in FREE_FLAGS}
    digest = datasets[0].digest[:16]
    settings = {"experiment": experiment, **settings, **flags, "data_hash": digest}
    folder = Folder(args.out, settings, args.domains)

    def complete(dataset: Dataset, seed: int) -> Record:
        run = Run(dataset, seed, args, device, folder)
        torch.manual_seed(seed)
        model = train(run)
        folder.save_weights(run.name, model, dataset.vocabulary)
        return run.result(model)

    complete_jobs(
        Job(folder, run_name(dataset.variant, seed), partial(complete, dataset, seed))
        for seed in range(args.seed, args.seed + args.trials)
        for dataset in datasets
    )
    print_table(folder, experiment)


def print_table(folder: Folder, benchmark: str) -> None:
    settings = folder.settings
    source = "generated sample data" if settings["sample"] else "the benchmark"
    names = ", ".join(run["name"] for run in folder.runs)
    print(f"{settings['experiment']} on {source}: accuracy in percent, over {names}")
    if settings["dev_only"] and "target" in folder.runs[0]:
        print("Each target's figure is that of its sources' development rows.")
    summary = report.summarise(folder.runs, folder.domains)
    print(report.table(summary, {} if settings["sample"] else PAPER[benchmark]))
