"""Features from a frozen pretrained sentence encoder, cached on disk. Needs the `encoder` extra."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from errors import UserError
from storage import cache_folder

SAVE_EVERY = 128  # texts; an interruption loses no more than these


class Encoder:
    """A sentence-transformers model, by hub name or folder. No code from the model is run."""

    def __init__(self, name: str, device: torch.device) -> None:
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils.logging import disable_progress_bar
        except ImportError:
            raise UserError(
                "a pretrained encoder needs the optional extra: run "
                "`pip install -r requirements-encoder.txt` in the mdat checkout"
            ) from None
        disable_progress_bar()
        try:
            self.model = SentenceTransformer(name, device=str(device)).float()
        except Exception as error:  # the hub and the loaders have no error type in common
            cause = str(error).strip().partition("\n")[0]
            raise UserError(f"could not load the encoder {name}: {cause}") from None

    def fingerprint(self) -> str:
        """Changes with the weights, the pooling or the length limit, but not with the name."""
        digest = hashlib.sha256(f"{self.model} {self.model.max_seq_length}".encode())
        for weight in self.model.state_dict().values():
            digest.update(weight.cpu().contiguous().numpy())
        return digest.hexdigest()[:16]

    def encode(self, texts: Sequence[str]) -> Tensor:
        """(texts, dimension). The encoder cuts a long text off at its own limit."""
        tidy = [" ".join(text.encode(errors="replace").decode().split()) for text in texts]
        longest = max(map(len, tidy), default=0) + 1
        on_cpu = self.model.device.type == "cpu"  # where a batch should fit the cache
        size = int(np.clip(4000 // longest, 2, 32)) if on_cpu else 32
        vectors = self.model.encode(tidy, batch_size=size, show_progress_bar=False)
        return torch.from_numpy(np.asarray(vectors))

    def encode_cached(self, texts: Sequence[str]) -> Tensor:
        """`encode`, computing only the texts that the cache lacks."""
        path = cache_folder() / "encoded" / f"{self.fingerprint()}.sqlite"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path, timeout=60)) as cache:
                return self._through(cache, texts)
        except sqlite3.Error as error:
            raise UserError(f"the cache {path} cannot be used ({error}): delete it") from None

    def _through(self, cache: sqlite3.Connection, texts: Sequence[str]) -> Tensor:
        def key(text: str) -> bytes:
            return hashlib.sha256(text.encode(errors="surrogatepass")).digest()

        def stored(text: str) -> tuple[bytes] | None:
            return cache.execute("SELECT vector FROM texts WHERE key = ?", [key(text)]).fetchone()

        cache.execute("CREATE TABLE IF NOT EXISTS texts (key BLOB PRIMARY KEY, vector BLOB)")
        different = dict.fromkeys(texts)
        missing = sorted((text for text in different if not stored(text)), key=len)  # less padding
        done = len(different) - len(missing)
        with tqdm(None, "Encoding", len(different), False, initial=done, unit="text") as bar:
            for start in range(0, len(missing), SAVE_EVERY):
                part = missing[start : start + SAVE_EVERY]
                rows = zip(map(key, part), map(bytes, self.encode(part).numpy()), strict=True)
                with cache:
                    cache.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
                bar.update(len(part))
        vectors = bytearray().join(row[0] for row in map(stored, texts) if row)
        return torch.frombuffer(vectors, dtype=torch.float32).view(len(texts), -1)

    def save(self, folder: Path) -> None:
        self.model.save(str(folder), create_model_card=False)
