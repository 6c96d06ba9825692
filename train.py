"""Trains shared-private MDAT on your own table, and saves a model for predict.py.

python train.py reviews.csv --out model/
python train.py --sample --out model/
python train.py --benchmark amazon    # the same recipe, on one of the paper's benchmarks
"""

import mdat.start

from argparse import Namespace
from collections.abc import Sequence

from mdat.commands.plan import start
from mdat.commands.recipe import add_flags, check_flags, choice_from, tables_from
from mdat.commands.table_flags import add_table_flags
from mdat.errors import one_line_errors
from mdat.flags import Parser, add_data_flags, add_gpu_flag, add_loss_flags, number, path
from mdat.recipe.benchmarks import run_benchmark
from mdat.recipe.count_model import CountModel
from mdat.recipe.fit import fit, learner
from mdat.recipe.fit import new_model as new_model
from mdat.recipe.fit import weigh_features as weigh_features
from mdat.recipe.settings import DEFAULT, Recipe
from mdat.recipe.table_run import run_table
from mdat.recipe.task import Task
from mdat.runs.epochs import Epochs

ALPHA, BETA, EPOCHS = DEFAULT.alpha, DEFAULT.beta, DEFAULT.epochs


def train(task: Task, run: Epochs, alpha: float = ALPHA, beta: float = BETA) -> CountModel:
    return fit(task, run, Recipe(alpha, beta))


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
    add_flags(parser)
    args = parser.parse_intermixed_args(argv)
    check_flags(parser, args)
    if not args.benchmark and bool(args.files) == args.sample:
        parser.error("give the files to train on, or --sample, but not both")
    return args


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    chosen, plan = learner(Recipe(args.alpha, args.beta, epochs=args.epochs)), start(args)
    if args.benchmark:
        run_benchmark(chosen, choice_from(args), plan)
    else:
        run_table(chosen, tables_from(args), plan, args.encoder, args.overwrite)


if __name__ == "__main__":
    main()
