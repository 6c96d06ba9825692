"""The results.json of a measurement, which the next one of its kind replaces."""

from pathlib import Path

import torch

from mdat import machine
from mdat.runs.folder import FORMAT, Record, read
from mdat.storage import write_json


def prepare_out(out: Path, key: str) -> None:
    """Fail now, not after measuring, unless `out` is free or holds results with this `key`."""
    out.mkdir(parents=True, exist_ok=True)
    if (out / "results.json").exists():
        read(out / "results.json", key)


def save(out: Path, settings: Record, results: Record, device: torch.device) -> None:
    provenance = machine.provenance(device)
    write_json(
        out / "results.json", {"format": FORMAT, "settings": settings} | results | provenance
    )
