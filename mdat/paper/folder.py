"""The `--out` folder: results, checkpoints and selected weights (docs/files.md)."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from mdat import ranks
from mdat.errors import UserError, some_of
from mdat.paper.report import summarise
from mdat.paper.results import Record, current, read, write

if TYPE_CHECKING:
    from torch import nn

# Settings of the linear model that the release of format 2 did not record.
RECORDED_LATER = {"fitting", "blending", "adapting", "hiding", "updating"}


class Folder:
    """Where runs with one choice of settings are kept. With no `path`, nothing is written.

    With `domains`, results.json also summarises the runs' accuracy on them. Under torchrun only
    rank 0 writes that file: a rank keeps each run that it finishes in a file of its own, until
    `merge`. So the ranks need no disk in common, and a kill loses no finished run. The `free`
    settings take the values that the folder has already.
    """

    def __init__(
        self,
        path: Path | None,
        settings: Record,
        domains: Sequence[str] = (),
        free: Sequence[str] = (),
    ) -> None:
        self.path, self.domains, self.free = path, domains, free
        self.settings = json.loads(json.dumps(settings))  # as they read back: tuples are lists
        self.runs: list[Record] = []
        self._unmerged: list[Record] = []

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Take the folder for this command, and read the runs that it holds."""
        if self.path is None:
            yield
            return
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"--out {self.path} is a file; name a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = nullcontext() if ranks.rank() else FileLock(self.path / ".lock").acquire(0)
        except Timeout:
            raise UserError(f"another run is writing to {self.path}") from None
        with lock:
            if (self.path / "results.json").exists():
                self.runs = self._read(self.path / "results.json", "runs")["runs"]
            self._unmerged = [self._read(p, "run")["run"] for p in self.path.glob("*.run.json")]
            for checkpoint in self.path.glob("*.checkpoint.pt"):
                self._read(checkpoint, "state")
            yield

    def add_run(self, run: Record) -> None:
        """Record a finished run; only then is its checkpoint, with the optimisers' state, spare."""
        if ranks.count() > 1:
            self._unmerged.append(run)
            self._write(f"{run['name']}.run.json", {"run": run})
        else:
            self.runs.append(run)
            self._write_results()
        self.drop_checkpoint(run["name"])

    def merge(self, order: Sequence[str]) -> None:
        """Bring every rank's finished runs into results.json, in the `order` of their names."""
        found = ranks.gather((self.runs, self._unmerged))
        self.runs, self._unmerged = found[0][0], []  # as rank 0's results.json has them
        runs = {run["name"]: run for lists in found for part in lists for run in part}
        if len(runs) > len(self.runs):
            place = {name: number for number, name in enumerate(order)}
            self.runs = sorted(runs.values(), key=lambda run: place.get(run["name"], -1))
            if not ranks.rank():
                self._write_results()
        ranks.gather(None)  # the other files may go only once that one is written
        for run in self.runs:
            self._remove(f"{run['name']}.run.json")
            self.drop_checkpoint(run["name"])  # a kill may have come between a result and this

    def finished(self, name: str) -> bool:
        return any(run["name"] == name for run in self.runs)

    def checkpoint(self, name: str) -> Record | None:
        """What `save_checkpoint` last kept for this run."""
        if self.path is None or not (path := self.path / f"{name}.checkpoint.pt").exists():
            return None
        return self._read(path, "state")["state"]

    def save_checkpoint(self, name: str, state: Record) -> None:
        self._write(f"{name}.checkpoint.pt", {"state": state})

    def save_weights(self, name: str, model: "nn.Module", vocabulary: list[str]) -> None:
        """The model's `kind` names its class for `weights.py`, and `config` the arguments."""
        built = {"model": getattr(model, "kind", None), "config": getattr(model, "config", {})}
        weights = {key: value.cpu() for key, value in model.state_dict().items()}
        self._write(f"{name}.pt", built | {"weights": weights, "vocabulary": vocabulary})

    def drop_checkpoint(self, name: str) -> None:
        self._remove(f"{name}.checkpoint.pt")

    def _remove(self, name: str) -> None:
        if self.path is not None:
            (self.path / name).unlink(missing_ok=True)

    def _write_results(self) -> None:
        summary = summarise(self.runs, self.domains) if self.domains else {}
        summary |= {k: v for k, v in self.runs[-1].items() if k in ("versions", "hardware")}
        self._write("results.json", summary | {"runs": self.runs})

    def _write(self, name: str, content: Record) -> None:
        if self.path is not None:
            write(self.path / name, self.settings, content)

    def _read(self, path: Path, key: str) -> Record:
        content = read(path, key)
        self.settings |= {k: v for k, v in content["settings"].items() if k in self.free}
        for name in RECORDED_LATER - content["settings"].keys():
            self.settings.pop(name, None)
        for machine in {"shared", "private"} & self.settings.keys():
            own, kept = self.settings[machine], content["settings"].get(machine)
            if isinstance(own, dict) and isinstance(kept, dict) and "rivals" not in kept:
                own.pop("rivals", None)  # which that release did not record either
        stored, now = current(content["settings"]), current(self.settings)
        if (other := stored.get("experiment")) != now.get("experiment"):
            raise UserError(
                f"{self.path} holds another command's runs (experiment was {other}, now "
                f"{now.get('experiment')}): pass another --out"
            )
        changes = [
            f"{name} was {stored.get(name)}, now {now.get(name)}"
            for name in stored | now
            if stored.get(name) != now.get(name)
        ]
        if len(changes) == 1 and changes[0].startswith("data_hash "):
            raise UserError(
                f"{self.path} holds runs on other data ({changes[0]}): restore that data, delete "
                "that folder, or pass another --out"
            )
        if changes:
            raise UserError(
                f"{self.path} holds runs with other settings ({some_of(changes, 3)}): "
                "use those, delete that folder, or pass another --out"
            )
        return content


def stored_settings(path: Path | None) -> Record | None:
    """The settings that a folder was begun with; None if it holds nothing of a run yet."""
    kinds = {"results.json": "runs", "*.run.json": "run", "*.checkpoint.pt": "state"}
    files = ((file, key) for name, key in kinds.items() if path for file in path.glob(name))
    own = next((read(*found)["settings"] for found in files), None)
    return next(filter(None, ranks.gather(own)), None)
