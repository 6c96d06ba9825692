"""What each likely cause of the gap between the scripts' figures and the paper's is worth.

python -m experiments.ledger --out runs/ledger
python -m experiments.ledger --joint mdat alpha-0 man --out runs/ledger    # the causes together

Its rows marked † choose with test labels. With --dev-only or --stand-in, no test row is scored.
"""

from collections.abc import Sequence

from experiments import paired
from experiments.ledger.causes import CAUSES, JOINT, OURS, TITLES
from experiments.ledger.runs import Ledger
from experiments.ledger.tables import ON_TEST, joint, ledger
from experiments.study import StudyParser
from mdat.align import align
from mdat.cli.flags import choose
from mdat.errors import one_line_errors


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser, names = StudyParser(__doc__), [OURS.name, *TITLES]
    parser.add_benchmarks([*CAUSES])
    add = parser.add_argument
    add("--causes", nargs="+", metavar="NAME", help=f"of: {' '.join(names)} (default: all)")
    add("--stand-in", action="store_true", help="msuda: adapt to one of each target's sources")
    together = "run the causes together, for these methods"
    add("--joint", nargs="+", choices=("mdat", "alpha-0", "man"), help=together)
    args = parser.parse_args(argv)
    benchmarks, chosen = parser.benchmarks(args), choose("--causes", args.causes, names)
    if args.stand_in and benchmarks != ["msuda"]:
        parser.error("--stand-in is only for --benchmarks msuda")
    for name in chosen if args.causes else ():
        where = [b for b, own in CAUSES.items() if name in (m.name for m in [OURS, *own])]
        if not set(where) & set(benchmarks):
            parser.error(f"--causes {name} runs only on --benchmarks {' and '.join(where)}")
    if args.joint and (args.causes or args.stand_in or args.dev_only):
        parser.error("--joint does not go with --causes, --stand-in or --dev-only")
    study = Ledger(args, args.stand_in)
    if args.joint:
        wanted = [f"joint-{name}" for name in args.joint]
        if not (pairs := [(b, m) for b in benchmarks for m in JOINT[b] if m.name in wanted]):
            parser.error("--benchmarks fdu has only --joint mdat")
        print(f"Test accuracy in percent{study.source}")
        print(f"{align(joint(study.run(pairs), study.cites))}\n{ON_TEST}")
        return
    methods = {b: [OURS, *(m for m in CAUSES[b] if m.name in chosen)] for b in benchmarks}
    results = study.run((b, method) for b, own in methods.items() for method in own)
    for benchmark, runs in results.items():
        lines = ledger({benchmark: runs})
        lines = [line for line in lines if not (args.stand_in and "†" in line[0])]
        print(f"{study.heading(benchmark)}\n{align(lines)}\n")
    print(paired.NOTE if args.dev_only or args.stand_in else f"{paired.NOTE}\n{ON_TEST}")


if __name__ == "__main__":
    main()
