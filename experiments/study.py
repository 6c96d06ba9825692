"""Runs methods on the benchmarks under one protocol, for the scripts that compare them.

A method's runs are kept in --out/<benchmark>/<method>/, so scripts that are given one --out
share the runs that they have in common.
"""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import torch

import data
import msuda
import train_amazon
import train_fdu
from experiments import paired
from experiments.methods.networks import shared_features
from mdat import machine
from mdat.align import align
from mdat.corpora import generated
from mdat.corpora.vectors import describe_vectors
from mdat.flags import (
    SAMPLE_EPOCHS,
    Parser,
    add_data_flags,
    add_gpu_flag,
    add_trial_flags,
    choose,
    number,
    path,
)
from mdat.runs.folder import Folder, Record
from mdat.runs.jobs import Job, complete_jobs
from mdat.runs.trials import Run, constants, run_name
from mdat.storage import atomic_write
from models import SharedPrivate

SCRIPTS = {"amazon": train_amazon, "msuda": msuda, "fdu": train_fdu}
PATIENCE = 4  # every method stops after this many epochs with no better development accuracy
HELD_OUT_ROWS = 400  # of each domain, whose shared features are kept for `alignment`
Results = dict[str, dict[str, list[Record]]]  # runs, by benchmark and then by method


@dataclass(frozen=True)
class Method:
    """`train(run)` gives a model; None stands for the benchmark's own script."""

    name: str
    train: Callable[[Run], Any] | None = None
    settings: Mapping[str, object] = field(default_factory=dict)  # set over the script's flags


MDAT = Method("mdat")
ALPHA_0 = Method("alpha-0", settings={"alpha": 0.0})
CENTROID = Method("mdat-centroid", settings={"discrepancy": "centroid"})


class StudyParser(Parser):
    def __init__(self, description: str | None, folds: Sequence[int] = range(data.FOLDS)) -> None:
        super().__init__(description)
        add, listed = self.add_argument, " ".join(map(str, folds))
        add_data_flags(self)
        add("--out", type=path, metavar="DIR", help="keep every run here, and resume from it")
        add_gpu_flag(self)
        add_trial_flags(self)
        add("--folds", nargs="+", metavar="K", help=f"Amazon's (default: {listed}; 0 on --sample)")
        add("--epochs", type=number(int, 1), help="at most (default: as in the benchmark's script)")
        add("--dev-only", action="store_true", help="compute no test score; for tuning")
        self.set_defaults(target=None, usual_folds=folds)

    def add_benchmarks(self, default: list[str]) -> None:
        add, text = self.add_argument, f"of: {' '.join(SCRIPTS)} (default: {' '.join(default)})"
        add("--benchmarks", nargs="+", metavar="NAME", default=default, help=text)
        add("--target", nargs="+", metavar="NAME", help="msuda's (default: all; one on --sample)")

    def benchmarks(self, args: Namespace) -> list[str]:
        """Those that `--benchmarks` names. A flag that none of them uses is refused."""
        chosen = choose("--benchmarks", args.benchmarks, list(SCRIPTS))
        for flag, benchmark in (("folds", "amazon"), ("target", "msuda")):
            if getattr(args, flag) and benchmark not in chosen:
                self.error(f"--{flag} is only for --benchmarks {benchmark}")
        return chosen


class Study:
    """The data and the device that a `StudyParser`'s flags name."""

    def __init__(self, args: Namespace) -> None:
        self.args, self.device = args, machine.choose_device(args.gpu)
        usual, targets = slice(1 if args.sample else None), self.domains("msuda")
        self.folds, self.targets = args.usual_folds[usual], targets[usual]
        if args.folds:
            self.folds = choose("--folds", args.folds, range(data.FOLDS))
        if args.target:
            self.targets = choose("--target", args.target, targets)
        self.cites = not (args.sample or args.dev_only)  # published figures are test scores
        self.source = ", on generated sample data" * args.sample
        self.datasets = cache(self._datasets)
        machine.tune_process()

    def domains(self, benchmark: str) -> Sequence[str]:
        real = data.FDU_DOMAINS if benchmark == "fdu" else data.AMAZON_DOMAINS
        return generated.DOMAINS if self.args.sample else real

    def folder(self, benchmark: str, method: Method) -> Folder:
        out = self.args.out and self.args.out / benchmark / method.name
        return Folder(out, self._settings(benchmark, method), self.domains(benchmark))

    def run(self, plan: Iterable[tuple[str, Method]]) -> Results:
        """Every method on its benchmark, for each fold or target and seed; finished runs stand.

        Only the runs asked for are returned, so all methods have the same, in the same order.
        """
        seeds = range(self.args.seed, self.args.seed + self.args.trials)
        jobs: dict[tuple[str, str], list[Job]] = {}
        for benchmark, method in plan:
            folder, train = self.folder(benchmark, method), method.train or SCRIPTS[benchmark].train
            jobs[benchmark, method.name] = [
                Job(
                    folder,
                    run_name(d.variant, seed),
                    partial(self._complete, train, d, seed, folder),
                )
                for seed, d in product(seeds, self.datasets(benchmark))
            ]
        complete_jobs(chain(*jobs.values()))
        results: Results = {}
        for (benchmark, name), own in jobs.items():
            results.setdefault(benchmark, {})[name] = [job.result() for job in own]
        return results

    def heading(self, benchmark: str) -> str:
        rows = "development" if self.args.dev_only else "test"
        whose = " of each target's sources" * (self.args.dev_only and benchmark == "msuda")
        return f"{benchmark}{self.source}: {rows} accuracy{whose}, in percent"

    def print_tables(self, tables: Mapping[str, list[list[str]]]) -> None:
        for benchmark, lines in tables.items():
            print(f"{self.heading(benchmark)}\n{align(lines)}\n")
        print(f"A network stops once development accuracy has stalled for {PATIENCE} epochs.")
        print(paired.NOTE)

    def _complete(
        self, train: Callable[[Run], Any], dataset: data.Dataset, seed: int, folder: Folder
    ) -> Record:
        run = Run(dataset, seed, Namespace(**folder.settings), self.device, folder)
        run.patience = PATIENCE
        torch.manual_seed(seed)
        model = train(run)
        if isinstance(model, dict):  # fitted in one go, and scored already
            return model
        if isinstance(model, SharedPrivate) and folder.path:
            with atomic_write(features_file(folder.path, run.name)) as file:
                np.savez(file, **held_out_features(model, dataset))
        return run.result(model)

    def _datasets(self, benchmark: str) -> list[data.Dataset]:
        source = self.domains(benchmark), self.args.data, self.args.sample
        if benchmark == "fdu":
            return [data.load_fdu(*source)]
        reviews = data.load_amazon(*source)
        if benchmark == "amazon":
            return [reviews.fold(fold) for fold in self.folds]
        return [reviews.adaptation(target) for target in self.targets]

    def _settings(self, benchmark: str, method: Method) -> Record:
        args, script = self.args, SCRIPTS[benchmark]
        return {
            "experiment": f"{benchmark} {method.name}",
            **constants(vars(script)),
            **(describe_vectors(None) if benchmark == "fdu" else {}),
            "epochs": args.epochs or (SAMPLE_EPOCHS if args.sample else script.EPOCHS),
            "patience": PATIENCE,
            "ramp": True,
            "discrepancy": "paper",
            "embeddings": None,
            "dense_adam": self.device.type == "cuda",
            **method.settings,
            "sample": args.sample,
            "dev_only": args.dev_only,
            "data_hash": self.datasets(benchmark)[0].digest[:16],
        }


def features_file(folder: Path, run: str) -> Path:
    return folder / f"{run}.features.npz"


@torch.no_grad()
def held_out_features(model: SharedPrivate, dataset: data.Dataset) -> dict[str, Any]:
    """Each domain's shared features, on development rows; a target's, on test rows."""
    features = {}
    for domain in dataset.unlabelled:
        rows = (dataset.dev.get(domain) or dataset.test[domain]).rows.span(0, HELD_OUT_ROWS)
        features[domain] = shared_features(model.eval(), rows.to(model.device)).cpu().numpy()
    return features
