"""MDAT on Amazon reviews, with five-fold cross-validation: Table 1 of Wu (2024).

python train_amazon.py --out runs/amazon
"""

from collections.abc import Sequence

import data
from losses import centroid_discrepancy, classification_loss, margin_discrepancy, ramp
from mdat.errors import one_line_errors
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.flags import TrainingParser, choose
from mdat.runs.trials import Run, constants, run_trials
from models import SharedPrivate, SharedPrivateMLP

# The paper's values (section 5.1).
ALPHA = 0.5
BETA = 4.0
LEARNING_RATE = 1e-4
BATCH_SIZE = 8  # labelled rows, and as many unlabelled, from each domain
SHARED, PRIVATE = 128, 64
DROPOUT = 0.4
HIDDEN = 1000, 500
EPOCHS = 15  # our choice; development accuracy picks one of them


def train(run: Run) -> SharedPrivate:
    """Algorithm 1 on one fold."""
    args, dataset = run.args, run.dataset
    model = SharedPrivateMLP(
        list(dataset.train), dataset.inputs, HIDDEN, SHARED, PRIVATE, DROPOUT,
        sparse=not args.dense_adam,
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
    parser = TrainingParser(__doc__, data.AMAZON_DOMAINS, EPOCHS, ALPHA, BETA)
    parser.add_argument("--folds", nargs="+", metavar="K", help="from 0 to 4 (default: all)")
    parser.add_dense_adam()
    args = parser.parse(argv)
    folds = choose("--folds", args.folds, range(data.FOLDS))
    reviews = data.load_amazon(args.domains, args.data, args.sample)
    run_trials("amazon", train, [reviews.fold(k) for k in folds], args, constants(globals()))


if __name__ == "__main__":
    main()
