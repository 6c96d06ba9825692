"""A folder of runs (docs/scripts.md): its files, and which runs it still lacks."""

import json
import pickle
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from mdat import machine, ranks
from mdat.errors import UserError, notice, out_of_memory, some_of
from mdat.paper.report import summarise
from mdat.storage import atomic_write, write_json

FORMAT = 4  # a folder that was begun beside models of formats 1 to 3 says 1, and goes on saying so
FILES = {"results.json": "runs", "*.run.json": "run", "*.checkpoint.pt": "state"}  # and their keys
DAMAGE = ValueError, LookupError, TypeError, RuntimeError, EOFError, OSError, pickle.UnpicklingError
Record = dict[str, Any]


class Trial(NamedTuple):
    """One run of a folder: a case, such as a fold or a task, with one seed."""

    folder: "Folder"
    name: str
    case: Any
    seed: int
    later: int = 0  # the runs that this process has to do after it

    def finish(self, run: Record, device: Any = "cpu") -> None:
        """Record its entry in results.json."""
        named = {"name": self.name, "seed": self.seed}
        self.folder.add_run(named | run | machine.provenance(device))

    def result(self) -> Record:
        return next(run for run in self.folder.runs if run["name"] == self.name)


def unfinished(trials: Iterable[Trial]) -> Iterator[Trial]:
    """This rank's share of the runs that the folders lack. After it, every rank has them all."""
    trials = list(trials)
    order = [trial.name for trial in trials]
    folders = dict.fromkeys(trial.folder for trial in trials)
    with ExitStack() as locks:
        for folder in folders:
            folder.open(locks)
            folder.merge(order)
        left = [t for t in trials if all(run["name"] != t.name for run in t.folder.runs)]
        if not ranks.rank() and any(folder.settings.get("sample") for folder in folders):
            notice("Using the generated sample, not the benchmark.")
        if not ranks.rank() and len(left) < len(trials):
            notice(f"{len(trials) - len(left)} of {len(trials)} run(s) finished already.")
        for place, trial in enumerate(own := ranks.share(left), 1):
            if len(folders) > 1:
                notice(f"{trial.folder.settings['experiment']}: {trial.name}")
            yield trial._replace(later=len(own) - place)
        for folder in folders:
            folder.merge(order)


class Folder:
    """Where runs with one choice of settings and `code` are kept. With no `path`, only in memory.

    Under torchrun only rank 0 writes results.json: a rank keeps each run that it finishes in a file
    of its own, until `merge`. So the ranks need no disk in common, and a kill loses no run.
    """

    def __init__(
        self,
        path: Path | None,
        settings: Record,
        domains: Sequence[str] = (),  # on which results.json summarises the runs
        code: str = "",
        any_code: bool = False,
        free: Sequence[str] = (),  # settings that are not compared in a folder of format 1
    ) -> None:
        self.path, self.domains, self.free, self.format = path, domains, free, FORMAT
        self.settings = json.loads(json.dumps(settings))  # as they read back: tuples are lists
        self.code, self.any_code = code, any_code
        self.runs: list[Record] = []
        self._unmerged: list[Record] = []
        self._begun_by: dict[str, str] = {}  # the code of unfinished runs

    def trials(self, cases: Mapping[str, Any], seeds: Iterable[int]) -> list[Trial]:
        """Every case with every seed. A case's key starts the names of its runs."""
        pairs = [(start, seed) for seed in seeds for start in cases]
        return [Trial(self, run_name(start, seed), cases[start], seed) for start, seed in pairs]

    def open(self, locks: ExitStack) -> None:
        """Take the folder for this command, and read the runs that it holds."""
        if self.path is None:
            return
        if self.path.is_file():
            raise UserError(f"--out {self.path} is a file; name a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            if not ranks.rank():
                locks.enter_context(FileLock(self.path / ".lock").acquire(0))
        except Timeout:
            raise UserError(f"another run is writing to {self.path}") from None
        for file, content in contents(self.path):
            self._check(content)
            self.format, self.runs = content["format"], content.get("runs", self.runs)
            self._unmerged += [content["run"]] if "run" in content else []
            self._begun_by[file.name.partition(".")[0]] = content.get("code_hash", "")
        made = [run.get("code_hash") for run in self.runs + self._unmerged]
        if self.code and {*made, *self._begun_by.values()} - {self.code, "", None}:
            self.refuse_code()

    def refuse_code(self) -> None:
        if not self.any_code:
            raise UserError(
                f"{self.path} holds runs of other code (the loop, the network or a loss has "
                "changed): pass another --out, or --allow-changed-code to go on with those runs"
            )

    def add_run(self, run: Record) -> None:
        """Record a finished run; only then is its checkpoint, with the optimisers' state, spare."""
        run = run | self._code(run["name"])
        if ranks.count() > 1:
            self._unmerged.append(run)
            self._write(f"{run['name']}.run.json", {"run": run})
        else:
            self.runs.append(run)
            self._write_results()
        self._remove(f"{run['name']}.checkpoint.pt")

    def merge(self, order: list[str]) -> None:
        """Bring every rank's finished runs into results.json, in the `order` of their names."""
        found = ranks.gather((self.runs, self._unmerged))
        self.runs, self._unmerged = found[0][0], []  # as rank 0's results.json has them
        runs = {run["name"]: run for lists in found for part in lists for run in part}
        if len(runs) > len(self.runs):
            names = sorted(runs, key=lambda name: order.index(name) if name in order else -1)
            self.runs = [runs[name] for name in names]
            if not ranks.rank():
                self._write_results()
        ranks.gather(None)  # the other files may go only once that one is written
        for name in runs:
            self._remove(f"{name}.run.json")
            self._remove(f"{name}.checkpoint.pt")  # a kill may have come just after the result

    def checkpoint(self, name: str) -> Record | None:
        """What `save_checkpoint` last kept for this run."""
        file = self.path and self.path / f"{name}.checkpoint.pt"
        return read(file, "state")["state"] if file and file.exists() else None

    def save_checkpoint(self, name: str, state: Record) -> None:
        self._write(f"{name}.checkpoint.pt", {"state": state} | self._code(name))

    def save_weights(self, name: str, model: Any, vocabulary: list[str]) -> None:
        """The model's `kind` names its class for `load_weights`, and `config` the arguments."""
        built = {"model": getattr(model, "kind", None), "config": getattr(model, "config", {})}
        weights = {key: value.cpu() for key, value in model.state_dict().items()}
        self._write(f"{name}.pt", built | {"weights": weights, "vocabulary": vocabulary})

    def _code(self, name: str) -> Record:
        """Every version of the code that has trained this run."""
        hashes = filter(None, [*self._begun_by.get(name, "").split("+"), self.code])
        return {"code_hash": "+".join(dict.fromkeys(hashes))} if self.code else {}

    def _remove(self, name: str) -> None:
        if self.path:
            (self.path / name).unlink(missing_ok=True)

    def _write_results(self) -> None:
        summary = summarise(self.runs, self.domains) if self.domains else {}
        summary |= {k: v for k, v in self.runs[-1].items() if k in ("versions", "hardware")}
        self._write("results.json", summary | {"runs": self.runs})

    def _write(self, name: str, content: Record) -> None:
        if self.path:
            write(self.path / name, self.settings, {"format": self.format} | content)

    def _check(self, content: Record) -> None:
        was, now = migrated(content["settings"]), migrated(self.settings)
        free = self.free if content["format"] < FORMAT else ()
        names = [name for name in was | now if was.get(name) != now.get(name) and name not in free]
        if "experiment" in names:
            names, what = ["experiment"], "another command's runs"
        else:
            what = "runs on other data" if names == ["data_hash"] else "runs with other settings"
        if changes := [f"{name} was {was.get(name)}, now {now.get(name)}" for name in names]:
            raise UserError(
                f"{self.path} holds {what} ({some_of(changes, 3)}): go back to what it had, "
                "delete that folder, or pass another --out"
            )


def migrated(settings: Record) -> Record:
    """Stored settings in today's terms. Folders of format 1 lack some, and have some unused."""
    unused = {"strengths", "embeddings", "dense_adam" if "vectors" in settings else ""}
    off = {"averaging": False, "ramp_steps": 0, "semi_supervised": False}
    return off | {name: value for name, value in settings.items() if name not in unused}


def contents(folder: Path) -> Iterator[tuple[Path, Record]]:
    """The files that record runs, finished or not."""
    return ((file, read(file, key)) for name, key in FILES.items() for file in folder.glob(name))


def variant_name(variant: Mapping[str, object]) -> str:
    """It names files, so a user's domain keeps its letters and digits, and else gets a hash."""
    name = "-".join(f"{key}-{value}" for key, value in variant.items())
    safe = re.sub(r"[^\w-]", "_", name)[:50]
    return name if safe == name else f"{safe}-{zlib.crc32(ascii(name).encode()):08x}"


def run_name(start: str, seed: int) -> str:
    return f"{start}-seed-{seed}".removeprefix("-")


def write(path: Path, settings: Record, content: Record) -> None:
    """JSON or tensors, by the name's ending. The file is replaced only once it is whole."""
    content = {"format": FORMAT, "settings": settings} | content
    try:
        if path.suffix == ".json":
            write_json(path, content)
        else:
            import torch

            with atomic_write(path) as file:
                torch.save(content, file)
    except (OSError, RuntimeError) as error:  # torch.save turns the first into the second
        cause = error.__context__ if isinstance(error, RuntimeError) else error
        raise UserError(f"could not write {path}: {cause or error}") from None


def read(path: Path, key: str) -> Record:
    """Such a file, which must hold `key`. No code in the file is run."""
    with path.open("rb") as file:
        try:
            if path.suffix == ".json":
                content = json.load(file)
            else:
                import torch

                content = torch.load(file, map_location="cpu", weights_only=True)
            if content["format"] > FORMAT:
                raise UserError(f"{path} is from a newer mdat (format {content['format']})")
            if isinstance(content["settings"], dict) and key in content:
                return content
        except DAMAGE as error:
            if out_of_memory(error):
                raise
    raise UserError(f"{path} is damaged, or is not mdat's file of {key}: restore or move it")
