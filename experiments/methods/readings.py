"""Algorithm 1 under other readings of what the paper prints, or leaves unsaid."""

from dataclasses import replace

import torch
from torch import Tensor

from experiments.methods.man import normalised
from experiments.methods.networks import shared_private
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.losses import _log_agreement, _sum_of_means, classification_loss, margin_discrepancy, ramp
from mdat.models import SharedPrivate
from mdat.paper.run import Run
from mdat.paper.vectors import WordVectors, word2vec
from mdat.rows import Rows

# Alpha's multiplier, from the share of the training done and the step's number.
SCHEDULES = {
    "ramp": lambda progress, step: ramp(progress),
    "mdd": lambda progress, step: ramp(step / 10_000),  # t = steps / 1000
    "full ramp": lambda progress, step: 10 * ramp(progress),
    "constant": lambda progress, step: 1.0,
}


def bounded_discrepancy(auxiliary: Tensor, logits: Tensor, domains: Tensor, beta: float) -> Tensor:
    """Eq. 24 without its logarithms: sum_i mean_i [beta p + (1 - p)]."""
    agree, disagree = _log_agreement(auxiliary, logits)
    return _sum_of_means(beta * agree.exp() + disagree.exp(), domains)


class Unwhitened(WordVectors):
    def __call__(self, corpus: Rows, vocabulary: list[str]) -> Tensor:  # type: ignore[override]
        return word2vec(corpus, vocabulary)


def train(
    run: Run,
    bounded: bool = False,
    agreeing: bool = False,
    schedule: str = "ramp",
    normalisation: bool = False,
    whitened: bool = True,
) -> SharedPrivate:
    """With no keyword, the scripts' loop.

    With `agreeing` there is no game: the extractors ascend J_D as C' does, towards what C
    predicts without dropout. That is a form of self-training.
    """
    if not whitened:
        run.settings = replace(run.settings, vectors=Unwhitened())
    s, dataset = run.settings, run.dataset
    model = shared_private(run, [] if "target" in dataset.variant else [*dataset.train])
    auxiliary = model.auxiliary()
    for head in (model.classifier, auxiliary) if normalisation else ():
        normalised(head, s.batch_size).to(run.device)  # type: ignore[arg-type]
    discrepancy = bounded_discrepancy if bounded else margin_discrepancy
    optimizer = Adam(model.parameters(), s.learning_rate)
    adversary = Adam(auxiliary.parameters(), s.learning_rate)

    for progress, batch in run.steps(s.batch_size, model, auxiliary, optimizer, adversary):
        features = model.features(batch.rows, batch.sizes)
        logits = predicted = model.classifier(features)
        if agreeing:
            with torch.no_grad():
                predicted = model.eval()(batch.rows, batch.sizes)
            model.train()
        j_c = classification_loss(logits, batch.labels, batch.domains)
        j_d = discrepancy(auxiliary(features), predicted, batch.domains, s.beta)
        alpha = s.alpha * SCHEDULES[schedule](progress, run.step)
        descend(optimizer, j_c + (-alpha if agreeing else alpha) * j_d)

        j_d = discrepancy(auxiliary(features.detach()), predicted, batch.domains, s.beta)
        ascend(adversary, j_d)
        run.record(j_c, j_d)
    return model
