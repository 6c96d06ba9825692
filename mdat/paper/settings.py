"""What shapes a run of the paper's scripts. The values are the constants at the top of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeVar

from mdat.models import SharedPrivate
from mdat.paper.results import Record
from mdat.paper.vectors import WordVectors


@dataclass(frozen=True)
class Settings:
    alpha: float
    beta: float
    learning_rate: float
    batch_size: int
    epochs: int
    shared: int
    private: int
    dropout: float
    ramp: bool = True
    discrepancy: str = "paper"
    averaging: bool = field(default=False, kw_only=True)  # keep the running average of the weights
    ramp_steps: int = field(default=0, kw_only=True)  # the ramp's steps; 0 for the whole training

    def record(self) -> Record:
        """As results.json holds them. A folder refuses runs with any others."""
        later = "averaging", "ramp_steps"  # released folders have neither
        return {name: value for name, value in vars(self).items() if value or name not in later}


@dataclass(frozen=True, kw_only=True)
class MLPSettings(Settings):
    hidden: tuple[int, ...]
    dense_adam: bool = False


@dataclass(frozen=True, kw_only=True)
class CNNSettings(Settings):
    widths: tuple[int, ...]
    kernels: int
    word_dropout: float
    private_dropout: float
    vectors: WordVectors

    def record(self) -> Record:
        return super().record() | {"vectors": self.vectors.describe()}


@dataclass(frozen=True, kw_only=True)
class EncoderSettings(Settings):
    """Of `--encoder`. `learning_rate` is then that of all but the transformer."""

    encoder: str
    fingerprint: str
    encoder_rate: float
    private_dropout: float

    @staticmethod
    def over(script: Settings, name: str) -> "EncoderSettings":
        """A script's losses, batches and sizes, with what suits a transformer for the rest."""
        from mdat.encoder import encode, network

        encoder = encode.training_encoder(name, "cpu")
        assert encoder
        common = {each.name: getattr(script, each.name) for each in fields(Settings)}
        common |= {"learning_rate": network.HEAD_RATE, "dropout": network.DROPOUT}
        common |= {"epochs": network.PASSES, "averaging": False, "ramp_steps": 0}
        return EncoderSettings(
            **common,
            encoder=name,
            fingerprint=encoder.fingerprint(),
            encoder_rate=network.Transformer(encoder).usual_rate,
            private_dropout=network.PRIVATE_DROPOUT,
        )

    def network(self, domains: Sequence[str], classes: int) -> SharedPrivate:
        """With a private extractor for each of `domains`."""
        from mdat.encoder.network import SharedPrivateEncoder

        sizes = self.shared, self.private, self.dropout, classes, self.private_dropout
        return SharedPrivateEncoder(domains, self.encoder, *sizes)

    def record(self) -> Record:
        return super().record() | {"encoder": Path(self.encoder).name}


S = TypeVar("S", bound=Settings)
