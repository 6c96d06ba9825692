"""A finished run's network, from its `.pt` file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mdat.errors import UserError
from mdat.paper.results import read


def restore_network(
    path: Path, class_of: Callable[[str], Any], build: Callable | None = None
) -> tuple[Any, list[str]]:
    """The network and its vocabulary. `class_of` gives the class of a `kind`, or None."""
    saved = read(path, "weights")
    if build:
        model = build(saved["vocabulary"], **saved["config"])
    elif network := class_of(saved["model"]):
        vectors = {"vectors": saved["weights"]["vectors"]} if saved["model"] == "cnn" else {}
        model = network(**vectors, **saved["config"])
    else:
        raise UserError(
            f"{path} holds a model of your own: pass load_weights a function that builds it, "
            f"build({', '.join(['vocabulary', *saved['config']])})"
        )
    model.load_state_dict(saved["weights"])
    return model.eval(), saved["vocabulary"]
