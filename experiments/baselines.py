"""MDAT beside other methods, all under one protocol (docs/comparing.md).

python -m experiments.baselines --out runs/evidence                     # Tables 1, 2 and 6
python -m experiments.baselines --study ablation --out runs/evidence    # Table 5
python -m experiments.baselines --benchmarks amazon --methods alpha-0 mdat my_method.py
python -m experiments.baselines --table reviews.csv --benchmarks amazon msuda
"""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments import comparison
from experiments.methods.catalogue import TRIED, Method, method_in, methods
from experiments.study import PATIENCE, SCRIPTS, Study
from mdat import data, flags
from mdat.align import align
from mdat.cli.table_flags import TABLE_FLAGS, layout_from
from mdat.errors import UserError, notice, one_line_errors, show, warn_of
from mdat.flags import choose, number, path
from mdat.paper.tables import named_domains, table_parser
from mdat.table.reading import Sources, read_table
from mdat.table.summary import describe

# Each study's methods, which run wherever they can. Changes are from the first.
STUDIES = {
    "baselines": "alpha-0 mdat mdat-centroid man-nll man-l2 after-dacl after-mbf after-cral linear "
    "nb-linear per-domain pooled source-only msda dann mdan cmsc-ls cmsc-svm cmsc-log "
    "mt-cnn mt-dnn asp-mtl",
    "ablation": "mdat mdat-l1 alpha-0 mdat-no-ramp mdat-dense-adam",
    "sensitivity": "alpha-0 alpha-0.01 alpha-0.1 mdat alpha-1 alpha-2 beta-1 beta-2 beta-3 beta-5",
    "weights": " ".join(f"{name}-{x:g}" for name, (_, values) in TRIED.items() for x in values),
    "ledger": "mdat alpha-0 mdd-clock bounded batch-norm dense-adam 15-epochs 30-epochs "
    "50-epochs other-folds all-rows unwhitened mdd mdat-centroid",
    "joint": "joint-mdat joint-alpha-0 joint-man",
}
ON_AMAZON, AS_THE_SCRIPTS = ("ablation", "sensitivity", "weights"), ("ledger", "joint")


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = table_parser(__doc__)
    add, names = parser.add_argument, dict[str, Any](nargs="+", metavar="NAME")
    add("--study", choices=[*STUDIES], default="baselines", help="the methods and the protocol")
    add("--methods", **names, help="in place of the study's: names, or .py files of your own")
    add("--benchmarks", **names, help=f"of: {' '.join(SCRIPTS)}; with --table, whose network")
    add("--folds", **names, help="Amazon's (default: 0 to 4; 0 on --sample)")
    add("--target", **names, help="msuda's (default: all; one on --sample)")
    add("--stand-in", action="store_true", help="msuda: adapt to one of each target's sources")
    add("--table", type=path, nargs="+", metavar="FILE", help="your own text, labels and domains")
    flags.add_data_flags(parser)
    add("--out", type=path, metavar="DIR", help="keep every run in DIR/BENCHMARK/METHOD; resumes")
    flags.add_gpu_flag(parser)
    flags.add_trial_flags(parser)
    add("--epochs", type=number(int, 1), help="at most")
    add("--dev-only", action="store_true", help="compute no test score; for tuning")
    add("--keep-weights", action="store_true", help="save each model in --out; they are large")
    add("--allow-changed-code", action="store_true", help="go on with runs that other code made")
    args = parser.parse_intermixed_args(argv)
    usual = ["amazon"] if args.study in ON_AMAZON else ["msuda"] if args.stand_in else None
    args.benchmarks = choose("--benchmarks", args.benchmarks or usual, [*SCRIPTS])
    unused = ["sample", "folds", "stand_in"] if args.table else ["test", *TABLE_FLAGS]
    if flag := next(filter(vars(args).get, unused), None):
        parser.error(f"--{flag.replace('_', '-')} is {'not' if args.table else 'only'} for --table")
    for flag, benchmark in (("folds", "amazon"), ("target", "msuda"), ("stand_in", "msuda")):
        if vars(args)[flag] and benchmark not in args.benchmarks:
            parser.error(f"--{flag.replace('_', '-')} is only for --benchmarks {benchmark}")
    if args.table and args.study in AS_THE_SCRIPTS:
        parser.error(f"--study {args.study} is about the benchmarks, and is not for --table")
    return args


def study_of(args: Namespace) -> Study:
    table, domains, usual = None, [], slice(1 if args.sample else None)
    targets = data.domains_of("msuda", args.sample)
    if args.table:
        table = read_table(Sources(args.table, layout_from(args), args.test))
        if table.label_sets is not None:
            raise UserError("these methods take one label a row: train.py takes several")
        notice(describe(table).rpartition("\nRows: ")[0])
        labelled = np.unique(table.domain_of[table.labelled(table.own_rows)])
        targets = domains = [table.all_domains[number] for number in labelled]
        others = [domain for domain in table.all_domains if domain not in domains]
        warn_of("domains with no labels to train on are left out", others)
    folds = choose("--folds", args.folds, range(data.FOLDS))[slice(None) if args.folds else usual]
    targets = named_domains("--target", args.target, targets) or targets[usual]
    parts, stops = {"amazon": folds, "msuda": targets, "fdu": []}, args.study not in AS_THE_SCRIPTS
    switches = args.stand_in, args.keep_weights, args.allow_changed_code
    return Study(flags.start(args), parts, stops, args.epochs, table, domains, *switches)


def chosen_methods(args: Namespace, classes: int) -> dict[tuple[str, str], Method]:
    """By benchmark and name. A method that was asked for must be able to run on one of them."""
    known, usual = {b: methods(b) for b in SCRIPTS}, STUDIES[args.study].split()
    every = [*dict.fromkeys([*usual, *(name for own in known.values() for name in own)])]
    files = [path(word) for word in args.methods or () if word.endswith(".py")]
    words = [word for word in args.methods or () if not word.endswith(".py")]
    names = [name for word in words for name in choose("--methods", [word], every)]
    names = names if args.methods else usual
    for name in names if words else ():
        if not {*(where := [b for b in known if name in known[b]])} & {*args.benchmarks}:
            raise UserError(f"--methods {name} runs only on --benchmarks {' and '.join(where)}")
        if classes > 2 and name.startswith("cmsc"):
            raise UserError("CMSC is for two classes, and the table has more")
    names = [name for name in names if classes == 2 or not name.startswith("cmsc")]
    asked = {(b, n): known[b][n] for b in args.benchmarks for n in names if n in known[b]}
    for file in files:
        if file.stem in every:
            raise UserError(f"--methods {file}: another method is named {file.stem}; rename it")
        every.append(file.stem)
        asked |= dict.fromkeys([(b, file.stem) for b in args.benchmarks], method_in(file))
    return asked


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    study = study_of(args := parse(argv))
    found = study.run(chosen_methods(args, len(study.table.labels) if study.table else 2))
    source = ", on generated sample data" if args.sample else ", on your data" if args.table else ""
    for benchmark in dict.fromkeys(benchmark for benchmark, _ in found):
        own = {name: trials for (b, name), trials in found.items() if b == benchmark}
        runs = {name: [trial.result() for trial in trials] for name, trials in own.items()}
        first, adapts = next(iter(runs)), benchmark == "msuda"
        rows = "development" if args.dev_only else "proxy" if args.stand_in and adapts else "test"
        whose = " of each target's sources" if args.dev_only and adapts else ""
        cited = comparison.cited_beside(own[first][0].folder.settings, runs[first])
        show(f"{benchmark}{source}: {rows} accuracy{whose}, in percent")
        show(align(comparison.brief(runs, first, cited)) + "\n")
        if len(rules := comparison.by_rule(runs)) > 1:
            show(f"{align(rules)}\n† Chooses its epoch with test labels.\n")
    if study.stops_early:
        show(f"A network stops once development accuracy has stalled for {PATIENCE} epochs.")
    if study.stops_early and not args.table:
        show("The probe is the accuracy of telling a row's domain from its shared features.")
    show(comparison.PAIRED)


if __name__ == "__main__":
    main()
