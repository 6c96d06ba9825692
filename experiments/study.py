"""Runs methods on the benchmarks under one protocol, for the scripts that compare them.

A method's runs are kept in --out/<benchmark>/<method>/, so scripts that are given one --out
share the runs that they have in common.
"""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

import msuda
import train_amazon
import train_fdu
from experiments import paired
from experiments.methods.contract import Method, Reloading
from experiments.methods.networks import shared_features
from mdat import data
from mdat.align import align
from mdat.cli import flags
from mdat.cli.flags import SAMPLE_EPOCHS, Parser, choose, number, path
from mdat.cli.plan import overridden, start
from mdat.models import SharedPrivate
from mdat.paper.code import functions_of
from mdat.paper.folder import Folder
from mdat.paper.results import Record
from mdat.paper.run import Run
from mdat.paper.scoring import variant_name
from mdat.paper.settings import Settings
from mdat.paper.trials import Experiment, run_trials
from mdat.storage import atomic_write

SCRIPTS = {"amazon": train_amazon, "msuda": msuda, "fdu": train_fdu}
PATIENCE = 4  # every method stops after this many epochs with no better development accuracy
HELD_OUT_ROWS = 400  # of each domain, whose shared features are kept for `alignment`
Results = dict[str, dict[str, list[Record]]]  # runs, by benchmark and then by method


class StudyParser(Parser):
    def __init__(self, description: str | None, folds: Sequence[int] = range(data.FOLDS)) -> None:
        super().__init__(description)
        add, listed = self.add_argument, " ".join(map(str, folds))
        flags.add_data_flags(self)
        add("--out", type=path, metavar="DIR", help="keep every run here, and resume from it")
        flags.add_gpu_flag(self)
        flags.add_trial_flags(self)
        add("--folds", nargs="+", metavar="K", help=f"Amazon's (default: {listed}; 0 on --sample)")
        usual = "the script's; 15 for the baselines in adaptation"
        add("--epochs", type=number(int, 1), help=f"at most (default: {usual})")
        add("--dev-only", action="store_true", help="compute no test score; for tuning")
        add("--keep-weights", action="store_true", help="save each model in --out; they are large")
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
    """What a `StudyParser`'s flags ask for, as plain values."""

    patience: int | None = PATIENCE
    averaging = False  # the published baselines have none, so neither has MDAT beside them
    keeps_features = True
    limits: Mapping[str, int] = {"msuda": 15}  # epochs; the baselines need more than the script

    def __init__(self, args: Namespace) -> None:
        self.plan, self.epochs, self.keep_weights = start(args), args.epochs, args.keep_weights
        usual, domains = slice(1 if args.sample else None), data.domains_of("msuda", args.sample)
        self.parts = {"amazon": args.usual_folds[usual], "msuda": domains[usual], "fdu": ()}
        if args.folds:
            self.parts["amazon"] = choose("--folds", args.folds, range(data.FOLDS))
        if args.target:
            self.parts["msuda"] = choose("--target", args.target, domains)
        self.cites = not (args.sample or args.dev_only)  # published figures are test scores
        self.source = ", on generated sample data" if args.sample else ""
        self.datasets = cache(self._datasets)

    def settings(self, benchmark: str, method: Method) -> Settings:
        usual = SCRIPTS[benchmark].settings()
        limit = SAMPLE_EPOCHS if self.plan.sample else self.limits.get(benchmark, usual.epochs)
        own = {"epochs": self.epochs or limit, "averaging": self.averaging, "ramp_steps": 0}
        return method.over(overridden(usual, own, self.plan))

    def folder(self, benchmark: str, method: Method) -> Folder:
        plan, settings = self.plan, self.settings(benchmark, method).record()
        settings |= {"experiment": f"{benchmark} {method.name}", "patience": self.patience}
        settings |= {**method.settings, **plan.record(self.cases(benchmark, method)[0].digest)}
        out = plan.out and plan.out / benchmark / method.name
        return plan.folder(out, settings, self.domains(benchmark))

    def domains(self, benchmark: str) -> list[str]:
        return data.domains_of(benchmark, self.plan.sample)

    def cases(self, benchmark: str, method: Method) -> list[data.Dataset]:
        return self.datasets(benchmark)

    def new_run(self, method: Method, *given: Any) -> Run:
        return Run(*given)

    def run(self, pairs: Iterable[tuple[str, Method]]) -> Results:
        """Every method on its benchmark, for each fold or target and seed; finished runs stand.

        Only the runs asked for are returned, so all methods have the same, in the same order.
        """
        asked = {(b, method.name): self._experiment(b, method) for b, method in pairs}
        results: Results = {}
        for (b, name), runs in zip(asked, run_trials(self.plan, *asked.values()), strict=True):
            results.setdefault(b, {})[name] = runs
        return results

    def reload(self, benchmark: str, method: Method, dataset: data.Dataset, seed: int) -> Any:
        """The model of a run that was made with --keep-weights."""
        settings, folder = self.settings(benchmark, method), self.folder(benchmark, method)
        return method.fit(Reloading(dataset, settings, seed, folder), SCRIPTS[benchmark].train)

    def heading(self, benchmark: str) -> str:
        rows = "development" if self.plan.dev_only else "test"
        whose = " of each target's sources" if self.plan.dev_only and benchmark == "msuda" else ""
        return f"{benchmark}{self.source}: {rows} accuracy{whose}, in percent"

    def print_tables(self, tables: Mapping[str, list[list[str]]]) -> None:
        for benchmark, lines in tables.items():
            print(f"{self.heading(benchmark)}\n{align(lines)}\n")
        print(f"A network stops once development accuracy has stalled for {PATIENCE} epochs.")
        print(paired.NOTE)

    def _experiment(self, benchmark: str, method: Method) -> Experiment:
        settings, folder = self.settings(benchmark, method), self.folder(benchmark, method)

        def complete(dataset: data.Dataset, name: str, seed: int) -> Record:
            run = self.new_run(method, dataset, settings, seed, folder, self.plan.device)
            run.patience = self.patience
            run.defined_by = functions_of(method.train or SCRIPTS[benchmark].train)
            model = method.fit(run, SCRIPTS[benchmark].train)
            if self.keep_weights:
                folder.save_weights(name, model, dataset.vocabulary)
            if self.keeps_features and isinstance(model, SharedPrivate) and folder.path:
                with atomic_write(features_file(folder.path, name)) as file:
                    np.savez(file, **held_out_features(model, dataset))
            return run.result(model, self.plan.dev_only)

        cases = {
            variant_name(dataset.variant): dataset for dataset in self.cases(benchmark, method)
        }
        return Experiment(folder, cases, complete)

    def _datasets(self, benchmark: str) -> list[data.Dataset]:
        where = data.domains_of(benchmark, self.plan.sample), self.plan.data, self.plan.sample
        return data.load_benchmark(benchmark, self.parts[benchmark], *where)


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
