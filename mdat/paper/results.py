"""Writes and reads `results.json`, and the other files of a run (docs/files.md)."""

import json
import pickle
from pathlib import Path
from typing import Any

from mdat.errors import UserError, out_of_memory
from mdat.storage import atomic_write, write_json

FORMAT = 1
DAMAGE = ValueError, LookupError, TypeError, RuntimeError, EOFError, OSError, pickle.UnpicklingError
Record = dict[str, Any]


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


def current(settings: Record) -> Record:
    """Stored settings as this release states them, for comparing with a command's."""
    # The studies of format 1's release also recorded these, which their methods never read.
    unused = {"strengths", "embeddings", "dense_adam" if "vectors" in settings else ""}
    return {name: value for name, value in settings.items() if name not in unused}


def prepare_out(out: Path, key: str) -> None:
    """Fail now, not after measuring, unless `out` is free or holds results with this `key`."""
    out.mkdir(parents=True, exist_ok=True)
    if (out / "results.json").exists():
        read(out / "results.json", key)
