"""The saved models, before they were one `Model` over a backend."""

from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any

from mdat.estimator.backends import _with_kind
from mdat.format2 import StandsFor
from mdat.linear.backend import LinearBackend, linear_backend
from mdat.linear.scorer import Linear
from mdat.model import model as today
from mdat.model.folder import Stored


@dataclass
class Parts:
    network: Any
    ngrams: Any
    encoder: Any
    labels: list
    domains: list[str]
    unlabelled_domains: list[str]
    columns: dict[str, str]
    header: bool
    _warned: set = field(default_factory=set, init=False, repr=False)


class Model(Parts, today.Model, metaclass=StandsFor):
    new_domains = MappingProxyType({})

    @property
    def backend(self) -> today.Backend:
        if isinstance(self.network, Linear):
            return LinearBackend(self.network, self.ngrams, self.encoder)
        from mdat.network.backend import NetworkBackend

        return NetworkBackend(self.network, self.ngrams, self.encoder)


class PaperModel(today.Model):
    def __init__(self, folder: Path, manifest: dict[str, Any], device: Any = "cpu") -> None:
        from mdat.paper.backend import PaperBackend

        stored = Stored({}, _with_kind(manifest), None, folder, device)
        described = {name: stored.manifest[name] for name in today.DESCRIBED}
        super().__init__(PaperBackend(stored), **described)


def require_linear(model: Any, purpose: str) -> today.Model:
    linear_backend(model, purpose)
    return model
