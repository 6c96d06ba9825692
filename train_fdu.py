"""MDAT on the 16 domains of FDU-MTL: Table 2 of Wu (2024).

python train_fdu.py --gpu 0 --out runs/fdu
python train_fdu.py --table reviews.csv --out model/
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from mdat import data
from mdat.cli.flags import path
from mdat.errors import one_line_errors
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.losses import centroid_discrepancy, classification_loss, margin_discrepancy, ramp
from mdat.models import SharedPrivate, SharedPrivateCNN
from mdat.paper.command import PaperParser, run_command
from mdat.paper.run import Run
from mdat.paper.settings import CNNSettings, EncoderSettings
from mdat.paper.vectors import WordVectors

# The paper's values (section 5.1).
ALPHA = 0.5
BETA = 4.0
LEARNING_RATE = 1e-4
BATCH_SIZE = 8  # labelled rows, and as many unlabelled, from each domain
SHARED, PRIVATE = 128, 64
DROPOUT = 0.4
WIDTHS, KERNELS = (3, 4, 5), 200
# Our choices (docs/method.md).
WORD_DROPOUT, PRIVATE_DROPOUT = 0.15, 0.4
EPOCHS = 12  # development accuracy picks one of them
RAMP_STEPS = 10_000  # steps over which alpha rises, as in MDD


def settings(embeddings: Path | None = None, table: bool = False) -> CNNSettings:
    """The constants as one value, which flags and experiments may change."""
    common = ALPHA, BETA, LEARNING_RATE, BATCH_SIZE, EPOCHS, SHARED, PRIVATE, DROPOUT
    return CNNSettings(
        *common,
        widths=WIDTHS,
        kernels=KERNELS,
        word_dropout=WORD_DROPOUT,
        private_dropout=PRIVATE_DROPOUT,
        vectors=WordVectors(embeddings, small=table),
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


def train(run: Run[CNNSettings], network: Callable = network, **terms: Callable) -> SharedPrivate:
    """Algorithm 1 for one seed. `terms` are further losses (docs/scripts.md)."""
    s, dataset = run.settings, run.dataset
    model: SharedPrivate = network(s, dataset).to(run.device)
    centroid = s.discrepancy == "centroid"
    discrepancy = centroid_discrepancy if centroid else margin_discrepancy
    auxiliary = model.auxiliary(heads=len(dataset.unlabelled) if centroid else None)
    optimizer = Adam(model.parameters(), s.learning_rate)
    adversary = Adam(auxiliary.parameters(), s.learning_rate)

    for progress, batch in run.steps(s.batch_size, model, auxiliary, optimizer, adversary):
        features = model.features(batch.rows, batch.sizes)  # (rows, 128 + 64)
        logits = model.classifier(features)
        j_c = classification_loss(logits, batch.labels, batch.domains)
        j_d = discrepancy(auxiliary(features), logits, batch.domains, s.beta)
        clock = run.step / s.ramp_steps if s.ramp_steps else progress
        alpha = s.alpha * ramp(clock) if s.ramp else s.alpha
        more = {name: term(batch, features, logits, progress) for name, term in terms.items()}
        descend(optimizer, sum(more.values(), j_c + alpha * j_d))  # line 5

        j_d = discrepancy(auxiliary(features.detach()), logits, batch.domains, s.beta)
        ascend(adversary, j_d)  # line 6
        run.record(j_c, j_d, **more)
    return model


@one_line_errors()
def main(argv: Sequence[str] | None = None, method: Callable | None = None) -> None:
    parser = PaperParser(__doc__, data.FDU_DOMAINS, EPOCHS, ALPHA, BETA)
    text = "word2vec text or binary, or GloVe text (default: train word2vec on the corpus)"
    parser.add_argument("--embeddings", type=path, metavar="FILE", help=text)
    parser.add_encoder()
    args = parser.parse(argv)
    run_command("fdu", method or train, settings(args.embeddings, bool(args.table)), args)


if __name__ == "__main__":
    main()
