"""MDAT on Amazon reviews, with five-fold cross-validation: Table 1 of Wu (2024).

python train_amazon.py --out runs/amazon
python train_amazon.py --table reviews.csv --out model/
"""

from collections.abc import Callable, Sequence

from mdat import data
from mdat.errors import one_line_errors, show
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.losses import (
    centroid_discrepancy,
    classification_loss,
    margin_discrepancy,
    ramp,
    soft_label_loss,
)
from mdat.models import SharedPrivate, SharedPrivateMLP
from mdat.paper.command import Experiment, parse
from mdat.paper.run import Run, accuracy, scores
from mdat.paper.settings import MLPSettings

# The paper's values (section 5.1).
ALPHA = 0.5  # but we multiply it by `ramp`, so J_D's weight never passes 0.04; see --no-ramp
BETA = 4.0
LEARNING_RATE = 1e-4
BATCH_SIZE = 8  # labelled rows, and as many unlabelled, from each domain
SHARED, PRIVATE = 128, 64
DROPOUT = 0.4
HIDDEN = 1000, 500
# Our choices (docs/method.md).
EPOCHS = 15  # development accuracy picks one of them
RAMP_STEPS = 10_000  # steps over which `ramp` rises from 0 to 0.1, as in MDD
PRIVATE_DROPOUT = 0.5  # only with --semi-supervised


def settings() -> MLPSettings:
    """The constants as one value, which flags and experiments may change."""
    common = ALPHA, BETA, LEARNING_RATE, BATCH_SIZE, EPOCHS, SHARED, PRIVATE, DROPOUT
    return MLPSettings(*common, hidden=HIDDEN, averaging=True, ramp_steps=RAMP_STEPS)


def network(s: MLPSettings, dataset: data.Dataset) -> SharedPrivate:
    sizes = dataset.inputs, s.hidden, s.shared, s.private
    rest = dataset.classes, not s.dense_adam, PRIVATE_DROPOUT * s.semi_supervised
    return SharedPrivateMLP([*dataset.train], *sizes, s.dropout, *rest)


def train(
    run: Run[MLPSettings],
    network: Callable = network,
    discrepancy: Callable | None = None,
    **terms: Callable,
) -> SharedPrivate:
    """Algorithm 1 on one fold. `discrepancy` replaces J_D, and `terms` are further losses."""
    s, dataset = run.settings, run.dataset
    centroid = s.discrepancy == "centroid"
    discrepancy = discrepancy or (centroid_discrepancy if centroid else margin_discrepancy)
    model = network(s, dataset).to(run.device)
    auxiliary = model.auxiliary(heads=len(dataset.unlabelled) if centroid else None)
    optimizer = Adam(model.parameters(), s.learning_rate)
    adversary = Adam(auxiliary.parameters(), s.learning_rate)

    for epoch in run.epochs(model, auxiliary, optimizer, adversary):  # goes on from a checkpoint
        for step, batch in run.batches(epoch):  # lines 3 and 4
            features = model.features(batch.rows, batch.sizes)  # (rows, 128 + 64)
            logits = model.classifier(features)
            j_c = classification_loss(logits, batch.labels, batch.domains)
            j_d = discrepancy(auxiliary(features), logits, batch.domains, s.beta)
            clock = step / s.ramp_steps if s.ramp_steps else run.progress
            weight = s.alpha * ramp(clock) if s.ramp else s.alpha
            more = {name: f(batch, features, logits, run.progress) for name, f in terms.items()}
            if batch.guesses is not None:  # --semi-supervised, which is not in the paper
                j_u = soft_label_loss(logits, batch.guesses, batch.domains)
                more["j_u"] = min(1, 3 * run.progress) * j_u
            descend(optimizer, sum(more.values(), j_c + weight * j_d))  # line 5

            j_d = discrepancy(auxiliary(features.detach()), logits, batch.domains, s.beta)
            ascend(adversary, j_d)  # line 6
            run.record(j_c, j_d, j_d_weight=weight, **more)
        with run.averaged():  # the weights' running average is what is scored and kept
            run.keep_if_best(accuracy(model, dataset.dev))
    return run.best_model()


@one_line_errors()
def main(argv: Sequence[str] | None = None, method: Callable | None = None) -> None:
    method, args = method or train, parse("amazon", __doc__, settings(), argv)
    experiment = Experiment("amazon", settings(), args, method)
    for run in experiment.runs():
        model = method(run)
        experiment.finish(run, model, None if args.dev_only else scores(model, run.dataset.test))
    show(experiment.table())


if __name__ == "__main__":
    main()
