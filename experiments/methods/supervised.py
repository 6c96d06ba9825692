"""The baselines that read labelled rows alone: one pooled network, or one network per domain."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from experiments.methods.networks import Ensemble, halves, shared_only
from mdat.fast.optimizers import Adam, descend
from mdat.losses import classification_loss
from mdat.models import SHARED_ALONE
from mdat.paper.run import Run
from mdat.rows import Rows


class PerDomain(nn.Module):
    """A network for each labelled domain. Another domain gets the mean of their probabilities."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.networks = {domain: shared_only(run) for domain in run.dataset.train}
        self.registered = Ensemble(self.networks.values())

    def forward(self, rows: Rows, sizes: dict[str, int]) -> Tensor:
        parts = zip(sizes, rows.split(sizes.values()), strict=True)
        return torch.cat([self.networks[d](part, {SHARED_ALONE: len(part)}) for d, part in parts])

    def predict(self, rows: Rows, domain: str) -> Tensor:
        return self.networks.get(domain, self.registered).predict(rows, domain)


def train(run: Run, network: Callable[[Run], nn.Module] = shared_only) -> nn.Module:
    """The sum of the domains' cross-entropies."""
    size, model = run.settings.batch_size, network(run).to(run.device)
    optimizer = Adam(model.parameters(), run.settings.learning_rate)
    for _, batch in run.steps(size, model, optimizer):
        labelled, _ = halves(batch, size)
        logits = model(labelled.rows, labelled.sizes)
        j_c = classification_loss(logits, labelled.labels, labelled.domains)
        descend(optimizer, j_c)
        run.record(j_c, torch.zeros_like(j_c))
    return model
