"""The quantities of the margin theory, for measuring and not for training.

Equation numbers are those of Wu (2024). Scores are (rows, classes), before any softmax.
"""

from collections.abc import Callable
from copy import deepcopy
from math import exp

import torch
from torch import Tensor, nn

from mdat.fast.optimizers import Adam, ascend
from mdat.losses import source_target_discrepancy
from mdat.models import Classifier

Sample = tuple[Tensor, Tensor]  # some rows' features, and the classifier's scores for them
FIT_STEPS, FIT_ROWS, FIT_RATE = 300, 128, 3e-3  # for the discrepancy's head
SIGN_DRAWS, SIGN_STEPS, SIGN_RATE = 3, 60, 1e-2  # for the Rademacher complexity's
SEARCH = dict(fit_steps=FIT_STEPS, fit_rows=FIT_ROWS, fit_rate=FIT_RATE)  # as results record them
SEARCH |= dict(sign_draws=SIGN_DRAWS, sign_steps=SIGN_STEPS, sign_rate=SIGN_RATE)


def margin(scores: Tensor, labels: Tensor) -> Tensor:
    """Eq. 7: half of each row's score for its label, less its best other score."""
    own = scores.gather(1, labels[:, None])[:, 0]
    return (own - scores.scatter(1, labels[:, None], -torch.inf).amax(1)) / 2


def ramp_loss(margins: Tensor, rho: float) -> Tensor:
    """Eq. 9: 1 up to a margin of 0, then falling to 0 at `rho`. With `rho` 0, the 0-1 loss."""
    return (1 - margins / rho).clamp(0, 1) if rho else (margins <= 0).to(margins.dtype)


def margin_error(scores: Tensor, labels: Tensor, rho: float) -> float:
    """Eq. 8: the mean ramp loss."""
    return ramp_loss(margin(scores, labels), rho).mean().item()


def margin_disparity(auxiliary_scores: Tensor, scores: Tensor, rho: float) -> float:
    """Eq. 12: a head's margin error on the classifier's predictions. With `rho` 0, eq. 10."""
    return margin_error(auxiliary_scores, scores.argmax(1), rho)


def estimate_discrepancy(
    first: tuple[Sample, Sample],
    second: tuple[Sample, Sample],
    rho: float,
    limit: nn.Module | None = None,
) -> float:
    """Eq. 13: the most by which a head's disparity on `second` exceeds that on `first`.

    Each distribution gives rows to fit a new head on, and other rows to score it on. One fitted
    head stands for the supremum, so this tends to be low. With `rho` 0, it is eq. 11. No weight
    or bias of the head gets a larger norm than the same one of `limit`.
    """
    fitted = first[0], second[0]
    features, scores = first[0]
    head = Classifier(features.shape[1], scores.shape[1], 0.0).to(features.device)
    optimizer = Adam(head.parameters(), FIT_RATE)
    is_second = torch.arange(2 * FIT_ROWS, device=features.device) >= FIT_ROWS
    for _ in range(FIT_STEPS):
        drawn = [(x[at], s[at]) for x, s in fitted for at in [torch.randint(len(x), (FIT_ROWS,))]]
        features, scores = map(torch.cat, zip(*drawn, strict=True))
        ascend(optimizer, source_target_discrepancy(head(features), scores, is_second, exp(rho)))
        if limit:
            _shrink(head, limit)
    on_first, on_second = (margin_disparity(head(x), s, rho) for x, s in (first[1], second[1]))
    return on_second - on_first


def estimate_rademacher(
    head: nn.Module, features: Tensor, pick: Callable[[Tensor], Tensor]
) -> float:
    """Eq. 16: how well `pick(scores)`, one value a row, can be made to follow random signs.

    The supremum is over heads of this one's shape, with no weight or bias of a larger norm than
    its own. Projected gradient ascent stands for it, so this tends to be low.
    """
    found = []
    for _ in range(SIGN_DRAWS):
        signs = torch.randint(2, (len(features),), device=features.device) * 2 - 1
        other = deepcopy(head).eval()
        optimizer, values = Adam(other.parameters(), SIGN_RATE), []
        for _ in range(SIGN_STEPS):
            values.append((signs * pick(other(features))).mean())
            ascend(optimizer, values[-1])
            _shrink(other, head)
        found.append(torch.stack(values).max().item())
    return sum(found) / len(found)


def _shrink(head: nn.Module, limit: nn.Module) -> None:
    for ours, most in zip(head.parameters(), limit.parameters(), strict=True):
        ours.data *= (most.data.norm() / ours.data.norm()).nan_to_num(1).clamp(max=1)
