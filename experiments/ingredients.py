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
from mdat.commands.plan import start
from mdat.corpora.published import PAPER
from mdat.errors import one_line_errors
from mdat.flags import Parser, add_data_flags, add_gpu_flag, choose, path
from mdat.recipe.benchmarks import Choice, run_benchmark
from mdat.recipe.fit import learner
from mdat.recipe.settings import Recipe
from mdat.runs.results import read

COUNTS = "amazon", "msuda"
# For each row: the benchmarks that use the ingredient, and the values that remove it.
REMOVED: dict[str, tuple[Sequence[str], dict[str, Any]]] = {
    "nothing": ([*PAPER], {}),
    "margin-discrepancy": ([*PAPER], {"alpha": 0.0}),
    "private-extractors": ([*PAPER], {"hide_domain": 1.0}),
    "class-weighting": ([*PAPER], {"telling": False}),
    "dropout": ([*PAPER], {"dropout": (0.0, 0.0)}),
    "self-training": (COUNTS, {"self_training": 0.0}),
    "balanced-guesses": (COUNTS, {"balance": 0.0}),
    "triples-and-gaps": (["fdu"], {}),  # which is a choice of features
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
            lines[-1].append(f"{part:.2f}" + f" ({part - whole:+.2f})" * (name != "nothing"))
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
                choice = Choice(benchmark, pairs_only=name == "triples-and-gaps")
                with redirect_stdout(sys.stderr):
                    own = replace(plan, out=out / benchmark / name)
                    run_benchmark(learner(Recipe(**values)), choice, own)
        if ranks.rank():  # only rank 0 has the folders
            return
        print(f"Test accuracy in percent, seed 0{', on generated sample data' * args.sample}")
        print(align(table(out, benchmarks)))


if __name__ == "__main__":
    main()
