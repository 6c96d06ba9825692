"""The `--out` folder of `train.py` on a table, which no stop at any point leaves half written."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mdat.errors import UserError, notice
from mdat.model.folder import MANIFEST
from mdat.runs.folder import Folder
from mdat.runs.results import Record

RESULTS = "results.json"
SAVING = "resume/saving.json"  # the settings of a run whose model may be there before its results


def cut_short(out: Path, settings: Record) -> bool:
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
