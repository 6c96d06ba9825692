"""Keeps a pretrained encoder's features on disk, so that each is computed once."""

import hashlib
import sqlite3
import warnings
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn
from tqdm import tqdm

from mdat.storage import cache_folder

SAVE_EVERY = 256  # items; an interruption loses no more than these


def fingerprint(model: nn.Module, description: str) -> str:
    """Changes with the weights and the description, but not with where they came from."""
    digest = hashlib.sha256(description.encode())
    for weight in model.state_dict().values():
        digest.update(weight.cpu().contiguous().numpy())
    return digest.hexdigest()[:16]


def cached_features(
    name: str, keys: Sequence[bytes], items: dict[bytes, Any], encode: Callable[[list], Any]
) -> np.ndarray:
    """(keys, width) from the cache `name`. What it lacks or has damaged is encoded, in order."""
    path = cache_folder() / "encoded" / f"{name}.sqlite"
    stored = _ask(path, "SELECT * FROM vectors WHERE key = ?", [(key,) for key in items])
    found = {key: vector for key, vector, crc in stored if _checksum(key, vector) == crc}
    missing = [key for key in items if key not in found]
    with tqdm(None, "Encoding", len(items), False, initial=len(found), disable=None) as bar:
        for start in range(0, len(missing), SAVE_EVERY):
            part = missing[start : start + SAVE_EVERY]
            vectors = np.asarray(encode([items[key] for key in part]), np.float32)
            found |= zip(part, map(bytes, vectors), strict=True)
            rows = [(key, found[key], _checksum(key, found[key])) for key in part]
            _ask(path, "REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            bar.update(len(part))
    joined = bytearray().join(found[key] for key in keys)
    return np.frombuffer(joined, np.float32).reshape(len(keys), -1)


def _checksum(key: Any, vector: Any) -> int:
    return zlib.crc32(key + vector) if type(key) is type(vector) is bytes else -1


def _ask(path: Path, statement: str, rows: Sequence[tuple]) -> list[tuple]:
    """Runs a statement for each row. A cache that fails costs time, and nothing else."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as cache, cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector, crc)")
            return [answer for row in rows for answer in cache.execute(statement, row)]
    except (sqlite3.Error, OSError) as error:
        cure = "delete it, or set MDAT_CACHE to another folder"
        warnings.warn(f"going on without the cache {path} ({error}): {cure}", stacklevel=1)
        return []
