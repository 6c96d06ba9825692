"""Algorithm 1 under other readings of what the paper prints, or leaves unsaid."""

from dataclasses import replace

from torch import Tensor

from experiments.methods.man import normalised
from experiments.methods.networks import shared_private
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.losses import _log_agreement, _sum_of_means, classification_loss, margin_discrepancy, ramp
from mdat.models import SharedPrivate
from mdat.paper.run import Run
from mdat.paper.vectors import WordVectors, word2vec
from mdat.rows import Rows


def bounded_discrepancy(auxiliary: Tensor, logits: Tensor, domains: Tensor, beta: float) -> Tensor:
    """Eq. 24 without its logarithms: sum_i mean_i [beta p + (1 - p)]."""
    agree, disagree = _log_agreement(auxiliary, logits)
    return _sum_of_means(beta * agree.exp() + disagree.exp(), domains)


class Unwhitened(WordVectors):
    def __call__(self, corpus: Rows, vocabulary: list[str]) -> Tensor:  # type: ignore[override]
        return word2vec(corpus, vocabulary, self.recipe)


def train(
    run: Run,
    bounded: bool = False,
    schedule: str = "ramp",
    normalisation: bool = False,
    whitened: bool = True,
) -> SharedPrivate:
    """With no keyword, the scripts' loop. The `schedule` "mdd" is their default ramp."""
    if not whitened:
        run.settings = replace(run.settings, vectors=Unwhitened(**vars(run.settings.vectors)))
    s, model = run.settings, shared_private(run)
    auxiliary = model.auxiliary()
    for head in (model.classifier, auxiliary) if normalisation else ():
        normalised(head, s.batch_size).to(run.device)  # type: ignore[arg-type]
    discrepancy = bounded_discrepancy if bounded else margin_discrepancy
    optimizer = Adam(model.parameters(), s.learning_rate)
    adversary = Adam(auxiliary.parameters(), s.learning_rate)

    for progress, batch in run.steps(s.batch_size, model, auxiliary, optimizer, adversary):
        features = model.features(batch.rows, batch.sizes)
        logits = model.classifier(features)
        j_c = classification_loss(logits, batch.labels, batch.domains)
        j_d = discrepancy(auxiliary(features), logits, batch.domains, s.beta)
        alpha = s.alpha * ramp(run.step / 10_000 if schedule == "mdd" else progress)
        descend(optimizer, j_c + alpha * j_d)

        j_d = discrepancy(auxiliary(features.detach()), logits, batch.domains, s.beta)
        ascend(adversary, j_d)
        run.record(j_c, j_d)
    return model
