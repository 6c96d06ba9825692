"""The learning rates of a model that has a pretrained part."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from torch import nn
from torch.optim import Optimizer

Item = TypeVar("Item")
WARM_UP = 0.1  # of the steps


def paced(
    steps: Iterable[tuple[float, Item]],
    optimizers: Sequence[Optimizer],
    pretrained: nn.Module,
    rate: float,
) -> Iterator[tuple[float, Item]]:
    """The same steps. `pretrained` gets a `rate` of its own; all rates warm up, then fall to zero.

    `steps` must not have begun, as a checkpoint holds the groups that are made here.
    """
    own = set(pretrained.parameters())
    for optimizer in optimizers:
        moved = [p for group in optimizer.param_groups for p in group["params"] if p in own]
        for group in optimizer.param_groups:
            group["params"] = [p for p in group["params"] if p not in own]
        if moved:
            optimizer.add_param_group({"params": moved, "lr": rate})
    peaks = [group["lr"] for optimizer in optimizers for group in optimizer.param_groups]
    for progress, batch in steps:
        groups = (group for optimizer in optimizers for group in optimizer.param_groups)
        for group, peak in zip(groups, peaks, strict=True):
            group["lr"] = peak * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        yield progress, batch
