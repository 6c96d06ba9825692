"""Trains shared-private MDAT on your own table, and saves a model for predict.py.

python train.py reviews.csv --out model/
python train.py --sample --out model/
"""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch

import checkpoints
import machine
import scores
from checkpoints import Folder, Record
from count_model import CountModel
from encode import Encoder
from epochs import Epochs
from errors import UserError, notice, one_line_errors
from flags import Parser, add_gpu_flag, number, path
from losses import classification_loss, margin_discrepancy, ramp
from optimizers import Adam, ascend, descend
from saved_model import MANIFEST, Model
from storage import write_json
from table_flags import add_table_flags
from task import Corpus, Task
from trials import constants

# The paper's values.
ALPHA = 0.5
BETA = 4.0
# Ours, chosen on development data (docs/your-data.md).
SHARED = 32, 128  # the shared features number as many as the classes, within these bounds
PRIVATE = 8
PRIVATE_WEIGHTS = 1 << 23  # in all the private extractors together
DROPOUT = 0.8, 0.9  # of the n-grams: alone, and beside an encoder, which they would drown out
HIDE_DOMAIN = 0.3  # the share of rows that train without a private vector, as a new domain must
LEARNING_RATE = 5e-3  # falls to zero over the training
BATCH_SIZES = 32, 256  # labelled rows a step: more for larger tables
EPOCH_STEPS = 40, 200  # the least steps in an epoch, and the number at which batches start to grow
EPOCHS = 8


def train(task: Task, run: Epochs, alpha: float = ALPHA, beta: float = BETA) -> CountModel:
    """Algorithm 1, with batches drawn from all domains in proportion to their rows."""
    torch.manual_seed(run.seed)
    features, domains = len(task.kinds), int(task.inputs.domains.max()) + 1
    encoded = task.inputs.encoded.shape[1]
    model = CountModel(
        features, encoded, domains, task.classes, int(np.clip(task.classes, *SHARED)), PRIVATE,
        min(features, PRIVATE_WEIGHTS // (PRIVATE * domains)), DROPOUT[encoded > 0],
    )  # fmt: skip
    model.fit_scales(task.inputs, task.splits.seen, task.kinds)
    model.weighting.favour_telling(task.inputs.counts, task.splits.train, task.labels)
    model.to(run.device)
    auxiliary = model.auxiliary()
    optimizer = Adam(model.parameters(), LEARNING_RATE)
    auxiliary_optimizer = Adam(auxiliary.parameters(), LEARNING_RATE)

    rows, dev = len(task.splits.train), task.splits.dev
    size = int(np.clip(rows // EPOCH_STEPS[1], *BATCH_SIZES))
    steps = run.iterate(
        max(rows // size, EPOCH_STEPS[0]),
        lambda span: task.batches(size, run.seed, span, run.device),
        lambda: 100 * float(np.mean(model.predict(task.inputs, dev).argmax(1) == task.labels[dev])),
        model, auxiliary, optimizer, auxiliary_optimizer,
    )  # fmt: skip
    for progress, (inputs, labels) in steps:
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - progress)
        joined = model.features(inputs.hide_domains(HIDE_DOMAIN))
        logits = model.classifier(joined)
        j_c = classification_loss(logits, labels)
        j_d = margin_discrepancy(auxiliary(joined), logits, beta=beta)
        descend(optimizer, j_c + alpha * ramp(progress) * j_d)  # line 5

        j_d = margin_discrepancy(auxiliary(joined.detach()), logits, beta=beta)
        ascend(auxiliary_optimizer, j_d)  # line 6
        run.record(j_c, j_d)
    return model


def evaluate(network: CountModel, task: Task, corpus: Corpus, rows: np.ndarray) -> Record:
    """The model's scores on these rows, beside the baseline's."""
    from baseline import fit_baseline  # scikit-learn is slow to import

    notice("Fitting the baseline...")
    baseline = fit_baseline(task)
    ours = network.predict(task.inputs, rows).argmax(1)
    return scores.compare(
        task.labels[rows], ours, baseline(rows), corpus.domain_of[rows], corpus.scored_domains
    )


def check_out(out: Path | None, overwrite: bool) -> None:
    if out is None:
        notice("With no --out, the model is scored but not saved.")
    elif out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file; name a folder")
    elif (out / MANIFEST).exists() and not overwrite:
        raise UserError(f"{out} holds a finished model: pass --overwrite, or another --out")
    elif (out / "results.json").exists() and not (out / MANIFEST).exists():
        raise UserError(f"{out} holds a results.json but no model: move it, or pass another --out")


@contextmanager
def resume_state(out: Path | None, settings: Record, name: str) -> Iterator[Folder]:
    """The subfolder for the checkpoint, which goes once the model is saved."""
    folder = Folder(out / "resume" if out else None, settings)
    with folder.opened():
        yield folder
        folder.drop_checkpoint(name)
    if folder.path:
        with suppress(OSError):  # it stays if the user keeps something in it
            (folder.path / ".lock").unlink(missing_ok=True)
            folder.path.rmdir()


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("files", type=path, nargs="*", metavar="FILE", help="CSV, TSV or JSON Lines")
    add("--sample", action="store_true", help="use a small generated table; needs no network")
    add("--out", type=path, metavar="DIR", help="save the model and results.json here")
    add("--overwrite", action="store_true", help="replace the model in --out, once trained")
    add("--test", type=path, metavar="FILE", help="the test set (default: a tenth is held out)")
    add("--encoder", metavar="NAME", help="add a frozen sentence encoder: a hub name or a folder")
    add("--seed", type=number(int, 0, 2**31), default=0, help="sets the split too (default: 0)")
    add("--epochs", type=number(int, 1), default=EPOCHS, help=f"default: {EPOCHS}")
    add("--alpha", type=number(float, 0), default=ALPHA, help=f"J_D's weight ({ALPHA})")
    add("--beta", type=number(float, 0), default=BETA, help=f"exp of the margin ({BETA})")
    add("--dev-only", action="store_true", help="score development rows, and no test row")
    add_gpu_flag(parser)
    add_table_flags(parser)
    args = parser.parse_intermixed_args(argv)
    if bool(args.files) == args.sample:
        parser.error("give the files to train on, or --sample, but not both")
    return args


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    check_out(args.out, args.overwrite)
    device = machine.choose_device(args.gpu)
    machine.tune_process()
    corpus = Corpus(args)
    encoder = Encoder(args.encoder, device) if args.encoder else None
    settings = {"experiment": "train", **constants(globals()), "data_hash": corpus.digest()}
    settings |= {name: getattr(args, name) for name in ("seed", "epochs", "alpha", "beta")}
    settings |= {"sample": args.sample, "encoder": encoder and encoder.fingerprint()}

    name = f"seed-{args.seed}"
    with resume_state(args.out, settings, name) as folder:
        task, ngrams = corpus.task(encoder)
        # A small development set often ties, and the later epoch has the lower learning rate.
        run = Epochs(name, args.seed, args.epochs, device, folder, later_wins_ties=True)
        network = train(task, run, args.alpha, args.beta)
        split = "dev" if args.dev_only else "test"
        results = evaluate(network, task, corpus, getattr(task.splits, split))
        source = " of the generated sample" if args.sample else ""
        print(f"Percent on the {split} rows{source}; the baseline is tf-idf logistic regression")
        print(scores.table(results, corpus.scored_domains))
        if args.out:
            Model(network, ngrams, encoder, **corpus.description()).save(args.out)
            history = run.history()
            provenance = {key: history[key] for key in ("versions", "hardware")}
            head = {"format": checkpoints.FORMAT, "settings": settings, "split": split}
            write_json(args.out / "results.json", head | results | provenance | {"runs": [history]})
            notice(f"Saved the model in {args.out}.")


if __name__ == "__main__":
    main()
