"""Opens a run's `.pt` file, whichever kind of network it holds."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mdat.errors import UserError
from mdat.paper.folder import read

NETWORKS = {  # by their `kind`; only the one that a file needs is imported
    "cnn": "mdat.models:SharedPrivateCNN",
    "mlp": "mdat.models:SharedPrivateMLP",
    "encoder": "mdat.encoder.network:SharedPrivateEncoder",
    "images": "mdat.office.model:ImageModel",
}


def load_weights(path: str | Path, build: Callable | None = None) -> tuple[Any, list[str]]:
    """A finished run's model, on the CPU and ready to predict, and its vocabulary.

    A file names no code, so a model of your own needs `build(vocabulary, **config)`.
    """
    saved = read(Path(path), "weights")
    kind, config, weights = saved["model"], saved["config"], saved["weights"]
    if build:
        model = build(saved["vocabulary"], **config)
    elif kind == "counts":  # of `train.py --benchmark`, in formats 1 to 3
        from mdat.model.old_network import CountNetwork

        return CountNetwork.of(weights, config), saved["vocabulary"]
    elif kind in NETWORKS:
        vectors = {"vectors": weights["vectors"]} if kind == "cnn" else {}
        model = resolve_name(NETWORKS[kind])(**vectors, **config)
    else:
        raise UserError(
            f"{path} holds a model of your own: pass load_weights a function that builds it, "
            f"build({', '.join(['vocabulary', *config])})"
        )
    model.load_state_dict(weights)
    return model.eval(), saved["vocabulary"]
