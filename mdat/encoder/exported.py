"""An encoder as an ONNX graph. It needs `onnxruntime` and `tokenizers`, and no torch."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mdat.encoder.reader import Reader
from mdat.errors import UserError

GRAPH, TOKENIZER, ABOUT = "encoder.onnx", "tokenizer.json", "encoder.json"
PADDING = 4  # idle tokens that cost about as much as another pass does


class ExportedEncoder:
    """What a saved model uses of `Encoder`, on the CPU. `files` holds each file's content."""

    def __init__(self, files: dict[str, bytes], prompt: str) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ModuleNotFoundError:
            cure = "run `pip install onnxruntime tokenizers`"
            raise UserError(f"this model's encoder is an ONNX graph: {cure}") from None
        self.files, self.prompt = files, prompt
        tokenizer = tokenizers.Tokenizer.from_str(files[TOKENIZER].decode())
        self.reader = Reader(tokenizer, json.loads(files[ABOUT])["own_prompt"] + prompt)
        options, threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0  # as torch does
        self.session = onnxruntime.InferenceSession(files[GRAPH], options, ["CPUExecutionProvider"])

    @staticmethod
    def read(folder: Path, prompt: str) -> "ExportedEncoder":
        files = {name: (folder / name).read_bytes() for name in (GRAPH, TOKENIZER, ABOUT)}
        return ExportedEncoder(files, prompt)

    def __reduce__(self) -> tuple[Any, ...]:
        return ExportedEncoder, (self.files, self.prompt)

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(self.files.values())).hexdigest()[:16]

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, dimension)."""
        places, vectors = [], []
        for batch in self.reader.batches(texts, PADDING):
            places += batch.places
            vectors += self.session.run(None, {"ids": batch.ids, "mask": batch.mask})
        return np.concatenate(vectors)[np.argsort(places)]

    encode_cached = encode  # the cache needs torch

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
