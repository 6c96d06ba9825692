"""Does the runs that a folder still lacks: one after another, or shared among torchrun's ranks."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import NamedTuple

from mdat import ranks
from mdat.errors import notice
from mdat.runs.folder import Folder, Record


class Job(NamedTuple):
    folder: Folder
    name: str
    do: Callable[[], Record]  # gives the run's entry in results.json

    def result(self) -> Record:
        """That entry, once `complete_jobs` has had this job."""
        return next(run for run in self.folder.runs if run["name"] == self.name)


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
