"""The paper's model on one pretrained transformer, which learns too. Needs the `encoder` extra."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdat.encoder.encode import training_encoder
from mdat.models import SharedPrivate
from mdat.rows import Rows

HEAD_RATE, DROPOUT, PRIVATE_DROPOUT, PASSES = 1e-3, 0.1, 0.2, 3  # our choices


class Head(nn.Linear):
    """An extractor over the transformer. Each of its rows is one entry, with the text's vector."""

    def forward(self, rows: Rows) -> Tensor:  # type: ignore[override]
        assert rows.vectors is not None
        return super().forward(rows.vectors[rows.ids])


class SharedPrivateEncoder(SharedPrivate):
    """F_s and each F_d^i are a linear layer on one transformer, named by `encoder`."""

    kind = "encoder"

    def __init__(
        self,
        domains: Sequence[str],
        encoder: str,
        shared: int,
        private: int,
        dropout: float,
        classes: int = 2,
        private_dropout: float = 0.0,
    ) -> None:
        transformer = training_encoder(encoder, "cpu")
        transformer.let_learn()
        extractor = partial(Head, transformer.width)
        super().__init__(extractor, domains, shared, private, dropout, classes, private_dropout)
        self.transformer = transformer
        name = str(Path(encoder).resolve()) if Path(encoder).exists() else encoder
        self.config |= dict(encoder=name, private_dropout=private_dropout)

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        assert rows.texts is not None, "a transformer reads texts: see `Rows.from_texts`"
        vectors = self.transformer([*rows.texts])
        vectors = F.layer_norm(vectors, vectors.shape[1:])  # so that all encoders have one scale
        entries = torch.arange(len(rows), device=vectors.device), np.arange(len(rows) + 1)
        return super().features(Rows(*entries, vectors=vectors), sizes)
