"""The baselines that read labelled rows alone: one pooled network, or one network per domain."""

import torch
from torch import Tensor, nn

from experiments.methods.networks import NO_DOMAIN, halves, shared_private
from mdat.fast.optimizers import Adam, descend
from mdat.losses import classification_loss
from mdat.models import SharedPrivate
from mdat.paper.run import Run
from mdat.rows import Rows


class PerDomain(nn.Module):
    """A network for each labelled domain. Another domain gets the mean of their probabilities."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.networks = {domain: shared_private(run, []) for domain in run.dataset.train}
        self.registered = nn.ModuleList(self.networks.values())

    def forward(self, rows: Rows, sizes: dict[str, int]) -> Tensor:
        parts = zip(sizes, rows.split(sizes.values()), strict=True)
        return torch.cat([self.networks[d](part, {NO_DOMAIN: len(part)}) for d, part in parts])

    def predict(self, rows: Rows, domain: str) -> Tensor:
        asked = [self.networks[domain]] if domain in self.networks else self.networks.values()
        return torch.stack([network.predict(rows, domain) for network in asked]).mean(0)


def train(run: Run, per_domain: bool = False) -> SharedPrivate | PerDomain:
    """A network is the scripts' shared extractor and classifier."""
    size = run.settings.batch_size
    model = PerDomain(run) if per_domain else shared_private(run, [])
    optimizer = Adam(model.parameters(), run.settings.learning_rate)
    for _, batch in run.steps(size, model, optimizer):
        labelled, _ = halves(batch, size)
        logits = model(labelled.rows, labelled.sizes)
        j_c = classification_loss(logits, labelled.labels, labelled.domains)
        descend(optimizer, j_c)
        run.record(j_c, torch.zeros_like(j_c))
    return model
