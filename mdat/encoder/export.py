"""Turns an encoder into an ONNX graph, by torch's exporter and onnxruntime's quantisers."""

import json
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mdat.encoder.encode import Encoder
from mdat.encoder.exported import ABOUT, GRAPH, TOKENIZER, ExportedEncoder
from mdat.encoder.network import Transformer
from mdat.errors import UserError, out_of_memory

PROBES = (
    "",
    "It runs fast.",
    "It runs.",
    "Él dijo que  好 is awful",
    "mine is great, so far; " * 200,
)
LEAST_COSINE = {False: 0.9999, True: 0.97}  # of a probe's two vectors; by whether it is quantised


def export(encoder: Encoder, int8: bool = False) -> ExportedEncoder:
    """The graph is tried on a few texts, and refused if it answers otherwise than `encoder`."""
    transformer = Transformer(encoder).eval()
    with _one_line(), tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, GRAPH)
        _trace(transformer, path)
        if int8:
            _quantise(path)
        files = {
            GRAPH: path.read_bytes(),
            TOKENIZER: transformer.reader.tokenizer.to_str().encode(),
            ABOUT: json.dumps({"own_prompt": encoder.own_prompt, "int8": int8}).encode(),
        }
        exported = ExportedEncoder(files, encoder.prompt)
        found = torch.from_numpy(exported.encode(PROBES))
    cosine = float(torch.cosine_similarity(found, encoder.encode(PROBES)).min())
    if not cosine >= LEAST_COSINE[int8]:
        cure = "leave out --int8" if int8 else "serve it with torch"
        raise UserError(f"the exported encoder gives other vectors (cosine {cosine:.4f}): {cure}")
    return exported


def _trace(transformer: Transformer, path: Path) -> None:
    mask = torch.from_numpy(np.tril(np.ones((3, 5), np.int64), 2))
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    names: dict[str, Any] = {"input_names": ["ids", "mask"], "output_names": ["vectors"]}
    program = torch.onnx.export(
        transformer, (mask.clone(), mask), dynamic_shapes=(free, free), verbose=False, **names
    )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(path, external_data=False)


def _quantise(path: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(path, path, per_channel=True)


@contextmanager
def _one_line() -> Iterator[None]:
    """The exporters' chatter is hidden, and their failure is one line."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ModuleNotFoundError:
        cure = "run `pip install onnx onnxruntime onnxscript`"
        raise UserError(f"exporting needs the optional `onnx` extra: {cure}") from None
    except Exception as error:  # the exporters have no error type in common
        if isinstance(error, UserError | OSError) or out_of_memory(error):
            raise
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"this encoder could not be exported: {cause}") from None
    finally:
        logging.disable(before)
