"""A finished run's model, from its `.pt` file."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mdat.errors import UserError
from mdat.runs.results import read

NETWORKS = {  # by their `kind`; only the one that a file needs is imported
    "cnn": "mdat.models:SharedPrivateCNN",
    "mlp": "mdat.models:SharedPrivateMLP",
    "counts": "mdat.recipe.network.count_model:CountModel",
    "images": "mdat.office.image_model:ImageModel",
}


def load_weights(path: str | Path, build: Callable | None = None) -> tuple[Any, list[str]]:
    """A finished run's model, on the CPU and ready to predict, and its vocabulary.

    A file names no code, so a model of your own needs `build(vocabulary, **config)`.
    """
    saved = read(Path(path), "weights")
    if build:
        model = build(saved["vocabulary"], **saved["config"])
    elif saved["model"] in NETWORKS:
        vectors = {"vectors": saved["weights"]["vectors"]} if saved["model"] == "cnn" else {}
        model = resolve_name(NETWORKS[saved["model"]])(**vectors, **saved["config"])
    else:
        raise UserError(
            f"{path} holds a model of your own: pass load_weights a function that builds it, "
            f"build({', '.join(['vocabulary', *saved['config']])})"
        )
    model.load_state_dict(saved["weights"])
    return model.eval(), saved["vocabulary"]
