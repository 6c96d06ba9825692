"""DANN (Ganin et al. 2016), MDAN (Zhao et al. 2018) and MDD (Zhang et al. 2019).

All set the sources against an unlabelled target, on the shared extractor, by gradient reversal.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from experiments.methods.networks import shared_only
from mdat.fast.optimizers import Adam, descend
from mdat.losses import classification_loss, ramp, reverse_gradient, source_target_discrepancy
from mdat.models import Classifier, SharedPrivate
from mdat.paper.run import Run
from mdat.rows import Batch

# MDAN's published values for Amazon reviews. DANN's weight is `ramp`, which rises to 0.1.
MDAN = {"mdan_weight": 0.01, "mdan_sharpness": 10.0}


def discrimination(critic: nn.Module, source: Tensor, target: Tensor, weight: float = 1) -> Tensor:
    """The cross-entropy of telling the two apart, summed over the two sides.

    The features get its gradient reversed, and times `weight`.
    """
    log_probabilities = critic(reverse_gradient(torch.cat([source, target]), weight)).log_softmax(1)
    on_source, on_target = log_probabilities.split([len(source), len(target)])
    return -on_source[:, 0].mean() - on_target[:, 1].mean()


def soft_maximum(losses: Tensor, sharpness: float) -> Tensor:
    return (sharpness * losses).logsumexp(0) / sharpness


def forward(model: SharedPrivate, batch: Batch, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each source's classification loss, its unlabelled rows' shared features, and the target's."""
    features = model.features(batch.rows, batch.sizes)
    # The target comes last, and each source has its labelled rows, then its unlabelled ones.
    labelled, unlabelled = features[:-size].unflatten(0, (-1, 2, size)).unbind(1)
    labels = batch.labels[:-size].view(-1, 2, size)[:, 0]
    j_c = F.cross_entropy(model.classifier(labelled).mT, labels, reduction="none").mean(1)
    shared = model.config["shared"]
    return j_c, unlabelled[..., :shared], features[-size:, :shared]


def train_dann(run: Run) -> SharedPrivate:
    """One discriminator, for the sources pooled."""
    s, model = run.settings, shared_only(run)
    critic = Classifier(s.shared, 2, s.dropout).to(run.device)
    optimizer = Adam([*model.parameters(), *critic.parameters()], s.learning_rate)
    for progress, batch in run.steps(s.batch_size, model, critic, optimizer):
        j_c, sources, target = forward(model, batch, s.batch_size)
        j_d = discrimination(critic, sources.flatten(0, 1), target, ramp(progress))
        descend(optimizer, j_c.mean() + j_d)
        run.record(j_c.sum(), j_d)
    return model


def train_mdan(run: Run, mdan_weight: float, mdan_sharpness: float) -> SharedPrivate:
    """A discriminator for each source; the source with the largest loss counts most."""
    s, model = run.settings, shared_only(run)
    critics = nn.ModuleList(Classifier(s.shared, 2, s.dropout) for _ in run.dataset.train)
    critics.to(run.device)
    optimizer = Adam([*model.parameters(), *critics.parameters()], s.learning_rate)
    for _, batch in run.steps(s.batch_size, model, critics, optimizer):
        j_c, sources, target = forward(model, batch, s.batch_size)
        pairs = zip(critics, sources, strict=True)
        j_d = torch.stack([discrimination(critic, source, target) for critic, source in pairs])
        descend(optimizer, soft_maximum(j_c + mdan_weight * j_d, mdan_sharpness))
        run.record(j_c.sum(), j_d.mean())
    return model


def train_mdd(run: Run) -> SharedPrivate:
    """As in `train_office.py`, with the sources pooled. Gamma is the script's beta."""
    s, model = run.settings, shared_only(run)
    auxiliary = model.auxiliary()
    optimizer = Adam([*model.parameters(), *auxiliary.parameters()], s.learning_rate)
    for progress, batch in run.steps(s.batch_size, model, auxiliary, optimizer):
        features = model.features(batch.rows, batch.sizes)
        logits = model.classifier(features)
        is_target = torch.eq(batch.domains, len(batch.sizes) - 1)  # the target comes last
        reversed_logits = auxiliary(reverse_gradient(features, ramp(progress)))
        error = classification_loss(logits, batch.labels)
        discrepancy = source_target_discrepancy(reversed_logits, logits, is_target, s.beta)
        descend(optimizer, error - discrepancy)
        run.record(error, discrepancy)
    return model
