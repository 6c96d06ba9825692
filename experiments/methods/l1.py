"""MDAT with the l1 discrepancy, trained in the three steps of the paper's section 7.4.1."""

from experiments.methods.networks import halves, shared_private
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.losses import l1_classification_loss, l1_discrepancy
from mdat.models import SharedPrivate
from mdat.paper.run import Run


def train(run: Run) -> SharedPrivate:
    """J'_D is bounded, so alpha needs no ramp."""
    s, model = run.settings, shared_private(run)
    auxiliary = model.auxiliary()
    extractors = Adam([*model.shared.parameters(), *model.private.parameters()], s.learning_rate)
    heads = Adam([*model.classifier.parameters(), *auxiliary.parameters()], s.learning_rate)

    for _, batch in run.steps(s.batch_size, model, auxiliary, extractors, heads):
        labelled, _ = halves(batch, s.batch_size)
        features = model.features(labelled.rows, labelled.sizes)
        both = auxiliary(features), model.classifier(features)
        l1_classification_loss(*both, labelled.labels, labelled.domains).backward()  # step 1
        for optimizer in (extractors, heads):
            optimizer.step()
            optimizer.zero_grad()

        features = model.features(batch.rows, batch.sizes)
        both = auxiliary(features), model.classifier(features)
        j_c = l1_classification_loss(*both, batch.labels, batch.domains)
        descend(extractors, j_c + s.alpha * l1_discrepancy(*both, batch.domains))  # step 2

        features = features.detach()
        j_d = l1_discrepancy(auxiliary(features), model.classifier(features), batch.domains)
        ascend(heads, j_d)  # step 3
        run.record(j_c, j_d)
    return model
