"""An encoder as an ONNX graph. It needs `onnxruntime` and `tokenizers`, and no torch."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mdat.encoder.texts import each_once, tidied, token_batches
from mdat.errors import UserError

GRAPH, TOKENIZER, ABOUT = "encoder.onnx", "tokenizer.json", "encoder.json"
WEIGHTS = f"{GRAPH}.data"  # apart from the graph, as that cannot exceed 2 GB
PADDING = 4  # idle tokens that cost about as much as another pass does
LEAST_COSINE = {False: 0.9999, True: 0.95}  # with the original's vector; by whether it is int8


class ExportedEncoder:
    """What a saved model uses of `Encoder`, on the CPU. `files` holds each file's content."""

    def __init__(self, files: dict[str, bytes], prompt: str) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ModuleNotFoundError:
            cure = "run `pip install onnxruntime tokenizers`"
            raise UserError(f"this model's encoder is an ONNX graph: {cure}") from None
        self.files, self.prompt, self.about = files, prompt, json.loads(files[ABOUT])
        self.tokenizer = tokenizers.Tokenizer.from_str(files[TOKENIZER].decode())
        options, threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0  # as torch does
        options.add_session_config_entry("session.x64quantprecision", "1")  # never overflow
        if weights := files.get(WEIGHTS):
            add = options.add_external_initializers_from_files_in_memory
            add([WEIGHTS], [weights], [len(weights)])
        self.session = onnxruntime.InferenceSession(files[GRAPH], options, ["CPUExecutionProvider"])
        self._check(self.about.get("probes", {}), self.about["int8"])

    def _check(self, probes: dict[str, list[float]], int8: bool) -> None:
        """Wherever it is opened, as a graph's sums depend on the CPU and the runtime."""
        for found, right in zip(self.encode([*probes]), probes.values(), strict=True):
            cosine = found @ right / np.linalg.norm(found) / np.linalg.norm(right)
            if not cosine >= LEAST_COSINE[int8]:
                cure = "export it without --int8" if int8 else "serve the model with torch"
                said = f"the exported encoder gives other vectors here (cosine {cosine:.4f})"
                raise UserError(f"{said}: {cure}")

    @staticmethod
    def read(folder: Path, prompt: str) -> "ExportedEncoder":
        paths = (folder / name for name in (GRAPH, WEIGHTS, TOKENIZER, ABOUT))
        return ExportedEncoder({p.name: p.read_bytes() for p in paths if p.exists()}, prompt)

    def __reduce__(self) -> tuple[Any, ...]:
        return ExportedEncoder, (self.files, self.prompt)

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(self.files.values())).hexdigest()[:16]

    def ids(self, text: str) -> list[int]:
        text = self.prompt + tidied(text) or self.about.get("blank", "")
        return self.tokenizer.encode(self.about["own_prompt"] + text).ids

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return each_once(texts, self._vectors)

    encode_cached = encode  # the cache needs torch

    def _vectors(self, texts: list[str]) -> np.ndarray:
        rows, vectors = [self.ids(text) for text in texts], []
        batches = token_batches([*map(len, rows)], PADDING)
        if self.about["int8"]:  # a batch is quantised on one scale, so its rows sway each other
            batches = [[place] for place in range(len(rows))]
        for places in batches:
            mask = np.arange(len(rows[places[0]]) or 1) < np.array([[len(rows[p])] for p in places])
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = [token for place in places for token in rows[place]]
            vectors += self.session.run(None, {"ids": ids, "mask": mask.astype(np.int64)})
        return np.concatenate(vectors)[np.argsort(np.concatenate(batches))]

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
