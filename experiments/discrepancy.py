"""With a tuned encoder, does MDAT, its centroid form, MDD or DANN beat alpha 0?

python -m experiments.discrepancy --data DIR --rows 256 --epochs 1 --out runs/discrepancy

`fdu` is `train_fdu.py --encoder`, with all domains labelled. `msuda` is `msuda.py --encoder`,
with each domain unlabelled in turn. MDD needs a target, so only that has it.
"""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from experiments import paired, public_tables
from experiments.comparison import compare
from experiments.competitors import ENCODER
from experiments.methods import catalogue as known
from experiments.methods.contract import Method
from experiments.methods.dann import train_among_domains
from experiments.on_table import OnTable
from experiments.study import SCRIPTS, StudyParser
from mdat import data
from mdat.align import align
from mdat.cli.flags import choose, number
from mdat.errors import one_line_errors
from mdat.paper.settings import EncoderSettings, Settings

TABLES = "uci", "stance"
OURS = known.ALPHA_0, known.MDAT, known.CENTROID
METHODS = {
    "fdu": [*OURS, Method("dann", train_among_domains)],
    "msuda": [*OURS, known.MDD, known.DANN],
}
TITLES = {"fdu": "all domains labelled", "msuda": "one domain unlabelled"}


class Tuned(OnTable):
    patience = None

    def __init__(self, args: Namespace, name: str) -> None:
        own = Namespace(**vars(args) | {"out": args.out and args.out / name})
        super().__init__(own, public_tables.load(name, None if args.sample else args.data), name)
        self.rows = args.rows
        self.usual = cache(lambda b: EncoderSettings.over(SCRIPTS[b].settings(), args.encoder))

    def settings(self, benchmark: str, method: Method) -> Settings:
        usual = self.usual(benchmark)
        return method.over(replace(usual, epochs=self.epochs or usual.epochs))

    def _datasets(self, benchmark: str) -> list[data.Dataset]:
        return [subsample(dataset, self.rows) for dataset in super()._datasets(benchmark)]


def subsample(dataset: Any, rows: int | None) -> data.Dataset:
    """Of each domain: so many training rows, as many unlabelled, and an eighth to develop on."""

    def some(part: Any, size: int, most: int | None) -> Any:
        return part.take(np.random.RandomState(0).permutation(size)[:most])

    return replace(
        dataset,
        train={d: some(s, len(s.rows), rows) for d, s in dataset.train.items()},
        dev={d: some(s, len(s.rows), rows and -(-rows // 8)) for d, s in dataset.dev.items()},
        unlabelled={d: some(own, len(own), rows) for d, own in dataset.unlabelled.items()},
        digest=f"{rows}:{dataset.digest}",
        least_rows=1,
    )


def table(methods: Mapping[str, paired.Runs]) -> list[list[str]]:
    """By domain, as an adaptation's table is."""
    return compare("msuda", methods, known.ALPHA_0.name, cite=False)


def summary(cases: Mapping[tuple[str, str], Mapping[str, paired.Runs]]) -> list[list[str]]:
    """A line for each table and benchmark: alpha 0's accuracy, and each method's change from it."""
    base, *others = (method.name for method in METHODS["msuda"])
    lines = [["table", "", base, *others]]
    for (name, benchmark), runs in cases.items():
        changes = (paired.change(runs[m], runs[base]) if m in runs else "-" for m in others)
        accuracy = np.mean([*map(paired.score, runs[base])])
        lines.append([name, TITLES[benchmark], f"{accuracy:.2f}", *changes])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = StudyParser(__doc__)
    parser.add_benchmarks(list(METHODS))
    add, names = parser.add_argument, [method.name for method in METHODS["msuda"]]
    add("--tables", nargs="+", metavar="NAME", help=f"of: {' '.join(TABLES)}")
    add("--methods", nargs="+", metavar="NAME", help=f"of: {' '.join(names)}")
    add("--encoder", default=ENCODER, metavar="NAME", help=f"default: {Path(ENCODER).name}")
    add("--rows", type=number(int, 2), metavar="N", help="train on N of each domain (default: all)")
    args = parser.parse_args(argv)
    if not (args.data or args.sample):
        parser.error("give --data the folder that docs/default-model.md describes")
    chosen, kinds = choose("--methods", args.methods, names), parser.benchmarks(args)
    if "amazon" in kinds:
        parser.error("--benchmarks: choose from fdu and msuda")
    for name in choose("--tables", args.tables, TABLES):
        study = Tuned(args, name)
        found = study.run((b, m) for b in kinds for m in METHODS[b] if m.name in chosen)
        for benchmark, methods in found.items():
            title = "The generated sample" if args.sample else name
            print(f"{title}, {TITLES[benchmark]}: accuracy in percent\n{align(table(methods))}\n")
    print(paired.NOTE)


if __name__ == "__main__":
    main()
