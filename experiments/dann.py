"""DANN (Ganin et al. 2016) and MDAN (Zhao et al. 2018): sources against an unlabelled target.

Both use the shared extractor alone, and source-or-target discriminators behind gradient reversal.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from experiments.networks import shared_private
from losses import ramp, reverse_gradient
from models import Classifier, SharedPrivate
from optimizers import Adam, descend
from trials import Run

# MDAN's published values for Amazon reviews. DANN's weight is `ramp`, which rises to 0.1.
MDAN_WEIGHT = 0.01
MDAN_SHARPNESS = 10.0


def discrimination(critic: nn.Module, source: Tensor, target: Tensor) -> Tensor:
    """The cross-entropy of telling the two apart, summed over the two sides."""
    log_probabilities = critic(torch.cat([source, target])).log_softmax(1)
    on_source, on_target = log_probabilities.split([len(source), len(target)])
    return -on_source[:, 0].mean() - on_target[:, 1].mean()


def soft_maximum(losses: Tensor, sharpness: float) -> Tensor:
    return (sharpness * losses).logsumexp(0) / sharpness


def train(run: Run, mdan: bool = False) -> SharedPrivate:
    """DANN pools the sources. MDAN has a discriminator for each, and attends to the worst."""
    args, sources, size = run.args, list(run.dataset.train), run.args.batch_size
    model = shared_private(run, [])
    critics = nn.ModuleList(
        Classifier(args.shared, 2, args.dropout) for _ in range(len(sources) if mdan else 1)
    ).to(run.device)
    optimizer = Adam([*model.parameters(), *critics.parameters()], args.learning_rate)

    for progress, batch in run.steps(size, model, critics, optimizer):
        # The target comes last, and each source has its labelled rows, then its unlabelled ones.
        features = model.features(batch.rows, batch.sizes)
        labelled = features[:-size].unflatten(0, (len(sources), 2, size))[:, 0]
        labels = batch.labels[:-size].view(len(sources), 2, size)[:, 0]
        j_c = F.cross_entropy(model.classifier(labelled).mT, labels, reduction="none").mean(1)

        shared = reverse_gradient(features[:, : args.shared], 1.0 if mdan else ramp(progress))
        unlabelled = shared[:-size].unflatten(0, (len(sources), 2, size))[:, 1]
        pairs = zip(critics, unlabelled if mdan else [unlabelled.flatten(0, 1)], strict=True)
        j_d = torch.stack([discrimination(critic, rows, shared[-size:]) for critic, rows in pairs])
        if mdan:
            descend(optimizer, soft_maximum(j_c + MDAN_WEIGHT * j_d, MDAN_SHARPNESS))
        else:
            descend(optimizer, j_c.mean() + j_d.mean())
        run.record(j_c.sum(), j_d.mean())
    return model
