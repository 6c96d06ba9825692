"""The network as a format 1 folder holds it, and its predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from mdat.recipe.features import Entries
from mdat.recipe.linear import Linear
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


def as_network(linear: Linear, scales: np.ndarray, slots: Sequence[int], other: int) -> CountModel:
    """The network that scores ready-made counts as `linear` does, for a run's `.pt` file.

    `slots` get its private extractors, and a row with none is scored as one of slot `other`.
    """
    features, classes = len(scales), linear.bias.shape[1]
    each, nothing = np.arange(features), np.zeros((features, 0))
    alone, used = Entries(features, each, each, np.ones(features)), [other, *slots]
    scores = np.array([linear.scores(alone, np.full(features, slot), nothing) for slot in used])
    weights, bias = scores - linear.bias[used, None], linear.bias[used]
    network = CountModel(features, 0, len(slots), classes, classes, classes, features, 0.0, 1.0)
    values = {
        "weighting.scales": scales,
        "shared.weight": weights[0],
        "shared.bias": bias[0],
        "private.weight": np.concatenate(weights[1:] - weights[0]),
        "private.bias": bias[1:] - bias[0],
        "classifier.weight": np.tile(np.eye(classes), 2),
        "classifier.bias": np.zeros(classes),
    }
    network.load_state_dict({name: torch.tensor(a) for name, a in values.items()}, strict=False)
    return network.eval()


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
