"""FDU-MTL with few labels: train.py's shared-private model, against one per domain and one pooled.

python -m experiments.few_labels --out runs/few-labels

A seed draws each domain's labelled rows, and a quarter as many development rows. All three
models use the same rows and the same recipe, and are scored on the whole test set.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from statistics import fmean, stdev

import numpy as np
import torch

import data
import train
from mdat import machine
from mdat.align import align
from mdat.corpora import generated
from mdat.errors import notice, one_line_errors
from mdat.flags import Parser, add_data_flags, add_gpu_flag, number, path
from mdat.recipe.benchmarks import from_texts
from mdat.runs.epochs import Epochs
from mdat.runs.folder import Folder, Record
from mdat.runs.jobs import Job, complete_jobs
from mdat.runs.trials import constants

MODELS = "shared-private", "per-domain", "pooled"
ROWS = 25, 100, 400


def cut(file: data.TextFiles, rows: int, seed: int) -> data.TextFiles:
    """`rows` of the domain's training rows, and none of its unlabelled ones."""

    def draw(part: data.Labelled, count: int) -> data.Labelled:
        order = np.random.RandomState(seed).permutation(len(part[0]))[:count]
        return [part[0][i] for i in order], [part[1][i] for i in order]

    return data.TextFiles(draw(file.train, rows), [], draw(file.dev, -(-rows // 4)), file.test)


def measure(
    model: str, files: Mapping[str, data.TextFiles], seed: int, device: torch.device
) -> Record:
    """Test accuracy by domain."""
    groups = [{d: files[d]} for d in files] if model == "per-domain" else [dict(files)]
    scores: Record = {}
    for group in groups:
        benchmark = from_texts(group, None)
        if model == "pooled":  # to the model, all rows are of one domain
            benchmark.task.inputs.domains.zero_()
        run = Epochs(model, seed, train.EPOCHS, device, Folder(None, {}))
        scores |= benchmark.scores(train.train(benchmark.task, run), benchmark.task.splits.test)
    return {"accuracy": round(fmean(s["accuracy"] for s in scores.values()), 4), "domains": scores}


def table(runs: Sequence[Record]) -> list[list[str]]:
    """The mean over seeds, and the standard deviation."""

    def cell(rows: int, model: str) -> str:
        values = [run["accuracy"] for run in runs if (run["rows"], run["model"]) == (rows, model)]
        if len(values) < 2:
            return f"{values[0]:.2f}" if values else "-"
        return f"{fmean(values):.2f} +- {stdev(values):.2f}"

    sizes = sorted({run["rows"] for run in runs})
    return [["labelled rows", *MODELS], *([str(n), *map(partial(cell, n), MODELS)] for n in sizes)]


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add_data_flags(parser)
    add_gpu_flag(parser)
    add("--rows", type=number(int, 2), nargs="+", default=ROWS, help="labelled, in each domain")
    add("--trials", type=number(int, 1), default=1, help="seeds to run, from 0 (default: 1)")
    add("--out", type=path, metavar="DIR", help="keep results.json here, and resume from it")
    args = parser.parse_args(argv)
    device = machine.choose_device(args.gpu)
    machine.tune_process()
    domains = generated.DOMAINS if args.sample else data.FDU_DOMAINS
    files = data.read_fdu(domains, args.data, args.sample)
    settings = {"experiment": "few labels", **constants(vars(train)), "sample": args.sample}
    folder = Folder(args.out, settings | {"data_hash": data.text_digest(files)[:16]})

    def complete(name: str, seed: int, rows: int, model: str) -> Record:
        notice(name)
        few = {domain: cut(file, rows, seed) for domain, file in files.items()}
        run = {"name": name, "model": model, "rows": rows, "seed": seed}
        return run | measure(model, few, seed, device) | machine.provenance(device)

    points = product(range(args.trials), args.rows, MODELS)
    runs = {"{2}-rows-{1}-seed-{0}".format(*point): point for point in points}
    complete_jobs(Job(folder, name, partial(complete, name, *run)) for name, run in runs.items())
    print(f"Test accuracy in percent{', on generated sample data' * args.sample}")
    print(align(table(folder.runs)))


if __name__ == "__main__":
    main()
