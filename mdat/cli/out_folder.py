"""The `--out` folder of `train.py` on a table, which no stop at any point leaves half written."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from mdat.errors import UserError, notice
from mdat.model.folder import MANIFEST, REPLACED, REPORT, RESULTS, folder_lock
from mdat.model.model import Model
from mdat.paper.folder import Record, read, write
from mdat.report.page import is_report
from mdat.storage import atomic_write

RESUME = "resume"  # holds what an unfinished command has made
SAVING = f"{RESUME}/saving.json"  # the results of a run whose model may be there before they are
PAGE, CHECKPOINTS = f"{RESUME}/saving.html", f"{RESUME}/*.checkpoint.pt"


@dataclass
class OutFolder:
    """With no path, nothing is written."""

    path: Path | None
    overwrite: bool
    saved: Model | None = None

    def check(self, settings: Record | None = None) -> None:
        """Refuses to replace a model, unless told to, or the same command was stopped in saving it.

        With no `settings` yet, any such command may be this one.
        """
        if not (out := self.path):
            return
        if out.exists() and not out.is_dir():
            raise UserError(f"--out {out} is a file; name a folder")
        if self._stopped(settings) if settings else (out / SAVING).exists():
            return
        if (out / MANIFEST).exists() and not self.overwrite:
            raise UserError(f"{out} holds a finished model: pass --overwrite, or another --out")
        if (out / RESULTS).exists() and not (out / MANIFEST).exists():
            raise UserError(f"{out} holds a {RESULTS} but no model: move it, or pass another --out")

    def save(
        self, model: Model, settings: Record, results: Record, page: str | None = None
    ) -> None:
        """It may be called again, with more results of the same model."""
        if not (out := self.path):
            return
        self.check(settings)
        (out / RESUME).mkdir(exist_ok=True)
        (out / PAGE).unlink(missing_ok=True)
        write(out / SAVING, settings, results)
        if page:
            with atomic_write(out / PAGE) as file:
                file.write(page.encode())
        if model is not self.saved:
            model.save(out)
            notice(f"Saved the model in {out}.")
        self.finish_stopped(settings, model)

    def finish_stopped(self, settings: Record, model: Model) -> bool:
        """Puts what this command had made in its place, now that `model` is in the folder."""
        if not (out := self.path) or not self._stopped(settings):
            return False
        with atomic_write(out / RESULTS) as file:
            file.write((out / SAVING).read_bytes())
        (out / f"{REPLACED}{RESULTS}").unlink(missing_ok=True)
        if is_report(out / REPORT):
            (out / REPORT).unlink()
        if (page := out / PAGE).exists() and (out / REPORT).exists():
            notice(f"warning: {out / REPORT} is not mdat's, so it stays, and no report is written")
        elif page.exists():
            with atomic_write(out / REPORT) as file:
                file.write(page.read_bytes())
            notice(f"Wrote the report to {out / REPORT}.")
        self.saved = model
        return True

    def _stopped(self, settings: Record) -> bool:
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(Path(self.path or "", SAVING).read_bytes())["settings"]
            return stored == json.loads(json.dumps(settings))
        return False


@contextmanager
def out_folder(out: Path | None, overwrite: bool) -> Iterator[OutFolder]:
    """Waits until no other command has the folder. Until the end, this one may be repeated."""
    folder = OutFolder(out, overwrite)
    folder.check()
    if out is None:
        notice("With no --out, the model is scored but not saved.")
        yield folder
        return
    refuse_older_run(out / RESUME)
    is_new, lock = not out.exists(), folder_lock(out)
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        notice(f"Waiting for another command that is writing to {out}...")
        held = lock.acquire()
    try:
        with held:
            folder.check()  # that one may have saved a model
            yield folder
            if folder.saved:
                for path in [*out.glob(CHECKPOINTS), out / PAGE, out / SAVING]:
                    path.unlink(missing_ok=True)
                with suppress(OSError):  # it holds something else
                    (out / RESUME).rmdir()
    finally:
        if is_new and [*out.iterdir()] == [out / Path(lock.lock_file).name]:
            shutil.rmtree(out)


def refuse_older_run(folder: Path) -> None:
    """A checkpoint of `train.py` that is named after its seed is of format 3 or before."""
    for path in folder.glob("*seed-*.checkpoint.pt"):
        if read(path, "state")["settings"]["experiment"].partition(" ")[0] == "train":
            raise UserError(
                f"{folder} holds an unfinished run that only mdat at commit 6417795 can finish. "
                "It is left as it is: finish it there, or pass another --out"
            )
