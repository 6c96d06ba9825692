"""What each ingredient of train.py's recipe is worth: the benchmarks with one removed at a time.

python -m experiments.ingredients --out runs/ingredients

One seed. Each run is kept in --out/<benchmark>/<ingredient>/, so the command resumes.
"""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import train
from mdat import ranks
from mdat.align import align
from mdat.corpora.published import PAPER
from mdat.errors import one_line_errors
from mdat.flags import Parser, add_data_flags, add_gpu_flag, choose, passed_on, path
from mdat.recipe import ngrams
from mdat.runs.folder import read

COUNTS = "amazon", "msuda"
# For each row: the benchmarks that use the ingredient, and the constant that removes it.
REMOVED: dict[str, tuple[Sequence[str], ModuleType, dict[str, object]]] = {
    "nothing": ([*PAPER], train, {}),
    "margin-discrepancy": ([*PAPER], train, {"ALPHA": 0.0}),
    "private-extractors": ([*PAPER], train, {"HIDE_DOMAIN": 1.0}),
    "class-weighting": ([*PAPER], train, {"TELLING": False}),
    "dropout": ([*PAPER], train, {"DROPOUT": (0.0, 0.0)}),
    "self-training": (COUNTS, train, {"SELF_TRAINING": 0.0}),
    "balanced-guesses": (COUNTS, train, {"BALANCE": 0.0}),
    "triples-and-gaps": (["fdu"], ngrams, {"WORD_SHAPES": ngrams.WORD_SHAPES[:1]}),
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
    with tempfile.TemporaryDirectory() as scratch:
        out = args.out or Path(scratch)
        for benchmark in benchmarks:
            for name, (users, module, constants) in REMOVED.items():
                if benchmark in users:
                    with ExitStack() as stack, redirect_stdout(sys.stderr):
                        for constant, value in constants.items():
                            stack.enter_context(patch.object(module, constant, value))
                        own = f"--benchmark={benchmark}", f"--out={out / benchmark / name}"
                        train.main([*passed_on(args), *own])
        if ranks.rank():  # only rank 0 has the folders
            return
        print(f"Test accuracy in percent, seed 0{', on generated sample data' * args.sample}")
        print(align(table(out, benchmarks)))


if __name__ == "__main__":
    main()
