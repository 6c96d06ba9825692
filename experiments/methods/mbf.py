"""After MBF (arXiv 2202.00537): a domain discriminator, and the largest batch Frobenius norm.

Only its abstract was read. The norm's scaling, the weights and the single step are our reading.
"""

import torch
from torch import Tensor

from experiments.methods.networks import domain_game, shared_private
from mdat.fast.optimizers import Adam, descend
from mdat.losses import UNLABELLED, classification_loss
from mdat.models import Classifier, SharedPrivate
from mdat.paper.run import Run

SETTINGS = {"adversarial": 0.05, "frobenius": 0.3}


def batch_norms(logits: Tensor, size: int) -> Tensor:
    """sum_i |P_i|_F / sqrt(size), where P_i holds the probabilities of domain i's `size` rows."""
    return torch.linalg.matrix_norm(logits.softmax(1).unflatten(0, (-1, size))).sum() / size**0.5


def train(run: Run, adversarial: float, frobenius: float) -> SharedPrivate:
    s, model = run.settings, shared_private(run)
    critic = Classifier(s.shared, len(run.dataset.unlabelled), s.dropout).to(run.device)
    optimizer = Adam([*model.parameters(), *critic.parameters()], s.learning_rate)
    for _, batch in run.steps(s.batch_size, model, critic, optimizer):
        features = model.features(batch.rows, batch.sizes)
        logits = model.classifier(features)
        j_c = classification_loss(logits, batch.labels, batch.domains)
        j_d = domain_game(critic, features[:, : s.shared], batch, adversarial)
        norms = batch_norms(logits[batch.labels == UNLABELLED], s.batch_size)
        descend(optimizer, j_c + j_d - frobenius * norms)
        run.record(j_c, j_d, frobenius=norms)
    return model
