"""A model's folder: a manifest, and the parts that it names (docs/folders.md)."""

import hashlib
import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from mdat.errors import UserError
from mdat.storage import atomic_write, write_json

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from mdat.encoder.encode import Encoder

FORMAT = 4
MANIFEST, RESULTS, REPORT = "model.json", "results.json", "report.html"
REPLACED = "replaced-model-"  # before the name of a file that is about an earlier model
PART = re.compile(r"weights-[0-9a-f]{16}\.safetensors|encoder-[0-9a-f]{16}(\.partial)?")


@dataclass(frozen=True)
class Stored:
    """What a backend keeps in a folder."""

    arrays: dict[str, np.ndarray]
    manifest: dict[str, Any] = field(default_factory=dict)  # its own entries; on loading, all
    encoder: "Encoder | None" = None
    # Only on loading:
    folder: Path = Path()
    device: Any = "cpu"


def folder_lock(folder: Path) -> "BaseFileLock":
    """Of the one thread or process that may write to the folder. Its holder may take it again."""
    from filelock import FileLock  # which serving does without

    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.resolve() / ".lock", is_singleton=True)


def write_folder(folder: Path, stored: Stored) -> None:
    """Write the parts under new names, then switch the manifest to them in one step."""
    arrays = {name: np.asarray(array, order="C") for name, array in stored.arrays.items()}
    content = safetensors.numpy.save(arrays)
    manifest: dict[str, Any] = {"weights": _weights_name(content), "encoder": None}
    with folder_lock(folder):  # as each writer removes the parts that are not its own
        with atomic_write(folder / manifest["weights"]) as file:
            file.write(content)
        if stored.encoder:
            manifest |= _write_encoder(folder, stored.encoder)
        _retire(folder, _signature(manifest | stored.manifest))
        write_manifest(folder, manifest | stored.manifest)
        for path in folder.iterdir():
            if PART.fullmatch(path.name) and path.name not in manifest.values():
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    signed = manifest | {"checksum": _signature(manifest)}
    write_json(folder / MANIFEST, {"format": FORMAT} | signed)


def _signature(manifest: dict[str, Any]) -> str:
    """Of what it says, so that other line ends or indents are no damage."""
    content = {name: manifest[name] for name in manifest.keys() - {"format", "checksum"}}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _retire(folder: Path, signature: str) -> None:
    """Before another model arrives: the old one's scores must at no moment pass for its own."""
    if not (folder / MANIFEST).is_file() or signature.encode() in (folder / MANIFEST).read_bytes():
        return
    with suppress(FileNotFoundError):
        (folder / RESULTS).replace(folder / f"{REPLACED}{RESULTS}")
    for page in filter(Path.is_file, (folder / REPORT, folder / f"{REPLACED}{REPORT}")):
        from mdat.report.page import is_report

        if is_report(page):  # it may quote rows, so no copy stays
            page.unlink()


def _write_encoder(folder: Path, encoder: "Encoder") -> dict[str, Any]:
    name = f"encoder-{encoder.fingerprint()}"
    partial = folder / f"{name}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    encoder.save(partial)
    files = {
        path.relative_to(partial).as_posix(): _checksum(path)
        for path in sorted(partial.rglob("*"))
        if path.is_file()
    }
    if (folder / name).exists() and _damaged(folder / name, files):
        name = f"encoder-{os.urandom(8).hex()}"  # the model that is being replaced may use that one
    if not (folder / name).exists():
        partial.rename(folder / name)
    return {"encoder": name, "encoder_files": files, "prompt": encoder.prompt}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _damaged(folder: Path, checksums: dict[str, str]) -> list[str]:
    """The files that are missing or changed."""
    return [
        name
        for name, checksum in checksums.items()
        if not (folder / name).is_file() or _checksum(folder / name) != checksum
    ]


def require_model(folder: Path) -> None:
    if folder.is_file():
        raise UserError(f"{folder} is a file: the model's folder comes first, then the table")
    if not folder.exists():
        raise UserError(f"{folder}: no such folder, so no finished model")
    if not (folder / MANIFEST).is_file():
        cure = "name the --out of train.py on a table, or a seed-N in that of --benchmark fdu"
        cure += "; a paper's script leaves one with --table, unless it had --no-weights"
        if (folder / "resume").is_dir():
            cure = "repeat the training command to finish it"
        raise UserError(f"{folder} holds no finished model (no {MANIFEST}): {cure}")


def read_folder(folder: Path, device: Any) -> Stored:
    """A ValueError names what is damaged."""
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format"] > FORMAT:
        raise UserError(
            f"{folder} has format {manifest['format']}, from a newer mdat; this one reads up "
            f"to {FORMAT}: upgrade it"
        )
    if manifest.get("checksum") not in (None, _signature(manifest)):
        raise ValueError(f"{MANIFEST} has been changed since it was written")
    arrays, encoder = {}, None
    if "weights" in manifest:
        content = _part(folder, manifest["weights"]).read_bytes()
        if _weights_name(content) != manifest["weights"]:
            raise ValueError(f"{manifest['weights']} does not match its checksum")
        arrays = safetensors.numpy.load(content)
    if manifest.get("encoder"):
        path = _part(folder, manifest["encoder"])
        if damaged := _damaged(path, dict(manifest.get("encoder_files", {}))):
            raise ValueError(f"{path.name}/{damaged[0]} is missing or changed")
        encoder = _read_encoder(path, device, "" + manifest.get("prompt", ""))
    return Stored(arrays, manifest, encoder, folder, device)


def _read_encoder(path: Path, device: Any, prompt: str) -> Any:
    from mdat.encoder.exported import GRAPH, ExportedEncoder

    if (path / GRAPH).exists():
        return ExportedEncoder.read(path, prompt)
    from mdat.encoder.encode import Encoder

    return Encoder(str(path), device, prompt)


def _part(folder: Path, name: str) -> Path:
    if not (PART.fullmatch(name) and (folder / name).exists()):
        raise ValueError(f"{name} is missing")
    return folder / name


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
