"""Tables 1, 2 and 6 of Wu (2024): MDAT beside its baselines, all under one protocol.

python -m experiments.baselines --out runs/evidence
python -m experiments.baselines --benchmarks amazon --methods man-nll alpha-0 mdat
"""

from collections.abc import Mapping, Sequence
from functools import partial

from experiments.comparison import compare
from experiments.methods import dann, linear, man, supervised
from experiments.paired import Runs
from experiments.study import ALPHA_0, CENTROID, MDAT, Method, Study, StudyParser
from mdat.errors import one_line_errors
from mdat.flags import choose
from mdat.runs.trials import constants

MAN_NLL = Method("man-nll", man.train, constants(vars(man)))
MAN_L2 = Method("man-l2", partial(man.train, l2=True), MAN_NLL.settings)
LINEAR = Method("linear", linear.tf_idf)
MSDA = Method("msda", linear.msda, constants(vars(linear)))
PER_DOMAIN = Method("per-domain", partial(supervised.train, per_domain=True))
POOLED = Method("pooled", supervised.train)
SOURCE_ONLY = Method("source-only", supervised.train)  # adaptation's name for the pooled network
DANN = Method("dann", dann.train_dann)
MDAN = Method("mdan", dann.train_mdan, constants(vars(dann)))
OURS = ALPHA_0, MDAT, CENTROID
# MAN comes first: it has published figures and code, so it checks the protocol.
METHODS = {
    "amazon": [MAN_NLL, MAN_L2, LINEAR, PER_DOMAIN, POOLED, *OURS],
    "msuda": [MAN_NLL, MAN_L2, LINEAR, PER_DOMAIN, SOURCE_ONLY, MSDA, DANN, MDAN, *OURS],
    "fdu": [MAN_NLL, LINEAR, *OURS],
}


def table(benchmark: str, methods: Mapping[str, Runs], cite: bool = True) -> list[list[str]]:
    return compare(benchmark, methods, ALPHA_0.name, cite, others=True)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    names = list(dict.fromkeys(method.name for methods in METHODS.values() for method in methods))
    parser = StudyParser(__doc__)
    parser.add_benchmarks(list(METHODS))
    parser.add_argument("--methods", nargs="+", metavar="NAME", help=f"of: {' '.join(names)}")
    args = parser.parse_args(argv)
    chosen = choose("--methods", args.methods, names)
    plan = [(b, m) for b in parser.benchmarks(args) for m in METHODS[b] if m.name in chosen]
    for name in chosen if args.methods else ():
        if all(method.name != name for _, method in plan):
            where = [b for b, methods in METHODS.items() if any(m.name == name for m in methods)]
            hint = "; msuda's is named source-only" * (name == POOLED.name)
            parser.error(f"--methods {name} runs only on --benchmarks {' and '.join(where)}{hint}")
    study = Study(args)
    study.print_tables({b: table(b, runs, study.cites) for b, runs in study.run(plan).items()})


if __name__ == "__main__":
    main()
