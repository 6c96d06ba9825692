"""The flags of `train.py` that choose a table or a benchmark."""

import json
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mdat.cli.flags import Parser, choose, number
from mdat.cli.table_flags import TABLE_FLAGS, layout_from
from mdat.paper.published import PAPER
from mdat.table.reading import Sources

if TYPE_CHECKING:
    from mdat.cli.benchmark import Benchmark


def add_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the paper's benchmarks, in place of a table").add_argument
    add("--benchmark", choices=list(PAPER), help="run this one; --out then works as in its script")
    add("--folds", nargs="+", metavar="K", help="for amazon: from 0 to 4 (default: all)")
    add("--target", nargs="+", metavar="NAME", help="for msuda: a domain (default: each)")
    add("--trials", type=number(int, 1), default=1, help="seeds to run (default: 1)")


def check_flags(parser: Parser, args: Namespace) -> None:
    """Refuse a flag that would have no effect."""
    uses: dict[str, list[str | None]] = {"folds": ["amazon"], "target": ["msuda"]}
    uses |= {"trials": [*PAPER], "encoder": ["fdu", None]}  # None is a user's table
    uses |= {flag: [None] for flag in ("test", "overwrite", "no_baselines", *TABLE_FLAGS)}
    uses |= {flag: [None] for flag in ("no_report", "cross_validate", "suspects")}
    if getattr(args, "jobs", None) == 0:
        parser.error("--jobs takes a number of processes, or -1 for every core")
    if args.cross_validate and (args.test or args.dev_only):
        parser.error("--cross-validate scores every labelled row: drop --test and --dev-only")
    if getattr(args, "fine_tune", False):
        _check_tuning(parser, args)
    others = "benchmark sample encoder dev_only no_adapt suspects network epochs alpha beta"
    for flag in others.split() if args.source else ():
        if getattr(args, flag, None) != parser.get_default(flag):
            parser.error(f"--{flag.replace('_', '-')} does not go with --from")
    if getattr(args, "as_domain", None) is not None and not (args.files and args.as_domain.strip()):
        parser.error("--as-domain takes a name, and is only for your own files")
    if args.benchmark and args.files:
        parser.error("give the files to train on, or --benchmark, but not both")
    for flag, benchmarks in uses.items():
        if getattr(args, flag) != parser.get_default(flag) and args.benchmark not in benchmarks:
            where = (f"--benchmark {name}" if name else "your own table" for name in benchmarks)
            parser.error(f"--{flag.replace('_', '-')} is only for {' or '.join(where)}")


def _check_tuning(parser: Parser, args: Namespace) -> None:
    if args.source:
        parser.error("--fine-tune does not go with --from: train again on all the rows")
    if not args.encoder:
        parser.error("--fine-tune needs --encoder NAME")
    for flag in ("--cross-validate" if args.cross_validate else "", args.suspects and "--suspects"):
        if flag:
            parser.error(
                f"{flag} scores each row by a model that never saw it, and --fine-tune tunes only "
                "one: leave out --fine-tune for this"
            )


def linear_flags(args: Namespace) -> list[str]:
    """The flags that were given, of those that only the default model takes."""
    flags = "metric", "cross_validate", "suspects", "fine_tune", "no_adapt", "jobs"
    return [f"--{flag.replace('_', '-')}" for flag in flags if getattr(args, flag, None)]


def begun_as_network(out: Path | None) -> bool:
    """Whether `out` holds a network's unfinished run, or its runs on a benchmark."""
    if out is None:
        return False
    if any(out.glob("*.checkpoint.pt")) or any(out.glob("resume/*.checkpoint.pt")):
        return True
    with suppress(OSError, ValueError, LookupError, TypeError, StopIteration):
        runs = next(iter([*out.glob("results.json"), *out.glob("*.run.json")]))
        settings = json.loads(runs.read_bytes())["settings"]
        return "alpha" in settings and settings["experiment"].startswith("train ")
    return False


def tables_from(args: Namespace) -> Sources:
    folds = getattr(args, "cross_validate", 0)  # which the released Corpus's arguments lack
    files, domain = () if args.sample else args.files, getattr(args, "as_domain", None)
    return Sources(files, layout_from(args), args.test, folds, domain)


def choice_from(args: Namespace) -> "Benchmark":
    from mdat import data
    from mdat.cli.benchmark import Benchmark

    folds = choose("--folds", args.folds, range(data.FOLDS))
    targets = choose("--target", args.target, data.domains_of(args.benchmark, args.sample))
    return Benchmark(args.benchmark, folds, targets, args.encoder)
