"""ASP-MTL (Liu et al. 2017): shared and private LSTMs, a discriminator, and orthogonality.

Equation numbers are that paper's. docs/comparing.md says what is assumed.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from experiments.methods.multitask import MultiTask
from experiments.methods.networks import halves
from mdat.fast.layers import embed
from mdat.fast.optimizers import Adam, descend
from mdat.losses import classification_loss, reverse_gradient
from mdat.paper.run import Run
from mdat.paper.settings import CNNSettings
from mdat.rows import BLANK, Rows, upload

# The paper's lambda and gamma; the learning rate and the LSTMs' width are our choices.
SETTINGS = {"adversarial": 0.05, "orthogonal": 0.01, "units": 64, "learning_rate": 1e-3}
GROUP = 16  # rows of similar length that are padded together


def last_states(lstm: nn.LSTM, text: Rows) -> Tensor:
    """(rows, units): the state after each row's last token. An empty row is one BLANK."""
    assert text.vectors is not None, "the LSTM reads embedded text"
    order, device, states = text.lengths.argsort(kind="stable"), text.ids.device, []
    for start in range(0, len(text), GROUP):
        ids, padding = text.take(order[start : start + GROUP]).padded()
        outputs, _ = lstm(F.embedding(ids.T, text.vectors, padding_idx=BLANK))
        last = (~padding).sum(1) - 1
        states.append(outputs[last, torch.arange(len(ids), device=device)])  # (time, rows, units)
    return torch.cat(states)[upload(order.argsort(), device)]


def overlap(shared: Tensor, private: Tensor) -> Tensor:
    """L_diff, eq. 14: sum_k |S_k^T H_k|_F^2, where both are (domains, rows, units)."""
    return (shared.mT @ private).square().sum()


class AdversarialSharedPrivate(MultiTask):
    """A row's features are the last states of the shared LSTM and of its domain's (eq. 8, 9)."""

    def __init__(self, run: Run[CNNSettings], units: int) -> None:
        super().__init__(run, lambda: nn.Linear(2 * units, run.dataset.classes))
        dimension = self.vectors.shape[1]
        self.shared = nn.LSTM(dimension, units)
        self.private = nn.ModuleList(nn.LSTM(dimension, units) for _ in self.domains)
        self.discriminator = nn.Linear(units, len(self.domains))  # eq. 12
        self.initialise()

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        text = embed(rows, self.vectors)
        private = map(last_states, self.own(self.private, sizes), text.split(sizes.values()))
        return torch.cat([last_states(self.shared, text), torch.cat([*private])], 1)


def train(
    run: Run[CNNSettings], adversarial: float, orthogonal: float, units: int
) -> AdversarialSharedPrivate:
    """Eq. 15, which sums over rows, divided by the labelled rows that a domain has in a step."""
    size, model = run.settings.batch_size, AdversarialSharedPrivate(run, units).to(run.device)
    optimizer = Adam(model.parameters(), run.settings.learning_rate)
    for _, batch in run.steps(size, model, optimizer):
        labelled, unlabelled = halves(batch, size)
        features = model.features(labelled.rows, labelled.sizes)
        logits = model.classify(features, labelled.sizes)
        task = classification_loss(logits, labelled.labels, labelled.domains)  # eq. 10

        shared = last_states(model.shared, embed(unlabelled.rows, model.vectors))
        guesses = model.discriminator(reverse_gradient(shared))
        confusion = classification_loss(guesses, unlabelled.domains, unlabelled.domains)  # eq. 13
        difference = overlap(*features.unflatten(0, (-1, size)).chunk(2, -1)) / size
        descend(optimizer, task + adversarial * confusion + orthogonal * difference)
        run.record(task, confusion, overlap=difference)
    return model
