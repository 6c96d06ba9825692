"""Does the runs that a folder still lacks: one after another, or shared among torchrun's ranks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mdat import machine, ranks
from mdat.errors import notice
from mdat.paper.folder import Folder
from mdat.paper.results import Record


def _cpu() -> Any:
    import torch

    return torch.device("cpu")


@dataclass(frozen=True)
class Plan:
    """Which seeds to run, on what, and where the results go."""

    seeds: range = range(1)
    out: Path | None = None
    # A torch.device; or "cpu", from a command that has no use for torch.
    device: Any = field(default_factory=_cpu)
    data: Path | None = None  # the benchmarks' folder; None downloads them
    sample: bool = False  # generated data in their place
    dev_only: bool = False

    def record(self, digest: str) -> Record:
        """The part of it that changes a result, with the data's hash."""
        return {"sample": self.sample, "dev_only": self.dev_only, "data_hash": digest[:16]}

    def folder(self, path: Path | None, settings: Record, domains: Sequence[str]) -> Folder:
        """A GPU has only dense Adam, so it may add to a folder that was begun with either."""
        free = [] if self.device.type == "cpu" else ["dense_adam"]
        return Folder(path, settings, domains, free)


class Experiment(NamedTuple):
    """`complete(case, name, seed)` trains, and gives the run's entry in results.json."""

    folder: Folder
    cases: Mapping[str, Any]  # such as folds or tasks, by how their runs' names start
    complete: Callable[[Any, str, int], Record]


class Job(NamedTuple):
    folder: Folder
    name: str
    do: Callable[[], Record]  # gives the run's entry in results.json

    def result(self) -> Record:
        """That entry, once `complete_jobs` has had this job."""
        return next(run for run in self.folder.runs if run["name"] == self.name)


def run_trials(plan: Plan, *experiments: Experiment) -> list[list[Record]]:
    """Each experiment's runs: every case with every seed. Finished ones are not repeated."""
    import torch

    def trial(experiment: Experiment, case: Any, name: str, seed: int) -> Record:
        torch.manual_seed(seed)
        run = experiment.complete(case, name, seed)
        return {"name": name, "seed": seed} | run | machine.provenance(plan.device)

    def jobs(experiment: Experiment) -> Iterable[Job]:
        for seed in plan.seeds:
            for start, case in experiment.cases.items():
                name = f"{start}-seed-{seed}".removeprefix("-")
                yield Job(experiment.folder, name, partial(trial, experiment, case, name, seed))

    each = [list(jobs(experiment)) for experiment in experiments]
    complete_jobs(job for own in each for job in own)
    return [[job.result() for job in own] for own in each]


def complete_jobs(jobs: Iterable[Job]) -> None:
    """Afterwards every folder holds all its runs, on every rank."""
    jobs = list(jobs)
    names: dict[Folder, list[str]] = {job.folder: [] for job in jobs}
    for job in jobs:
        names[job.folder].append(job.name)
    with ExitStack() as stack:
        for folder in names:
            stack.enter_context(folder.opened())
            folder.merge(names[folder])
        left = [job for job in jobs if not job.folder.finished(job.name)]
        if not ranks.rank():
            if any(folder.settings.get("sample") for folder in names):
                notice("Using the generated sample, not the benchmark.")
            if len(left) < len(jobs):
                notice(f"{len(jobs) - len(left)} of {len(jobs)} run(s) finished already.")
        for job in ranks.share(left):
            if len(names) > 1:
                notice(f"{job.folder.settings['experiment']}: {job.name}")
            job.folder.add_run(job.do())
        for folder in names:
            folder.merge(names[folder])
