"""Keeps a pretrained encoder's features on disk, so that each is computed once."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from mdat.errors import UserError
from mdat.storage import cache_folder

Item = TypeVar("Item")
SAVE_EVERY = 128  # items; an interruption loses no more than these


def fingerprint(model: nn.Module, description: str) -> str:
    """Changes with the weights and the description, but not with where they came from."""
    digest = hashlib.sha256(description.encode())
    for weight in model.state_dict().values():
        digest.update(weight.cpu().contiguous().numpy())
    return digest.hexdigest()[:16]


def cached_features(
    name: str,
    keys: Sequence[bytes],
    items: dict[bytes, Item],
    encode: Callable[[list[Item]], Tensor],
) -> Tensor:
    """(keys, dimension) from the cache `name`. What it lacks is encoded, in `items`' order."""
    path = cache_folder() / "encoded" / f"{name}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS texts (key BLOB PRIMARY KEY, vector BLOB)")
            missing = [key for key in items if not _stored(cache, key)]
            done = len(items) - len(missing)
            with tqdm(
                None, "Encoding", len(items), False, initial=done, disable=not missing
            ) as bar:
                for start in range(0, len(missing), SAVE_EVERY):
                    part = missing[start : start + SAVE_EVERY]
                    vectors = map(bytes, encode([items[key] for key in part]).numpy())
                    with cache:
                        rows = zip(part, vectors, strict=True)
                        cache.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
                    bar.update(len(part))
            joined = bytearray().join(_stored(cache, key) for key in keys)
    except sqlite3.Error as error:
        raise UserError(f"the cache {path} cannot be used ({error}): delete it") from None
    return torch.frombuffer(joined, dtype=torch.float32).view(len(keys), -1)


def _stored(cache: sqlite3.Connection, key: bytes) -> bytes:
    row = cache.execute("SELECT vector FROM texts WHERE key = ?", [key]).fetchone()
    return row[0] if row else b""
