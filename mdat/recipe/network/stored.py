"""The network as a format 1 folder holds it, and its predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from mdat.recipe.network.count_model import CountModel, Inputs
from mdat.recipe.network.ngrams import Ngrams


def arrays(network: CountModel, ngrams: Ngrams) -> dict[str, np.ndarray]:
    state = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    return state | {"ngrams": ngrams.hashes}


def restore(
    arrays: dict[str, np.ndarray], config: dict[str, Any], device: str | torch.device
) -> tuple[CountModel, Ngrams]:
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    ngrams = Ngrams(tensors.pop("ngrams").numpy())
    with torch.device("meta"):  # no memory, and no draw from the caller's random numbers
        network = CountModel(**config)
    network.load_state_dict(tensors, assign=True)
    if not (0 <= config["dropout"] <= 1 and np.isfinite(config["private_scale"])):
        raise ValueError("its network's settings are out of range")
    return network.to(device).eval(), ngrams


def predict(
    network: CountModel,
    ngrams: Ngrams,
    texts: Sequence[str],
    slots: np.ndarray,
    encoded: np.ndarray,
) -> np.ndarray:
    """Slots from 1 have a private extractor, unless their domain had no labels."""
    domains = np.where(slots > network.config["domains"], 0, slots) - 1
    inputs = Inputs(ngrams.count(texts), torch.from_numpy(domains), torch.from_numpy(encoded))
    return network.predict(inputs)
