"""Opens a model's folder, whichever kind of model it holds."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mdat.errors import UserError, out_of_memory
from mdat.model.folder import MANIFEST, read_folder, require_model
from mdat.model.model import Model
from mdat.table.names import strict_canonical

BACKENDS = {  # by their `kind`; only the one that a folder needs is imported
    "linear": "mdat.linear.backend:LinearBackend",
    "network": "mdat.model.old_network:CountNetwork",
    "paper": "mdat.paper.backend:PaperBackend",
    "tuned": "mdat.encoder.tuned_backend:TunedBackend",
}


def load_model(folder: str | Path, device: Any = "cpu") -> Model:
    """The model that was saved in `folder`. `device` is for an encoder, or a script's network."""
    folder = Path(folder).expanduser()
    while True:
        require_model(folder)
        before = _version(folder)
        try:
            return _load(folder, device)
        except (UserError, OSError):
            if _version(folder) == before:  # or else a save has replaced the model meanwhile
                raise


def _version(folder: Path) -> tuple[int, int]:
    found = (folder / MANIFEST).stat()
    return found.st_ino, found.st_mtime_ns


def _load(folder: Path, device: Any) -> Model:
    try:
        stored = read_folder(folder, device)
        stored = replace(stored, manifest=_with_kind(stored.manifest))
        if (kind := stored.manifest["kind"]) not in BACKENDS:
            raise UserError(f"{folder} holds a kind of model, {kind!r}, from a newer mdat: upgrade")
        return Model.restore(resolve_name(BACKENDS[kind]), stored)
    except (ValueError, LookupError, TypeError, RuntimeError, ArithmeticError) as error:
        if out_of_memory(error):
            raise
        cause = str(error) if type(error) is ValueError else f"{MANIFEST} is not as it was written"
        raise UserError(f"{folder} is damaged ({cause}): copy it again, or retrain") from None


def _with_kind(manifest: dict[str, Any]) -> dict[str, Any]:
    """Completes a manifest from a release that named no `kind`."""
    if "kind" in manifest:
        return manifest
    if "paper" not in manifest:
        return manifest | {"kind": "network" if manifest["format"] == 1 else "linear"}
    every = (label for run in manifest["paper"].values() for label in run["labels"])
    labels = sorted(dict.fromkeys(every), key=strict_canonical)
    return manifest | {"kind": "paper", "labels": labels, "unlabelled_domains": []}
