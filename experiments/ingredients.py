"""What each ingredient of train.py's recipe is worth: the benchmarks with one removed at a time.

python -m experiments.ingredients --out runs/ingredients

One seed. Each run is kept in --out/<benchmark>/<ingredient>/, so the command resumes.
"""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from mdat import ranks
from mdat.align import align
from mdat.cli.benchmark import Benchmark, run_benchmark
from mdat.cli.flags import Parser, add_data_flags, add_gpu_flag, choose, path
from mdat.cli.plan import start
from mdat.errors import one_line_errors
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import DEFAULT, Recipe
from mdat.paper.published import PAPER
from mdat.paper.results import read

# For each row: the benchmarks that use the ingredient, and the values that remove it.
REMOVED: dict[str, tuple[Sequence[str], dict[str, Any]]] = {
    "nothing": ([*PAPER], {}),
    "log-count-ratios": ([*PAPER], {"shared": replace(DEFAULT.shared, telling=0)}),
    "naive-bayes": ([*PAPER], {"bayes": False}),
    "self-training": (["msuda"], {"self_training": 0.0}),  # the others have too many labels for it
    "triples-and-gaps": (["fdu"], {"shapes": (*DEFAULT.shapes[:2], 0, 0, DEFAULT.shapes[4])}),
}


def table(folder: Path, benchmarks: Sequence[str] = (*PAPER,)) -> list[list[str]]:
    """Test accuracy without each ingredient, and the change from the whole recipe."""
    lines = [["removed", *benchmarks]]
    for name, (users, *_) in REMOVED.items():
        lines.append([name.replace("-", " ")])
        for benchmark in benchmarks:
            if benchmark not in users:
                lines[-1].append("-")
                continue
            whole, part = (
                read(folder / benchmark / row / "results.json", "runs")["average"]
                for row in ("nothing", name)
            )
            lines[-1].append(
                f"{part:.2f}" if name == "nothing" else f"{part:.2f} ({part - whole:+.2f})"
            )
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add_data_flags(parser)
    add_gpu_flag(parser)
    parser.add_argument("--benchmarks", nargs="+", metavar="NAME", help=f"of: {' '.join(PAPER)}")
    parser.add_argument("--out", type=path, metavar="DIR", help="keep every run here")
    args = parser.parse_args(argv)
    benchmarks = choose("--benchmarks", args.benchmarks, [*PAPER])
    plan = start(args)
    with tempfile.TemporaryDirectory() as scratch:
        out = plan.out or Path(scratch)
        for benchmark, (name, (users, values)) in product(benchmarks, REMOVED.items()):
            if benchmark in users:
                with redirect_stdout(sys.stderr):
                    own = replace(plan, out=out / benchmark / name)
                    run_benchmark(LinearLearner(Recipe(**values)), Benchmark(benchmark), own)
        if ranks.rank():  # only rank 0 has the folders
            return
        source = ", on generated sample data" if args.sample else ""
        print(f"Test accuracy in percent, seed 0{source}")
        print(align(table(out, benchmarks)))


if __name__ == "__main__":
    main()
