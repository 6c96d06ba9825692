"""What MDD trains on top of frozen image features: a bottleneck, and two heads of one shape."""

from typing import Any

import torch
from torch import Tensor, nn


class ImageModel(nn.Module):
    """The slides' psi is `bottleneck`, and f is `classifier`."""

    kind = "images"

    def __init__(self, inputs: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.config: dict[str, Any] = dict(
            inputs=inputs, width=width, classes=classes, dropout=dropout
        )
        self.bottleneck = nn.Sequential(
            nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(dropout)
        )
        self.classifier = self.auxiliary()

    def auxiliary(self) -> nn.Module:
        """A new head, for f or f'."""
        width, classes, dropout = (self.config[key] for key in ("width", "classes", "dropout"))
        return nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, classes)
        )

    @torch.no_grad()
    def predict(self, features: Tensor) -> Tensor:
        """(images, classes) probabilities. Leaves the model in evaluation mode."""
        self.eval()
        return self.classifier(self.bottleneck(features)).softmax(1)
