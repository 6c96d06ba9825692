"""Trains shared-private MDAT on your own table, and saves a model for predict.py.

python train.py reviews.csv --out model/
python train.py --sample --out model/
python train.py --benchmark amazon    # the same recipe, on one of the paper's benchmarks
"""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from losses import classification_loss, margin_discrepancy, ramp, soft_label_loss
from mdat import machine
from mdat.commands.table_flags import add_table_flags
from mdat.errors import one_line_errors
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.flags import Parser, add_data_flags, add_gpu_flag, add_loss_flags, number, path
from mdat.recipe import benchmarks, count_model
from mdat.recipe.count_model import CountModel, Inputs
from mdat.recipe.guesses import guess_labels
from mdat.recipe.table_run import run_table
from mdat.recipe.task import Task
from mdat.runs.epochs import Epochs
from mdat.runs.trials import constants

# The paper's values.
ALPHA = 0.5
BETA = 4.0
# Ours, chosen on development data (docs/your-data.md).
SHARED = 8, 128  # four shared features for each class, within these bounds
PRIVATE = 8
PRIVATE_WEIGHTS = 1 << 23  # in all the private extractors together
KEPT_FEATURES = 45  # dropout leaves about this many of a row's features,
DROPOUT = 0.4, 0.7  # within these bounds
ENCODER_DROPOUT = 0.9  # of the n-grams beside an encoder, which they would drown out
HIDE_DOMAIN = 0.3  # the share of rows that train without a private vector, as a new domain must
TELLING = True  # scale each feature by how well it tells the classes apart
SELF_TRAINING = 1.0  # the weight of the guessed labels' loss
SHARPNESS, BALANCE = 2.0, 0.5  # of the guessed labels: see guesses.py
UNLABELLED_RATIO = 3  # the most unlabelled rows in a step, for each labelled one
LEARNING_RATE = 3e-3  # falls to zero over the training
BATCH_SIZES = 64, 256  # labelled rows a step: more for larger tables
EPOCH_STEPS = 75, 200  # the least steps in an epoch, and the number at which batches start to grow
EPOCHS = 8
LAST_EPOCHS = 2  # development accuracy picks one of these


def new_model(task: Task) -> CountModel:
    features, domains = len(task.kinds), int(task.inputs.domains.max()) + 1
    encoded = task.inputs.encoded.shape[1]
    length = max(task.inputs.counts.lengths[task.splits.train].mean(), 1)
    dropout = ENCODER_DROPOUT if encoded else float(np.clip(1 - KEPT_FEATURES / length, *DROPOUT))
    shared = int(np.clip(4 * task.classes, *SHARED))
    private_features = min(features, PRIVATE_WEIGHTS // (PRIVATE * domains))
    model = CountModel(
        features, encoded, domains, task.classes, shared, PRIVATE, private_features, dropout,
        count_model.PRIVATE_SCALE,
    )  # fmt: skip
    model.standardise(task.inputs.encoded[task.splits.train])
    weigh_features(model, task, task.splits.train, task.labels)
    return model


def weigh_features(model: CountModel, task: Task, rows: np.ndarray, labels: np.ndarray) -> None:
    """By their idf, and by how well they tell apart the labels of these rows."""
    model.weighting.fit(task.inputs.counts, task.splits.seen, task.kinds)
    if TELLING:
        model.weighting.favour_telling(task.inputs.counts, rows, labels)


def train(task: Task, run: Epochs, alpha: float = ALPHA, beta: float = BETA) -> CountModel:
    """Algorithm 1 with self-training. Batches draw on all domains in proportion to their rows."""
    torch.manual_seed(run.seed)
    model = new_model(task).to(run.device)
    auxiliary = model.auxiliary()
    optimizer = Adam(model.parameters(), LEARNING_RATE)
    auxiliary_optimizer = Adam(auxiliary.parameters(), LEARNING_RATE)

    rows = task.splits.train
    size = int(np.clip(len(rows) // EPOCH_STEPS[1], *BATCH_SIZES))
    ratio = min(len(task.guessed) / len(rows), UNLABELLED_RATIO)
    trust = SELF_TRAINING * min(ratio, 1)  # a few unlabelled rows must not count as many

    def start_epoch(steps: range) -> Iterator[tuple[Inputs, Tensor, Tensor]]:
        """After the first epoch, guess the unlabelled rows' labels afresh."""
        guesses = np.zeros((len(task.guessed), task.classes))
        if steps.start and trust:
            probabilities = model.predict(task.inputs, task.guessed)
            guesses = guess_labels(task, probabilities, SHARPNESS, BALANCE)
            labels = task.labels.copy()
            labels[task.guessed] = guesses.argmax(1)
            weigh_features(model, task, np.concatenate([rows, task.guessed]), labels)
        return task.batches((size, math.ceil(ratio * size)), guesses, run, steps)

    steps = run.iterate(
        max(len(rows) // size, EPOCH_STEPS[0]), start_epoch, lambda: task.dev_accuracy(model),
        model, auxiliary, optimizer, auxiliary_optimizer, last=LAST_EPOCHS,
    )  # fmt: skip
    for progress, (inputs, labels, guesses) in steps:
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - progress)
        features = model.features(inputs.hide_domains(HIDE_DOMAIN))
        logits = model.classifier(features)
        j_c = classification_loss(logits, labels) + trust * soft_label_loss(logits, guesses)
        j_d = margin_discrepancy(auxiliary(features), logits, beta=beta)
        descend(optimizer, j_c + alpha * ramp(progress) * j_d)  # line 5

        j_d = margin_discrepancy(auxiliary(features.detach()), logits, beta=beta)
        ascend(auxiliary_optimizer, j_d)  # line 6
        run.record(j_c, j_d)
    return model


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("files", type=path, nargs="*", metavar="FILE", help="CSV, TSV or JSON Lines")
    add_data_flags(parser)
    add("--out", type=path, metavar="DIR", help="save the model and results.json here")
    add("--overwrite", action="store_true", help="replace the model in --out, once trained")
    add("--test", type=path, metavar="FILE", help="the test set (default: a tenth is held out)")
    add("--encoder", metavar="NAME", help="add a frozen sentence encoder: a hub name or a folder")
    add("--seed", type=number(int, 0, 2**31), default=0, help="sets a table's split too (0)")
    add("--epochs", type=number(int, 1), default=EPOCHS, help=f"default: {EPOCHS}")
    add_loss_flags(parser, ALPHA, BETA)
    add("--dev-only", action="store_true", help="score development rows, and no test row")
    add_gpu_flag(parser)
    add_table_flags(parser)
    benchmarks.add_flags(parser)
    args = parser.parse_intermixed_args(argv)
    benchmarks.check_flags(parser, args)
    if not args.benchmark and bool(args.files) == args.sample:
        parser.error("give the files to train on, or --sample, but not both")
    return args


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    device = machine.choose_device(args.gpu)
    machine.tune_process()
    settings = constants(globals())
    settings |= {name: getattr(args, name) for name in ("epochs", "alpha", "beta", "sample")}
    run = benchmarks.run_benchmark if args.benchmark else run_table
    run(partial(train, alpha=args.alpha, beta=args.beta), args, settings, device)


if __name__ == "__main__":
    main()
