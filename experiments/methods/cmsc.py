"""CMSC (Wu and Huang 2015): a global linear classifier, plus a correction for each domain.

The objective is that of its authors' MATLAB code, less the term for a sentiment lexicon.
docs/comparing.md says what is assumed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse, special
from torch import Tensor, nn

from mdat.data import Dataset
from mdat.paper.folder import Record
from mdat.paper.run import Run, accuracy
from mdat.rows import Rows

Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # margins to losses and their slopes

# Our choices: beta, lambda_2, and the values of alpha_2 and lambda_1 that development rows try.
SQUARED = {"pull": 30.0, "l1": 1.0, "alphas": (0, 10, 30, 100), "l2s": (100, 300, 1000)}
HINGE = {"pull": 10.0, "l1": 0.3, "alphas": (0, 3, 10, 30), "l2s": (10, 30, 100)}
LOG = {"pull": 3.0, "l1": 0.1, "alphas": (0, 1, 3, 10), "l2s": (3, 10, 30)}
CORNER = 0.05  # the hinge is a parabola for this far below a margin of 1, so that it has a slope
STEPS, TOLERANCE = 1000, 0.05  # the solver ends within this share of the weights from the minimum


def squared(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (margins - 1) ** 2, 2 * (margins - 1)


def hinge(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share = np.clip((1 - margins) / CORNER, 0, 1)
    return share * (1 - margins - share * CORNER / 2), -share


def log(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.logaddexp(0, -margins), -special.expit(-margins)


def presence(rows: Rows, features: int) -> sparse.csr_matrix:
    """(rows, features): 1 where a row has the feature."""
    entries = np.ones(len(rows.ids)), rows.ids.numpy(), rows.offsets
    return sparse.csr_matrix(entries, (len(rows), features))


def polarities(inputs: sparse.csr_matrix, labels: np.ndarray) -> np.ndarray:
    """P_m: log10 of how much likelier each feature is in a positive row, from counts plus one."""
    positive, negative = ((inputs.T @ own + 1) / own.sum() for own in (labels, 1 - labels))
    return np.log10(positive / negative)


def similarities(knowledge: np.ndarray) -> np.ndarray:
    """S: the cosines between the domains' polarities, or zero where they are negative."""
    directions = F.normalize(torch.from_numpy(knowledge)).numpy()
    return (directions @ directions.T).clip(0)


@dataclass(frozen=True)
class Objective:
    """All but the l1 term. Row 0 of the weights is the global w, and row m the correction W_m.

    sum_m [ sum_{x in m} loss(y (w + W_m) x) - alpha P_m (w + W_m) ]
        + beta sum_m sum_n S_mn |W_m - W_n|^2 + l2 (|w|^2 + sum_m |W_m|^2)
    """

    loss: Loss
    signed: sparse.csr_matrix  # (rows, domains * features): y x, in the columns of x's domain
    knowledge: np.ndarray  # P: (domains, features)
    beta: float
    alpha: float
    l2: float

    @cached_property
    def laplacian(self) -> np.ndarray:
        graph = similarities(self.knowledge)
        return np.diag(graph.sum(1)) - graph

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The value, and its gradient."""
        own, summed = weights[1:], weights[0] + weights[1:]
        pull = 2 * self.beta * self.laplacian @ own
        losses, slopes = self.loss(self.signed @ summed.ravel())
        value = losses.sum() - self.alpha * np.vdot(self.knowledge, summed)
        value += np.vdot(own, pull) + self.l2 * np.vdot(weights, weights)
        to_summed = (self.signed.T @ slopes).reshape(own.shape) - self.alpha * self.knowledge
        return value, np.vstack([to_summed.sum(0), to_summed + 2 * pull]) + 2 * self.l2 * weights


def minimise(objective: Objective, l1: float) -> np.ndarray:
    """Of the objective plus l1 |weights|_1, by proximal gradient steps with momentum (FISTA)."""
    domains, features = objective.knowledge.shape
    weights = ahead = np.zeros((1 + domains, features))
    step = 1 / objective.l2
    for k in range(1, STEPS + 1):
        value, gradient = objective(ahead)
        while True:  # halve the step until the objective lies under its parabola
            moved = ahead - step * gradient
            moved -= moved.clip(-step * l1, step * l1)
            change = moved - ahead
            bound = value + np.vdot(change, gradient + change / (2 * step))
            if objective(moved)[0] <= bound + 1e-12 * abs(bound):
                break
            step /= 2
        weights, ahead = moved, moved + k / (k + 3) * (moved - weights)
        # Strong convexity turns the length of a step into a bound on the distance left.
        if np.linalg.norm(change) <= TOLERANCE * step * objective.l2 * np.linalg.norm(weights):
            break
    return weights


class Collaborative(nn.Module):
    """Two classes. A domain without labels gets the global classifier alone."""

    weights: Tensor

    def __init__(self, domains: Sequence[str], features: int) -> None:
        super().__init__()
        self.domains = list(domains)
        self.register_buffer("weights", torch.zeros(1 + len(domains), features).double())

    def predict(self, rows: Rows, domain: str) -> Tensor:
        used = [0, 1 + self.domains.index(domain)] if domain in self.domains else [0]
        weights = self.weights[used].sum(0).numpy()
        scores = torch.from_numpy(presence(rows, len(weights)) @ weights)
        return F.pad(scores[:, None], (1, 0)).softmax(1)


def evidence(dataset: Dataset) -> tuple[sparse.csr_matrix, np.ndarray]:
    """The `signed` and `knowledge` of an `Objective`, from the training rows."""
    splits = [(presence(s.rows, dataset.inputs), s.labels.numpy()) for s in dataset.train.values()]
    signed = [sparse.diags(2.0 * labels - 1) @ inputs for inputs, labels in splits]
    return sparse.block_diag(signed, "csr"), np.stack([polarities(*split) for split in splits])


def train(
    run: Run, loss: Loss, pull: float, l1: float, alphas: Sequence[float], l2s: Sequence[float]
) -> Collaborative:
    dataset = run.dataset
    model = Collaborative([*dataset.train], dataset.inputs)

    def dev_accuracy(weights: np.ndarray) -> float:
        model.weights.copy_(torch.from_numpy(weights))
        return accuracy(model, dataset.dev)

    def solve() -> Record:
        known = evidence(dataset)
        fits = {c: minimise(Objective(loss, *known, pull, *c), l1) for c in product(alphas, l2s)}
        best = max(fits, key=lambda choice: dev_accuracy(fits[choice]))
        model.weights.copy_(torch.from_numpy(fits[best]))
        return dict(zip(("alpha_2", "lambda_1"), best, strict=True))

    run.fit(model, solve)
    return model
