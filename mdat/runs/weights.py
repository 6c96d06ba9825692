"""A finished run's model, from its `.pt` file."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mdat.runs.results import read

NETWORKS = {  # by their `kind`; only the one that a file needs is imported
    "cnn": "mdat.models:SharedPrivateCNN",
    "mlp": "mdat.models:SharedPrivateMLP",
    "counts": "mdat.recipe.count_model:CountModel",
    "images": "mdat.office.image_model:ImageModel",
}


def load_weights(path: str | Path) -> tuple[Any, list[str]]:
    """A finished run's model, on the CPU and ready to predict, and its vocabulary."""
    saved = read(Path(path), "weights")
    vectors = {"vectors": saved["weights"]["vectors"]} if saved["model"] == "cnn" else {}
    model = resolve_name(NETWORKS[saved["model"]])(**vectors, **saved["config"])
    model.load_state_dict(saved["weights"])
    return model.eval(), saved["vocabulary"]
