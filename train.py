"""Trains a shared-private classifier on your own table, and saves a model for predict.py.

python train.py reviews.csv --out model/
python train.py --sample --out model/
python train.py --benchmark amazon    # the same recipe, on one of the paper's benchmarks
"""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from mdat.cli.flags import add_data_flags, add_gpu_flag, add_loss_flags, number, path
from mdat.cli.plan import start
from mdat.cli.table import Options, run_table
from mdat.cli.table_flags import TableParser, add_table_flags
from mdat.cli.train_flags import (
    add_flags,
    begun_as_network,
    check_flags,
    choice_from,
    linear_flags,
    tables_from,
)
from mdat.cli.update import run_update
from mdat.errors import notice, one_line_errors
from mdat.linear.fit import LinearLearner
from mdat.linear.jobs import workers
from mdat.linear.settings import METRICS, Recipe
from mdat.model.learner import Learner
from mdat.network import settings as network
from mdat.report.page import discard_report
from mdat.report.training import review
from mdat.report.wrong_labels import check_suspects_file

if TYPE_CHECKING:  # these bring torch, which the default model does not need
    from mdat.network.count_model import CountModel
    from mdat.network.task import Task
    from mdat.paper.epochs import Epochs

ALPHA, BETA, EPOCHS = network.DEFAULT.alpha, network.DEFAULT.beta, network.DEFAULT.epochs


def train(task: "Task", run: "Epochs", alpha: float = ALPHA, beta: float = BETA) -> "CountModel":
    """The network of --network. The default model is fitted by `LinearLearner`."""
    from mdat.network.fit import fit

    return fit(task, run, network.NetworkSettings(alpha, beta))


def __getattr__(name: str) -> object:
    if name not in ("new_model", "weigh_features"):
        raise AttributeError(f"module 'train' has no attribute {name!r}")
    return getattr(import_module("mdat.network.fit"), name)


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = TableParser(__doc__)
    add = parser.add_argument
    add("files", type=path, nargs="*", metavar="FILE", help="tables, such as CSV or JSON Lines")
    add_data_flags(parser)
    add("--out", type=path, metavar="DIR", help="save the model, results.json and report.html here")
    add("--overwrite", action="store_true", help="replace the model in --out, once trained")
    added = "add the rows to this saved model, which needs none of its earlier rows"
    add("--from", dest="source", type=path, metavar="DIR", help=added)
    named = "the domain of files with no domain column; with --from, of every row"
    add("--as-domain", metavar="NAME", help=named)
    add("--no-adapt", action="store_true", help="never self-train on unlabelled rows")
    add("--test", type=path, metavar="FILE", help="the test set (default: a tenth is held out)")
    folded = "score every labelled row, in K folds, in place of a held-out tenth"
    add("--cross-validate", type=number(int, 2), default=0, metavar="K", help=folded)
    add("--suspects", type=path, metavar="FILE", help="write the rows whose labels look wrong")
    add("--no-report", action="store_true", help="write no report.html, which quotes some texts")
    add("--metric", choices=METRICS, help="what to aim at where classes are uneven (both)")
    add("--encoder", metavar="NAME", help="add a frozen sentence encoder: a hub name or a folder")
    add("--fine-tune", action="store_true", help="let the encoder learn too: much slower")
    add("--seed", type=number(int, 0, 2**31), default=0, help="sets a table's split too (0)")
    add("--jobs", type=number(int, -1), metavar="N", help="processes (1); -1 for every core")
    add("--dev-only", action="store_true", help="score development rows, and no test row")
    add("--no-baselines", action="store_true", help="do not fit scikit-learn's models to compare")
    implied = "train a network by Algorithm 1; --epochs, --alpha and --beta imply this"
    add("--network", action="store_true", help=implied)
    add("--epochs", type=number(int, 1), help=f"default: {EPOCHS}")
    add_loss_flags(parser, ALPHA, BETA)
    parser.set_defaults(alpha=None, beta=None)
    add_gpu_flag(parser)
    add_table_flags(parser)
    add_flags(parser)
    args = parser.parse_intermixed_args(argv)
    check_flags(parser, args)
    if not args.benchmark and bool(args.files) == args.sample:
        parser.error("give the files to train on, or --sample, but not both")
    for flag, default in {"epochs": EPOCHS, "alpha": ALPHA, "beta": BETA}.items():
        if getattr(args, flag) is None:
            setattr(args, flag, default)
        else:
            args.network = True
    if args.network and (chosen := linear_flags(args)):
        parser.error(
            f"{chosen[0]} is not for the network, which --epochs, --alpha and --beta select"
        )
    return args


def choose_learner(args: Namespace) -> Learner:
    if args.network or (not linear_flags(args) and begun_as_network(args.out)):
        from mdat.network import learner as network_learner

        why = "these flags select" if args.network else f"{args.out} was begun with"
        notice(f"Training the network of Algorithm 1, which {why}, and not the default model.")
        settings = network.NetworkSettings(args.alpha, args.beta, epochs=args.epochs)
        return network_learner.learner(settings)
    recipe = Recipe(args.metric or METRICS[0], args.seed)
    linear = LinearLearner(replace(recipe, self_training=0.0) if args.no_adapt else recipe)
    if getattr(args, "fine_tune", False):
        from mdat.encoder.tuned_fit import TunedLearner

        return TunedLearner(linear)
    return linear


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    with workers(args.jobs):
        run(args)


def run(args: Namespace) -> None:
    options = Options(args.encoder, args.overwrite, not args.no_baselines, discard_report)
    if args.benchmark:
        from mdat.cli.benchmark import run_benchmark

        return run_benchmark(choose_learner(args), choice_from(args), start(args))
    sources = tables_from(args)
    if args.source:
        recipe, plan = Recipe(args.metric or METRICS[0], args.seed), start(args, uses_torch=False)
        outcome = run_update(args.source, sources, recipe, plan, options, args.as_domain)
    else:
        learner = choose_learner(args)
        check_suspects_file(args.suspects, sources)
        plan = start(args, uses_torch=bool(args.encoder) or not isinstance(learner, LinearLearner))
        outcome = run_table(learner, sources, plan, options)
    if outcome:
        review(outcome, None if args.no_report else args.out, args.suspects)


if __name__ == "__main__":
    main()
