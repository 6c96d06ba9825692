"""The quantities of the margin theory (Zhang et al. 2019), for measuring and not for training."""

import torch
from torch import Tensor


def margin(scores: Tensor, labels: Tensor) -> Tensor:
    """Half of each row's score for its label, less its best other score."""
    own = scores.gather(1, labels[:, None])[:, 0]
    return (own - scores.scatter(1, labels[:, None], -torch.inf).amax(1)) / 2


def ramp_loss(margins: Tensor, rho: float) -> Tensor:
    """1 up to a margin of 0, then falling to 0 at `rho`. With `rho` 0, it is the 0-1 loss."""
    return (1 - margins / rho).clamp(0, 1) if rho else (margins <= 0).to(margins.dtype)


def margin_disparity(auxiliary_scores: Tensor, scores: Tensor, rho: float) -> float:
    """The auxiliary head's mean ramp loss, with the classifier's predictions as the labels."""
    return ramp_loss(margin(auxiliary_scores, scores.argmax(1)), rho).mean().item()
