"""Turns an encoder into an ONNX graph, by torch's exporter and onnxruntime's quantiser."""

import json
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import torch

from mdat.encoder.encode import Encoder
from mdat.encoder.exported import ABOUT, GRAPH, TOKENIZER, ExportedEncoder
from mdat.encoder.texts import PROBES
from mdat.errors import UserError, out_of_memory


class Graph(torch.nn.Module):
    """An encoder as a function of tokens: (texts, time) ids and mask to (texts, width)."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.encoder.embed({"input_ids": ids, "attention_mask": mask})


def export(encoder: Encoder, int8: bool = False) -> ExportedEncoder:
    """It is refused if it reads `PROBES` otherwise than `encoder`, or gives them other vectors."""
    if not encoder.is_transformer:
        raise UserError("this encoder is not a transformer, so it is not exported")
    probes = dict(zip(PROBES, encoder.encode(PROBES).tolist(), strict=True))
    about = dict(own_prompt=encoder.own_prompt, blank=encoder.blank, int8=int8, probes=probes)
    with _one_line(), tempfile.TemporaryDirectory() as scratch:
        own = encoder.model.tokenizer
        tokenizer = deepcopy(own.backend_tokenizer)
        tokenizer.no_padding()
        tokenizer.enable_truncation(own.model_max_length, direction=own.truncation_side)
        folder = _trace(Graph(encoder).eval(), Path(scratch))
        if int8:
            folder = _quantise(folder)
        tokenizer.save(str(folder / TOKENIZER), pretty=False)
        (folder / ABOUT).write_text(json.dumps(about))
        exported = ExportedEncoder.read(folder, encoder.prompt)
    right = [encoder.tokens([text])["input_ids"][0].tolist() for text in PROBES]
    if [*map(exported.ids, PROBES)] != right:
        raise UserError("this encoder needs more than its tokenizer to read: serve it with torch")
    return exported


def _trace(graph: Graph, folder: Path) -> Path:
    mask = torch.ones(3, 5, dtype=torch.int64).tril(2)
    free = [{0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}] * 2
    program = torch.onnx.export(graph, (mask.clone(), mask), dynamic_shapes=free, verbose=False)
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(folder / GRAPH, external_data=True)
    return folder


def _quantise(folder: Path) -> Path:
    """To seven bits: with eight, the sums overflow on an x86 CPU without VNNI."""
    from onnxruntime.quantization import quantize_dynamic

    (small := folder / "int8").mkdir()
    options = {"per_channel": True, "reduce_range": True, "use_external_data_format": True}
    quantize_dynamic(folder / GRAPH, small / GRAPH, **options)
    return small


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
