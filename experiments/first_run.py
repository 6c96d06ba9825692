"""Where the time of a first `train_fdu.py` goes. Its flags are that script's.

MDAT_CACHE=an-empty-folder python -m experiments.first_run --keep runs/first-run
"""

import cProfile
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout

import torch

import train_fdu
from mdat import data, machine
from mdat.align import align
from mdat.cli.flags import Parser, path
from mdat.errors import one_line_errors
from mdat.fast.build import built
from mdat.paper.folder import Folder
from mdat.paper.results import Record, prepare_out, write
from mdat.paper.scoring import score
from mdat.paper.vectors import word_vectors

PHASES: dict[str, Callable] = {
    "reading the corpus": data.load_fdu,
    "word2vec": word_vectors,
    "building the kernels": built,
    "scoring": score,
    "checkpoints": Folder.save_checkpoint,
}


def measure(flags: Sequence[str]) -> dict[str, float]:
    """Each phase's seconds."""
    profile = cProfile.Profile()
    with tempfile.TemporaryDirectory() as out, redirect_stdout(sys.stderr), profile:
        train_fdu.main([*flags, "--out", out])
    calls = profile.getstats()
    spent = {call.code: call.totaltime for call in calls}
    found = {title: spent.get(phase.__code__, 0.0) for title, phase in PHASES.items()}
    found["training steps, and the rest"] = max(spent.values()) - sum(found.values())
    return {title: round(seconds, 1) for title, seconds in found.items()}


def table(results: Record) -> list[list[str]]:
    phases = results["phases"]
    return [["", *phases], ["seconds", *(f"{seconds:.0f}" for seconds in phases.values())]]


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    parser.add_argument("--keep", type=path, metavar="DIR", help="write results.json here")
    args, flags = parser.parse_known_args(argv)
    if args.keep:
        prepare_out(args.keep, "phases")
    results = {"phases": measure(flags)} | machine.provenance(torch.device("cpu"))
    print(align(table(results)))
    if args.keep:
        write(args.keep / "results.json", {"experiment": "first run"}, results)


if __name__ == "__main__":
    main()
