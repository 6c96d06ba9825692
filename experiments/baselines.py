"""Tables 1, 2 and 6 of Wu (2024): MDAT beside its baselines, all under one protocol.

python -m experiments.baselines --out runs/evidence
python -m experiments.baselines --benchmarks amazon --methods man-nll alpha-0 mdat
python -m experiments.baselines --table reviews.csv --benchmarks amazon msuda

On a table, a benchmark names a script: its features, its network and its baselines.
"""

from collections.abc import Mapping, Sequence

from experiments.comparison import compare
from experiments.methods import catalogue as known
from experiments.on_table import OnTable, OnTableParser
from experiments.paired import Runs
from experiments.study import Study
from mdat.cli.flags import choose
from mdat.errors import one_line_errors
from mdat.paper.command import parse_with_table

OURS = known.ALPHA_0, known.MDAT, known.CENTROID
# MAN comes first: it has published figures and code, so it checks the protocol.
COMMON = known.MAN_NLL, known.MAN_L2, known.LINEAR, known.PER_DOMAIN
CMSC = known.CMSC_LS, known.CMSC_SVM, known.CMSC_LOG
METHODS = {
    "amazon": [*COMMON, known.POOLED, *CMSC, *OURS],
    "msuda": [*COMMON, known.SOURCE_ONLY, known.MSDA, known.DANN, known.MDAN, *OURS],
    "fdu": [known.MAN_NLL, known.LINEAR, known.MT_CNN, known.MT_DNN, known.ASP_MTL, *OURS],
}


def table(benchmark: str, methods: Mapping[str, Runs], cite: bool = True) -> list[list[str]]:
    return compare(benchmark, methods, known.ALPHA_0.name, cite, others=True)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    names = list(dict.fromkeys(method.name for methods in METHODS.values() for method in methods))
    parser = OnTableParser(__doc__)
    parser.add_benchmarks(list(METHODS))
    parser.add_argument("--methods", nargs="+", metavar="NAME", help=f"of: {' '.join(names)}")
    args = parse_with_table(parser, argv)
    chosen = choose("--methods", args.methods, names)
    plan = [(b, m) for b in parser.benchmarks(args) for m in METHODS[b] if m.name in chosen]
    for name in chosen if args.methods else ():
        if all(method.name != name for _, method in plan):
            where = [b for b, methods in METHODS.items() if any(m.name == name for m in methods)]
            hint = "; msuda's is named source-only" if name == known.POOLED.name else ""
            parser.error(f"--methods {name} runs only on --benchmarks {' and '.join(where)}{hint}")
    study = Study(args) if not args.table else OnTable.of_files(args)
    if isinstance(study, OnTable) and len(study.table.labels) > 2:
        if args.methods and any(method in CMSC for _, method in plan):
            parser.error("CMSC is for two classes, and the table has more")
        plan = [(benchmark, method) for benchmark, method in plan if method not in CMSC]
    study.print_tables({b: table(b, runs, study.cites) for b, runs in study.run(plan).items()})


if __name__ == "__main__":
    main()
