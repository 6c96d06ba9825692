"""Keeps what was parsed from a benchmark's files, which takes longer than the rest of start-up."""

import hashlib
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch

from mdat.rows import Rows
from mdat.storage import atomic_write, cache_folder

SMALL = 1 << 18  # bytes; less than this is parsed in no time


def remembered(parse: Callable[[], tuple[Rows, list]], source: bytes) -> tuple[Rows, list]:
    """What `parse` gives, from the cache if it has seen `source`: all that the result rests on.

    The file that defines `parse` is part of the key, so that an edit to it takes effect.
    """
    if len(source) < SMALL:
        return parse()
    key = hashlib.sha256(source)
    key.update(Path(inspect.getfile(parse)).read_bytes())
    path = cache_folder() / "parsed" / f"{key.hexdigest()[:24]}.npz"
    with (
        suppress(OSError, ValueError, EOFError, KeyError, BadZipFile),  # absent or damaged
        path.open("rb") as stored,
        np.load(stored) as kept,
    ):
        counts = torch.from_numpy(kept["counts"]) if "counts" in kept else None
        rows = Rows(torch.from_numpy(kept["ids"]).long(), kept["offsets"], counts)
        return rows, json.loads(kept["list"].item())

    rows, listed = parse()
    arrays: dict = {"ids": rows.ids.int(), "offsets": rows.offsets}
    arrays |= {} if rows.counts is None else {"counts": rows.counts}
    with suppress(OSError):  # a cache that cannot be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            np.savez(file, **arrays, list=json.dumps(listed).encode())
    return rows, listed
