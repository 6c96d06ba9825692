"""The paper's model on one pretrained transformer, which learns too. Needs the `encoder` extra."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mdat.encoder.encode import Encoder, training_encoder
from mdat.encoder.reader import BATCH_TOKENS, Reader
from mdat.errors import UserError
from mdat.models import SharedPrivate
from mdat.rows import Rows, upload

LONGEST = 256  # tokens that are read of a text, unless the encoder's own limit is lower
PADDING = 100  # idle tokens that cost a CPU about as much as another pass does
# Our choices, for the scripts and `train.py` alike.
HEAD_RATE, DROPOUT, PRIVATE_DROPOUT, PASSES = 1e-3, 0.1, 0.2, 3
RATE, RATE_WIDTH = 1e-4, 384  # the transformer's learning rate, at all-MiniLM-L6-v2's width


def quick_precision(device: torch.device, training: bool) -> torch.autocast:
    """Training multiplies in bfloat16 on a CPU that has instructions for it, in half the time."""
    able = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, enabled=training and able)


class Transformer(nn.Module):
    """An encoder as a function of tokens: (texts, time) ids and mask to (texts, width)."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.model = encoder.model
        tokenizer = getattr(self.model.tokenizer, "backend_tokenizer", None)
        if tokenizer is None or not hasattr(self.model[0], "auto_model"):
            raise UserError("this encoder is not a transformer with a fast tokenizer: name another")
        tokenizer = type(tokenizer).from_str(tokenizer.to_str())
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.model.max_seq_length)
        self.reader = Reader(tokenizer, encoder.own_prompt + encoder.prompt)
        self.width = encoder.encode([""]).shape[1]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model({"input_ids": ids, "attention_mask": mask})["sentence_embedding"]

    def read(self, texts: Sequence[str]) -> Tensor:
        """(texts, width)."""
        device = self.model.device
        batches = [*self.reader.batches(texts, PADDING if device.type == "cpu" else BATCH_TOKENS)]
        # A large step keeps one batch's activations at a time, and computes them again.
        large = sum(batch.ids.size for batch in batches) > 2 * BATCH_TOKENS
        run = partial(checkpoint, self, use_reentrant=False) if large and self.training else self
        with quick_precision(device, self.training):
            vectors = [run(upload(b.ids, device), upload(b.mask, device)).float() for b in batches]
        order = np.argsort([place for batch in batches for place in batch.places])
        return torch.cat(vectors)[upload(order, device)]

    @property
    def usual_rate(self) -> float:
        """A wider transformer takes smaller steps."""
        return RATE * RATE_WIDTH / self.width


class Head(nn.Linear):
    """An extractor over the transformer. Each of its rows is one entry, with the text's vector."""

    def forward(self, rows: Rows) -> Tensor:  # type: ignore[override]
        assert rows.vectors is not None
        return super().forward(rows.vectors[rows.ids])


class SharedPrivateEncoder(SharedPrivate):
    """F_s and each F_d^i are a linear layer on one transformer, whose token table stays frozen.

    An `Encoder` is tuned in place. `mdat/encoder/heads.py` repeats the layers after it in numpy.
    """

    kind = "encoder"

    def __init__(
        self,
        domains: Sequence[str],
        encoder: str | Encoder,
        shared: int,
        private: int,
        dropout: float,
        classes: int = 2,
        private_dropout: float = 0.0,
    ) -> None:
        name = encoder if isinstance(encoder, str) else ""
        loaded = training_encoder(name, "cpu") if isinstance(encoder, str) else encoder
        assert loaded
        if loaded.model.max_seq_length > LONGEST and hasattr(loaded.model[0], "auto_model"):
            loaded.model.max_seq_length = LONGEST
        transformer = Transformer(loaded)
        extractor = partial(Head, transformer.width)
        super().__init__(extractor, domains, shared, private, dropout, classes)
        self.transformer = transformer
        loaded.model[0].auto_model.get_input_embeddings().requires_grad_(False)
        name = str(Path(name).resolve()) if name and Path(name).exists() else name
        self.config |= dict(encoder=name, private_dropout=private_dropout)

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        assert rows.texts is not None, "a transformer reads texts: see `Rows.from_texts`"
        vectors = self.transformer.read([*rows.texts])
        vectors = F.layer_norm(vectors, vectors.shape[1:])  # so that all encoders have one scale
        entries = torch.arange(len(rows), device=vectors.device), np.arange(len(rows) + 1)
        features = super().features(Rows(*entries, vectors=vectors), sizes)
        shared, private = features.split([self.config["shared"], self.private_size], 1)
        # Drops a row's whole private vector, so that a new domain is served too.
        private = F.dropout1d(private, self.config["private_dropout"], self.training)
        return torch.cat([shared, private], 1)
