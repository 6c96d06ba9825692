"""Trains a shared-private classifier on your own table, and saves a model for predict.py.

python train.py reviews.csv --out model/
python train.py tickets.csv --classes classes.csv --encoder auto --out model/
python train.py --sample --out model/
python train.py --benchmark amazon    # the same recipe, on one of the paper's benchmarks
"""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from mdat import machine, ranks
from mdat.cli.table_flags import TABLE_FLAGS, TableParser, add_table_flags, layout_from
from mdat.cli.training import Options, Pages, run_table
from mdat.errors import notice, one_line_errors
from mdat.flags import add_data_flags, add_gpu_flag, number, path
from mdat.linear.jobs import workers
from mdat.linear.settings import METRICS, Recipe
from mdat.model.learner import learner_for
from mdat.report.page import check_report_file
from mdat.table.output import check_output
from mdat.table.reading import Sources

FILES, SAMPLE, FROM = "your own table", "--sample", "--from"
AMAZON, FDU, MSUDA = BENCHMARKS = "--benchmark amazon", "--benchmark fdu", "--benchmark msuda"
TABLES = "test overwrite no_baselines no_report report cross_validate".split()
USES = {  # of the flags that would have no effect elsewhere
    **dict.fromkeys([*TABLES, *TABLE_FLAGS], (FILES, SAMPLE, FROM)),
    **dict.fromkeys(["as_domain", "classes"], (FILES, FROM)),
    **dict.fromkeys(["dev_only", "no_adapt", "sample"], (FILES, SAMPLE, *BENCHMARKS)),
    **dict.fromkeys(["encoder", "fine_tune"], (FILES, SAMPLE, FDU)),
    "suspects": (FILES, SAMPLE),
    "source": (FROM,),
    "new_class": (FROM,),
    "trials": BENCHMARKS,
    "folds": (AMAZON,),
    "target": (MSUDA,),
}


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = TableParser(__doc__)
    add = parser.add_argument
    add("files", type=path, nargs="*", metavar="FILE", help="tables, such as CSV or JSON Lines")
    add_data_flags(parser)
    add("--out", type=path, metavar="DIR", help="save the model, results.json and report.html here")
    add("--overwrite", action="store_true", help="replace the model in --out, once trained")
    described = "a table of the classes: a label column, and perhaps a description"
    add("--classes", type=path, metavar="FILE", help=described)
    added = "add the rows to this saved model, which needs none of its earlier rows"
    add("--from", dest="source", type=path, metavar="DIR", help=added)
    add("--new-class", action="append", metavar="NAME", help="with --from: a class to add")
    named = "the domain of files with no domain column; with --from, of every row"
    add("--as-domain", metavar="NAME", help=named)
    add("--no-adapt", action="store_true", help="never self-train on unlabelled rows")
    add("--test", type=path, metavar="FILE", help="the test set (default: a tenth is held out)")
    folded = "score every labelled row, in K folds, in place of a held-out tenth"
    add("--cross-validate", type=number(int, 2), default=0, metavar="K", help=folded)
    add("--suspects", type=path, metavar="FILE", help="write the rows whose labels look wrong")
    add("--report", type=path, metavar="FILE", help="also write a report that quotes rows")
    add("--no-report", action="store_true", help="write no report.html in --out")
    add("--metric", choices=METRICS, help="what to aim at where classes are uneven (both)")
    add("--encoder", metavar="NAME", help="add a sentence encoder: auto, a hub name or a folder")
    add("--fine-tune", action="store_true", help="let the encoder learn too: much slower")
    add("--seed", type=number(int, 0, 2**31), default=0, help="sets a table's split too (0)")
    add("--jobs", type=number(int, -1), metavar="N", help="processes (1); -1 for every core")
    add("--dev-only", action="store_true", help="score development rows, and no test row")
    add("--no-baselines", action="store_true", help="do not fit scikit-learn's models to compare")
    add_gpu_flag(parser)
    add_table_flags(parser)
    add = parser.add_argument_group("the paper's benchmarks, in place of a table").add_argument
    add("--benchmark", choices=["amazon", "fdu", "msuda"], help="--out works as in its script")
    add("--folds", nargs="+", metavar="K", help="for amazon: from 0 to 4 (default: all)")
    add("--target", nargs="+", metavar="NAME", help="for msuda: a domain (default: each)")
    add("--trials", type=number(int, 1), default=1, help="seeds to run (default: 1)")
    args = parser.parse_intermixed_args(argv)
    check(parser, args)
    return args


def check(parser: TableParser, args: Namespace) -> None:
    """Refuses flags that contradict each other, or that would have no effect."""
    if bool(args.files or args.classes) == bool(args.sample or args.benchmark):
        other = "--benchmark" if args.benchmark else "--sample"
        parser.error(f"give the files to train on, or {other}, but not both")
    use = FROM if args.source else SAMPLE if args.sample else FILES
    use = f"--benchmark {args.benchmark}" if args.benchmark else use
    for name, uses in USES.items():
        if getattr(args, name) != parser.get_default(name) and use not in uses:
            flag = FROM if name == "source" else f"--{name.replace('_', '-')}"
            if FROM in (use, flag):
                parser.error(f"{flag} does not go with {use}")
            parser.error(f"{flag} is only for {' or '.join(uses)}")
    if args.jobs == 0:
        parser.error("--jobs takes a number of processes, or -1 for every core")
    if args.cross_validate and (args.test or args.dev_only):
        parser.error("--cross-validate scores every labelled row: drop --test and --dev-only")
    if args.fine_tune and not args.encoder:
        parser.error("--fine-tune needs --encoder NAME")
    if args.as_domain is not None and not args.as_domain.strip():
        parser.error("--as-domain takes a name")
    inputs = [file for file in (*args.files, args.test, args.classes) if file]
    if args.report:
        check_report_file(args.report, inputs)
    if args.suspects:
        ours = "suggestion", "confidence"
        check_output(args.suspects, "--suspects", inputs, ours, args.overwrite)


def run(args: Namespace) -> None:
    recipe = Recipe(args.metric or METRICS[0], args.seed)
    recipe = replace(recipe, self_training=0.0) if args.no_adapt else recipe
    device = machine.choose_device(args.gpu) if args.encoder or args.gpu is not None else "cpu"
    machine.tune_process()
    if args.benchmark:
        from mdat.cli.benchmark import run_benchmark  # which brings torch

        return run_benchmark(learner_for(recipe, args.fine_tune), args, device)
    if ranks.rank():
        return notice("A table is one run, which rank 0 does.")
    layout, folds = layout_from(args), args.cross_validate
    sources = Sources(args.files, layout, args.test, folds, args.as_domain, args.classes)
    options = Options(
        *(args.out, args.overwrite, args.seed, args.encoder, device, args.dev_only),
        baselines=not args.no_baselines,
        jobs=args.jobs,
        pages=Pages(not args.no_report, args.report, args.suspects),
    )
    if args.source:
        from mdat.cli.update import run_update

        run_update(args.source, sources, recipe, options, args.new_class or ())
    else:
        run_table(learner_for(recipe, args.fine_tune), sources, options)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    with workers(args.jobs):
        run(args)


if __name__ == "__main__":
    main()
