"""MDAT on the 16 domains of FDU-MTL: Table 2 of Wu (2024).

python train_fdu.py --gpu 0 --out runs/fdu
"""

from collections.abc import Sequence

import data
from losses import centroid_discrepancy, classification_loss, margin_discrepancy, ramp
from mdat.corpora.vectors import describe_vectors, word_vectors
from mdat.errors import one_line_errors
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.flags import TrainingParser, path
from mdat.runs.trials import Run, constants, run_trials
from models import SharedPrivate, SharedPrivateCNN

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


def train(run: Run) -> SharedPrivate:
    """Algorithm 1 for one seed."""
    args, dataset = run.args, run.dataset
    vectors = word_vectors(dataset.corpus(), dataset.vocabulary, args.embeddings)
    model = SharedPrivateCNN(
        list(dataset.train), vectors, WIDTHS, KERNELS, SHARED, PRIVATE, DROPOUT,
        word_dropout=WORD_DROPOUT, private_dropout=PRIVATE_DROPOUT,
    ).to(run.device)  # fmt: skip
    centroid = args.discrepancy == "centroid"
    discrepancy = centroid_discrepancy if centroid else margin_discrepancy
    auxiliary = model.auxiliary(heads=len(dataset.unlabelled) if centroid else None)
    optimizer = Adam(model.parameters(), LEARNING_RATE)
    auxiliary_optimizer = Adam(auxiliary.parameters(), LEARNING_RATE)

    for progress, batch in run.steps(BATCH_SIZE, model, auxiliary, optimizer, auxiliary_optimizer):
        features = model.features(batch.rows, batch.sizes)  # (rows, 128 + 64)
        logits = model.classifier(features)
        j_c = classification_loss(logits, batch.labels, batch.domains)
        j_d = discrepancy(auxiliary(features), logits, batch.domains, args.beta)
        alpha = args.alpha * ramp(progress) if args.ramp else args.alpha
        descend(optimizer, j_c + alpha * j_d)  # line 5

        j_d = discrepancy(auxiliary(features.detach()), logits, batch.domains, args.beta)
        ascend(auxiliary_optimizer, j_d)  # line 6
        run.record(j_c, j_d)
    return model


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = TrainingParser(__doc__, data.FDU_DOMAINS, EPOCHS, ALPHA, BETA)
    parser.add_argument(
        "--embeddings",
        type=path,
        metavar="FILE",
        help="word2vec text or binary, or GloVe text (default: train word2vec on the corpus)",
    )
    args = parser.parse(argv)
    settings = constants(globals()) | describe_vectors(args.embeddings)
    dataset = data.load_fdu(args.domains, args.data, args.sample)
    run_trials("fdu", train, [dataset], args, settings)


if __name__ == "__main__":
    main()
