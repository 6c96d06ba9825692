"""Tables 1, 2 and 6 of Wu (2024): MDAT beside its baselines, all under one protocol.

python -m experiments.baselines --out runs/evidence
python -m experiments.baselines --benchmarks amazon --methods man-nll alpha-0 mdat
"""

from collections.abc import Mapping, Sequence
from functools import partial

from errors import one_line_errors
from experiments import dann, linear, man, supervised
from experiments.comparison import cited_lines, compare
from experiments.paired import Runs
from experiments.study import ALPHA_0, CENTROID, MDAT, Method, Study, StudyParser
from flags import choose
from trials import constants

MAN_NLL = Method("man-nll", man.train, constants(vars(man)))
MAN_L2 = Method("man-l2", partial(man.train, l2=True), MAN_NLL.settings)
LINEAR = Method("linear", linear.tf_idf)
MSDA = Method("msda", linear.msda, constants(vars(linear)))
PER_DOMAIN = Method("per-domain", partial(supervised.train, per_domain=True))
POOLED = Method("pooled", supervised.train)
SOURCE_ONLY = Method("source-only", supervised.train)  # adaptation's name for the pooled network
DANN = Method("dann", dann.train)
MDAN = Method("mdan", partial(dann.train, mdan=True), constants(vars(dann)))
OURS = ALPHA_0, MDAT, CENTROID
# MAN comes first: it has published figures and code, so it checks the protocol.
METHODS = {
    "amazon": [MAN_NLL, MAN_L2, LINEAR, PER_DOMAIN, POOLED, *OURS],
    "msuda": [MAN_NLL, MAN_L2, LINEAR, PER_DOMAIN, SOURCE_ONLY, MSDA, DANN, MDAN, *OURS],
    "fdu": [MAN_NLL, LINEAR, *OURS],
}


def table(benchmark: str, methods: Mapping[str, Runs], cite: bool = True) -> list[list[str]]:
    lines = compare(benchmark, methods, ALPHA_0.name, cite)
    cited = cited_lines(benchmark) if cite else []
    return lines + [line for line in cited if len(line) == len(lines[0])]  # not for a few targets


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    names = list(dict.fromkeys(method.name for methods in METHODS.values() for method in methods))
    parser = StudyParser(__doc__)
    parser.add_benchmarks(list(METHODS))
    parser.add_argument("--methods", nargs="+", metavar="NAME", help=f"of: {' '.join(names)}")
    args = parser.parse_args(argv)
    chosen = choose("--methods", args.methods, names)
    benchmarks = choose("--benchmarks", args.benchmarks, list(METHODS))
    plan = [(name, m) for name in benchmarks for m in METHODS[name] if m.name in chosen]
    for name in (args.methods and chosen) or ():
        if all(method.name != name for _, method in plan):
            where = [b for b, methods in METHODS.items() if any(m.name == name for m in methods)]
            parser.error(f"--methods {name} runs only on --benchmarks {' and '.join(where)}")
    study = Study(args)
    results = study.run(plan)
    study.print_tables({name: table(name, results[name], study.cites) for name in results}, results)


if __name__ == "__main__":
    main()
