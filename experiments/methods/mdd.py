"""MDD (Zhang et al. 2019), as in `train_office.py`: the pooled sources against the target."""

import torch

from experiments.methods.networks import shared_private
from mdat.fast.optimizers import Adam, descend
from mdat.losses import classification_loss, ramp, reverse_gradient, source_target_discrepancy
from mdat.models import SharedPrivate
from mdat.paper.run import Run


def train(run: Run) -> SharedPrivate:
    """The margin factor gamma is the script's beta."""
    s, model = run.settings, shared_private(run, [])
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
