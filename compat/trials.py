import sys
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import torch
from torch import nn

from mdat import machine
from mdat.corpora.vectors import WordVectors
from mdat.data import Dataset
from mdat.models import SharedPrivate
from mdat.runs import report, run, trials
from mdat.runs.epochs import Epochs
from mdat.runs.folder import Folder
from mdat.runs.results import Record
from mdat.runs.scoring import accuracies as accuracies
from mdat.runs.scoring import run_record as run_record
from mdat.runs.scoring import score as score
from mdat.runs.scoring import variant_name

# These flags say which runs to do and where. All others change a result, so a folder fixes them.
FREE_FLAGS = ("out", "data", "gpu", "trials", "folds", "target", "embeddings")


class Run(run.Run):
    """A run that is given the parsed flags."""

    def __init__(
        self, dataset: Dataset, seed: int, args: Namespace, device: torch.device, folder: Folder
    ) -> None:
        Epochs.__init__(self, run_name(dataset.variant, seed), seed, args.epochs, device, folder)
        self.dataset, self.args = dataset, args

    @cached_property
    def settings(self) -> Any:
        """What today's scripts read: their constants, under the flags."""
        counts = next(iter(self.dataset.unlabelled.values())).counts is not None
        name = "msuda" if "target" in self.dataset.variant else "train_amazon"
        name = name if counts else "train_fdu"
        script = sys.modules.get(name)  # the program may have changed its constants
        script = script if hasattr(script, "settings") else import_module(f"mdat.{name}")
        given = vars(self.args) | {"vectors": WordVectors(getattr(self.args, "embeddings", None))}
        own = replace(script.settings(), ramp_steps=0)  # as that release had it
        return replace(own, **{f.name: given[f.name] for f in fields(own) if f.name in given})

    def result(self, model: nn.Module) -> Record:
        return super().result(model, self.args.dev_only)


def run_name(variant: Mapping[str, object], seed: int) -> str:
    return f"{variant_name(variant)}-seed-{seed}".removeprefix("-")


def constants(script: Mapping[str, Any]) -> Record:
    """The numbers at the top of a script, so that editing one counts as a change of settings."""
    return {
        name.lower(): value
        for name, value in script.items()
        if name.isupper() and isinstance(value, int | float | tuple) and name != "RAMP_STEPS"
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

    def complete(dataset: Dataset, name: str, seed: int) -> Record:
        run = Run(dataset, seed, args, device, folder)
        model = train(run)
        folder.save_weights(name, model, dataset.vocabulary)
        return run.result(model)

    plan = trials.Plan(range(args.seed, args.seed + args.trials), device=device)
    cases = {variant_name(dataset.variant): dataset for dataset in datasets}
    trials.run_trials(plan, trials.Experiment(folder, cases, complete))
    print_table(folder, experiment)


def print_table(folder: Folder, benchmark: str) -> None:
    print(report.benchmark_table(folder.settings, folder.runs, folder.domains, benchmark))
