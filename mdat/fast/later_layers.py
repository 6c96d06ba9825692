"""An extractor's later layers in training on a CPU, where torch takes longer than it needs to."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from mdat.fast import compiled

FEW_ROWS = 32


def through(layers: nn.Sequential, inputs: Tensor) -> Tensor:
    """`layers(inputs)`, from the same random numbers."""
    if not (
        layers.training and compiled.suits(inputs) and inputs.dim() == 2 and inputs.is_contiguous()
    ):
        return layers(inputs)
    for layer in layers:
        if type(layer) is nn.Dropout and layer.training and 0 < layer.p < 1 and _same_noise():
            inputs = inputs * noise(inputs.shape, layer.p, torch.default_generator)
        elif type(layer) is nn.Linear and layer.bias is not None and len(inputs) <= FEW_ROWS:
            # Transposed, as MKL otherwise copies the whole weight before it multiplies.
            inputs = torch.addmm(layer.bias[:, None], layer.weight, inputs.T).T.contiguous()
        else:
            inputs = layer(inputs)
    return inputs


def noise(shape: torch.Size, dropout: float, generator: torch.Generator) -> Tensor:
    """What dropout multiplies by. `dropout.c` makes the generator's next numbers many at a time."""
    state, drawn = generator.get_state(), torch.empty(shape, dtype=torch.float32)
    compiled.run("dropout_noise", 1, state, drawn, drawn.numel(), np.array([1.0 - dropout]))
    generator.set_state(state)
    return drawn


@cache
def _same_noise() -> bool:
    """Torch does not promise its generator's layout or how it draws, so this checks both."""
    ours, theirs = (torch.Generator().manual_seed(0) for _ in range(2))
    if len(ours.get_state()) != 5056:
        return False
    for size in map(torch.Size, ([5], [1000])):
        expected = torch.empty(size, dtype=torch.float32).bernoulli_(0.6, generator=theirs) / 0.6
        if not torch.allclose(noise(size, 0.4, ours), expected):
            return False
    return torch.equal(ours.get_state(), theirs.get_state())
