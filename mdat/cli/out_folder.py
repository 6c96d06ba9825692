"""The `--out` folder of `train.py` on a table, which no stop at any point leaves half written."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mdat.errors import UserError, notice
from mdat.model.folder import MANIFEST
from mdat.model.model import Model
from mdat.paper.folder import Folder
from mdat.paper.results import Record, write

RESULTS = "results.json"
SAVING = "resume/saving.json"  # the results of a run whose model may be there before they are
Saved = Callable[[Path], object]  # is called once the folder has its new model


@contextmanager
def out_folder(out: Path | None, settings: Record, overwrite: bool) -> Iterator[Folder]:
    """Takes the folder for a run with these settings, and gives the place for its checkpoints."""
    with resume_state(out, settings, f"seed-{settings['seed']}") as folder:
        if out and not _cut_short(out, folder.settings):
            check_out(out, overwrite)  # another command may have finished since
        yield folder


def save_model(
    out: Path, model: Model, settings: Record, results: Record, saved: Saved | None
) -> None:
    """Until `finish_saving`, the same command may be repeated without --overwrite."""
    write(out / SAVING, settings, results)
    model.save(out)
    if saved:
        saved(out)
    write(out / RESULTS, settings, results)
    notice(f"Saved the model in {out}.")


def finish_saving(out: Path, saved: Saved | None = None) -> bool:
    """Puts the results of a run that had begun to save in their place, if there is such a run."""
    if not (out / SAVING).exists():
        return False
    if saved:
        saved(out)
    (out / SAVING).replace(out / RESULTS)
    return True


def _cut_short(out: Path, settings: Record) -> bool:
    """Whether a command with these settings was stopped after it had begun to save."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads((out / SAVING).read_bytes())["settings"] == settings
    return not (out / RESULTS).exists() and any(out.glob("resume/*.checkpoint.pt"))


def check_out(out: Path | None, overwrite: bool) -> None:
    if out is None:
        notice("With no --out, the model is scored but not saved.")
    elif out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file; name a folder")
    elif (out / MANIFEST).exists() and not overwrite:
        raise UserError(f"{out} holds a finished model: pass --overwrite, or another --out")
    elif (out / RESULTS).exists() and not (out / MANIFEST).exists():
        raise UserError(f"{out} holds a {RESULTS} but no model: move it, or pass another --out")


@contextmanager
def resume_state(out: Path | None, settings: Record, name: str) -> Iterator[Folder]:
    """The subfolder for the lock and any checkpoint, which goes once it holds nothing else."""
    folder = Folder(out / "resume" if out else None, settings)
    opened = False
    try:
        with folder.opened():
            opened = True
            yield folder
            folder.drop_checkpoint(name)
    finally:
        with suppress(OSError):
            if opened and folder.path and {p.name for p in folder.path.iterdir()} <= {".lock"}:
                (folder.path / ".lock").unlink(missing_ok=True)
                folder.path.rmdir()
