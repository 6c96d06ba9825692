"""After CRAL (arXiv 2201.12796): two diverse networks that must agree on unlabelled rows.

Each has a domain discriminator, virtual adversarial training and entropy minimisation. Only the
abstract was read: every term's form and weight is our reading, as is noise on the features.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from experiments.methods.networks import Ensemble, domain_game, shared_private
from mdat.fast.optimizers import Adam, descend
from mdat.losses import UNLABELLED, classification_loss, l1_discrepancy, soft_label_loss
from mdat.models import Classifier
from mdat.paper.run import Run

SETTINGS = {"adversarial": 0.05, "unlabelled": 0.03, "diversity": 0.01}
APART = 10.0  # the squared distance between the mean shared features past which nothing is gained
RADIUS = 0.1  # of the noise, as a share of the length of a row's features


def virtual_adversarial(head: nn.Module, features: Tensor, domains: Tensor) -> Tensor:
    """How far the head's answers move, in KL divergence, under the noise that moves them most."""
    head.eval()
    answers, lengths = head(features).detach(), RADIUS * features.detach().norm(dim=1, keepdim=True)

    def moved(noise: Tensor) -> Tensor:
        return soft_label_loss(head(features + noise), answers.softmax(1), domains)

    noise = (0.1 * lengths * F.normalize(torch.randn_like(features))).requires_grad_()
    (worst,) = torch.autograd.grad(moved(noise), noise)  # one step of the power method
    loss = moved(lengths * F.normalize(worst))
    head.train()
    return loss - soft_label_loss(answers, answers.softmax(1), domains)


def train(run: Run, adversarial: float, unlabelled: float, diversity: float) -> Ensemble:
    """`unlabelled` weighs the disagreement, the noise's loss and the entropy alike."""
    s, size, count = run.settings, run.settings.batch_size, len(run.dataset.unlabelled)
    networks = [shared_private(run), shared_private(run)]
    model = Ensemble(networks)
    critics = nn.ModuleList(Classifier(s.shared, count, s.dropout) for _ in model).to(run.device)
    optimizer = Adam([*model.parameters(), *critics.parameters()], s.learning_rate)
    for _, batch in run.steps(size, model, critics, optimizer):
        bare, answers, centres = batch.labels == UNLABELLED, [], []
        j_c = j_d = j_u = torch.zeros((), device=run.device)
        for network, critic in zip(networks, critics, strict=True):
            features = network.features(batch.rows, batch.sizes)
            logits, shared = network.classifier(features), features[:, : s.shared]
            j_c = j_c + classification_loss(logits, batch.labels, batch.domains)
            j_d = j_d + domain_game(critic, shared, batch, adversarial)
            j_u = j_u + virtual_adversarial(network.classifier, features[bare], batch.domains[bare])
            j_u = j_u + torch.distributions.Categorical(logits=logits[bare]).entropy().sum() / size
            answers.append(logits[bare])
            centres.append(shared.mean(0))
        j_u = j_u + l1_discrepancy(answers[0], answers[1], batch.domains[bare])
        apart = (centres[0] - centres[1]).square().sum().clamp(max=APART)
        descend(optimizer, j_c + j_d + unlabelled * j_u - diversity * apart)
        run.record(j_c, j_d, unlabelled=j_u, apart=apart)
    return model
