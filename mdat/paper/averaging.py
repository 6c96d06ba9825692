"""A running average of a model's weights. Training never reads it: it is what a run keeps."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

INTERVAL = 25  # steps between looks at the weights; a look costs about as much as a step


class Average:
    """The weights after step t count as t squared, so the untrained start soon fades."""

    def __init__(self, model: nn.Module) -> None:
        self.model, self.steps = model, 0
        self.weights = {key: value.clone() for key, value in model.state_dict().items()}

    def update(self, steps: int) -> None:
        """The model's weights stand for every step since the last update."""
        share, self.steps = 1 - (self.steps / steps) ** 3, steps
        for key, value in self.model.state_dict().items():
            if value.is_floating_point():
                self.weights[key].lerp_(value, share)
            else:
                self.weights[key].copy_(value)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Inside, the model has the average in place of its own weights."""
        own = {key: value.clone() for key, value in self.model.state_dict().items()}
        self.model.load_state_dict(self.weights)
        try:
            yield
        finally:
            self.model.load_state_dict(own)

    def state_dict(self) -> dict:
        return {"steps": self.steps, "weights": self.weights}

    def load_state_dict(self, state: dict) -> None:
        self.steps = state["steps"]
        for key, value in self.weights.items():
            value.copy_(state["weights"][key])
