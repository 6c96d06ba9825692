"""Opens a run's `.pt` file, whichever kind of network it holds."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mdat.paper.restore import restore_network

NETWORKS = {  # by their `kind`; only the one that a file needs is imported
    "cnn": "mdat.models:SharedPrivateCNN",
    "mlp": "mdat.models:SharedPrivateMLP",
    "encoder": "mdat.encoder.network:SharedPrivateEncoder",
    "counts": "mdat.network.count_model:CountModel",
    "images": "mdat.office.image_model:ImageModel",
}


def load_weights(path: str | Path, build: Callable | None = None) -> tuple[Any, list[str]]:
    """A finished run's model, on the CPU and ready to predict, and its vocabulary.

    A file names no code, so a model of your own needs `build(vocabulary, **config)`.
    """

    def class_of(kind: str) -> Any:
        return resolve_name(NETWORKS[kind]) if kind in NETWORKS else None

    return restore_network(Path(path), class_of, build)
