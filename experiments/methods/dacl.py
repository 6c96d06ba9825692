"""After DACL (arXiv 1909.08203): a domain discriminator, and a second game between two classifiers.

Only its abstract and a sentence of Wu (2024) were read. The l1 distance, the weights, the single
step and predicting with the first classifier are our reading.
"""

from torch import nn

from experiments.methods.networks import domain_game, shared_private
from mdat.fast.optimizers import Adam, descend
from mdat.losses import UNLABELLED, l1_classification_loss, l1_discrepancy, reverse_gradient
from mdat.models import Classifier, SharedPrivate
from mdat.paper.run import Run

SETTINGS = {"adversarial": 0.05, "disagreement": 0.1}


def train(run: Run, adversarial: float, disagreement: float) -> SharedPrivate:
    """On unlabelled rows, the classifiers ascend their distance and the extractors descend it."""
    s, model = run.settings, shared_private(run)
    second = model.auxiliary()
    critic = Classifier(s.shared, len(run.dataset.unlabelled), s.dropout).to(run.device)
    optimizer = Adam(nn.ModuleList([model, second, critic]).parameters(), s.learning_rate)
    for _, batch in run.steps(s.batch_size, model, second, critic, optimizer):
        features, bare = model.features(batch.rows, batch.sizes), batch.labels == UNLABELLED
        both = second(features), model.classifier(features)
        j_c = l1_classification_loss(*both, batch.labels, batch.domains)
        j_d = domain_game(critic, features[:, : s.shared], batch, adversarial)
        opposed = reverse_gradient(features[bare])
        distance = l1_discrepancy(second(opposed), model.classifier(opposed), batch.domains[bare])
        descend(optimizer, j_c + j_d - disagreement * distance)
        run.record(j_c, j_d, distance=distance)
    return model
