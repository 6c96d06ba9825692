"""MDAT on the 16 domains of FDU-MTL: Table 2 of Wu (2024).

python train_fdu.py --gpu 0 --out runs/fdu
python train_fdu.py --table reviews.csv --out model/
"""

from collections.abc import Callable, Sequence
from pathlib import Path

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
from mdat.models import SharedPrivate, SharedPrivateCNN
from mdat.paper.command import Experiment, parse
from mdat.paper.run import Run, accuracy, scores
from mdat.paper.settings import CNNSettings, EncoderSettings
from mdat.paper.vectors import SMALL_CORPUS, WORD2VEC, WordVectors

# The paper's values (section 5.1).
ALPHA = 0.5  # but we multiply it by `ramp`, so J_D's weight never passes 0.04; see --no-ramp
BETA = 4.0
LEARNING_RATE = 1e-4
BATCH_SIZE = 8  # labelled rows, and as many unlabelled, from each domain
SHARED, PRIVATE = 128, 64
DROPOUT = 0.4
WIDTHS, KERNELS = (3, 4, 5), 200
# Our choices (docs/method.md).
WORD_DROPOUT, PRIVATE_DROPOUT = 0.15, 0.4
EPOCHS = 12  # development accuracy picks one of them
RAMP_STEPS = 10_000  # steps over which `ramp` rises from 0 to 0.1, as in MDD


def settings(embeddings: Path | None = None, table: bool = False) -> CNNSettings:
    """The constants as one value, which flags and experiments may change."""
    common = ALPHA, BETA, LEARNING_RATE, BATCH_SIZE, EPOCHS, SHARED, PRIVATE, DROPOUT
    return CNNSettings(
        *common,
        widths=WIDTHS,
        kernels=KERNELS,
        word_dropout=WORD_DROPOUT,
        private_dropout=PRIVATE_DROPOUT,
        vectors=WordVectors(embeddings, SMALL_CORPUS if table else WORD2VEC),
        averaging=True,
        ramp_steps=RAMP_STEPS,
    )


def network(s: CNNSettings | EncoderSettings, dataset: data.Dataset) -> SharedPrivate:
    if isinstance(s, EncoderSettings):
        return s.network([*dataset.train], dataset.classes)
    vectors = s.vectors(dataset.corpus(), dataset.vocabulary)
    sizes = s.widths, s.kernels, s.shared, s.private
    rest = dataset.classes, s.word_dropout, s.private_dropout
    return SharedPrivateCNN([*dataset.train], vectors, *sizes, s.dropout, *rest)


def train(
    run: Run[CNNSettings],
    network: Callable = network,
    discrepancy: Callable | None = None,
    **terms: Callable,
) -> SharedPrivate:
    """Algorithm 1 for one seed. `discrepancy` replaces J_D, and `terms` are further losses."""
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
    method, args = method or train, parse("fdu", __doc__, settings(), argv)
    experiment = Experiment("fdu", settings(args.embeddings, bool(args.table)), args, method)
    for run in experiment.runs():
        model = method(run)
        experiment.finish(run, model, None if args.dev_only else scores(model, run.dataset.test))
    show(experiment.table())


if __name__ == "__main__":
    main()
