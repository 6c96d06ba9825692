"""MAN (Chen and Cardie 2018): the shared-private model against a domain discriminator."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from experiments.methods.networks import halves, shared_features, shared_private
from mdat.fast.optimizers import Adam, descend
from mdat.losses import classification_loss
from mdat.models import SHARED_ALONE, Classifier, SharedPrivate
from mdat.paper.run import Run
from mdat.rows import Rows

# MAN's values. Its sizes, dropout, batches and learning rate are also MDAT's.
# The critic takes its long turns at the start of each epoch, and for the first `warm_up` steps.
SETTINGS = {"weight": 0.05, "critic_steps": 5, "long_critic_steps": 100, "warm_up": 25}


class DomainNorm(nn.BatchNorm1d):
    """Batch normalisation over one domain's `rows` at a time."""

    def __init__(self, features: int, rows: int) -> None:
        super().__init__(features)
        self.rows = rows

    def forward(self, input: Tensor) -> Tensor:
        parts = input.split(self.rows) if self.training else [input]
        return torch.cat([nn.BatchNorm1d.forward(self, part) for part in parts])


def normalised(head: Classifier, rows: int) -> Classifier:
    head.insert(2, DomainNorm(head.get_parameter("1.bias").numel(), rows))
    return head


def squared_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """MAN-L2's loss, summed over domains: the scores pass a ReLU and are scaled to sum to 1."""
    shares = F.normalize(scores.relu(), p=1, eps=1e-6)
    return F.mse_loss(shares, targets) * scores.shape[1]


def train(
    run: Run,
    weight: float,
    critic_steps: int,
    long_critic_steps: int,
    warm_up: int,
    l2: bool = False,
) -> SharedPrivate:
    """MAN-NLL, or MAN-L2. In adaptation, the sources keep their private extractors."""
    s, dataset, size = run.settings, run.dataset, run.settings.batch_size
    pools = [dataset.pool(domain) for domain in dataset.unlabelled]
    model = shared_private(run, list(dataset.train))
    normalised(model.classifier, size).to(run.device)
    critic = normalised(Classifier(s.shared, len(pools), s.dropout), size).to(run.device)
    optimizer = Adam(model.parameters(), s.learning_rate)
    critic_optimizer = Adam(critic.parameters(), s.learning_rate)
    domains = torch.arange(len(pools), device=run.device).repeat_interleave(size)
    signs = 2.0 * F.one_hot(domains, len(pools)) - 1
    length = dataset.steps_per_epoch(size)

    def critic_loss(shared: Tensor) -> Tensor:
        if l2:
            return squared_loss(critic(shared), signs)
        return classification_loss(critic(shared), domains, domains)

    @torch.no_grad()
    def fresh_features(*key: int) -> Tensor:
        """(critic_steps, domains * size, shared), in one pass: the extractor stands still."""
        draw = np.random.RandomState(key).randint
        parts = [pool.take(draw(len(pool), size=critic_steps * size)) for pool in pools]
        shared = shared_features(model, Rows.join(parts).to(run.device))
        return shared.view(len(pools), critic_steps, size, -1).transpose(0, 1).flatten(1, 2)

    for _, batch in run.steps(size, model, critic, optimizer, critic_optimizer):
        long = run.step < warm_up or run.step % length == 0
        for turn in range(long_critic_steps // critic_steps if long else 1):
            for shared in fresh_features(run.seed, run.step, turn):
                descend(critic_optimizer, critic_loss(shared))

        labelled, unlabelled = halves(batch, size)
        rows = Rows.join([labelled.rows, unlabelled.rows])
        features = model.features(rows, labelled.sizes | {SHARED_ALONE: len(unlabelled.rows)})
        logits = model.classifier(features[: len(labelled.rows)])
        j_c = classification_loss(logits, labelled.labels, labelled.domains)
        shared = features[len(labelled.rows) :, : s.shared]
        j_d = squared_loss(critic(shared), 0 * signs) if l2 else -critic_loss(shared)
        descend(optimizer, j_c + weight * j_d)
        run.record(j_c, j_d)
    return model
