"""A benchmark run on Amazon leaves a `.pt` file, which `load_weights` opens as a network."""

from collections.abc import Sequence

import numpy as np
import torch

from mdat.linear.features import Entries
from mdat.linear.scorer import Linear
from mdat.network.count_model import CountModel


def as_network(linear: Linear, scales: np.ndarray, slots: Sequence[int], other: int) -> CountModel:
    """The network that scores ready-made counts as `linear` does.

    `slots` get its private extractors, and a row with none is scored as one of slot `other`.
    """
    features, classes = len(scales), linear.bias.shape[1]
    each = np.arange(features)
    alone, used = Entries(features, each, each, np.ones(features)), [other, *slots]
    scores = np.array([linear.scores(alone, np.full(features, slot)) for slot in used])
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
