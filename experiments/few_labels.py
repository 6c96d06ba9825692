"""FDU-MTL with few labels: train.py's shared-private model, against one per domain and one pooled.

python -m experiments.few_labels --out runs/few-labels

A seed draws each domain's labelled rows. All three models use the same rows and the same
recipe, and are scored on the whole test set.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from statistics import fmean, stdev

import numpy as np

from mdat import data
from mdat.align import align
from mdat.cli.benchmark import domain_scores
from mdat.cli.benchmark_tables import texts_table
from mdat.cli.flags import Parser, add_data_flags, add_gpu_flag, number, path
from mdat.cli.plan import start
from mdat.errors import notice, one_line_errors
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import Recipe
from mdat.paper.folder import Folder
from mdat.paper.results import Record
from mdat.paper.trials import Experiment, run_trials

MODELS = "shared-private", "per-domain", "pooled"
ROWS = 25, 100, 400


def cut(file: data.TextFiles, rows: int, seed: int) -> data.TextFiles:
    """`rows` of the domain's training rows, and none of its unlabelled ones."""

    def draw(part: data.Labelled, count: int) -> data.Labelled:
        order = np.random.RandomState(seed).permutation(len(part[0]))[:count]
        return [part[0][i] for i in order], [part[1][i] for i in order]

    return data.TextFiles(draw(file.train, rows), [], ([], []), file.test)


def measure(model: str, files: Mapping[str, data.TextFiles], recipe: Recipe) -> Record:
    """Test accuracy by domain."""
    groups = [{d: files[d]} for d in files] if model == "per-domain" else [dict(files)]
    scores: Record = {}
    for group in groups:
        rows = texts_table(group)
        test, given = rows.splits.test, rows
        if model == "pooled":
            given = replace(rows, domain_of=np.zeros_like(rows.domain_of))
        guess = LinearLearner(recipe).fit(given, given.seen).answer(given, test).argmax(1)
        scores |= domain_scores(rows, test, guess)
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
    plan, recipe = start(args), Recipe()
    files = data.read_fdu(data.domains_of("fdu", plan.sample), plan.data, plan.sample)
    settings = {"experiment": "few labels", **asdict(recipe), "sample": plan.sample}
    folder = Folder(plan.out, settings | {"data_hash": data.text_digest(files)[:16]})

    def complete(case: Record, name: str, seed: int) -> Record:
        notice(name)
        few = {domain: cut(file, case["rows"], seed) for domain, file in files.items()}
        return case | measure(case["model"], few, replace(recipe, seed=seed))

    cases = {f"{m}-rows-{n}": {"model": m, "rows": n} for n in args.rows for m in MODELS}
    run_trials(plan, Experiment(folder, cases, complete))
    print(f"Test accuracy in percent{', on generated sample data' if args.sample else ''}")
    print(align(table(folder.runs)))


if __name__ == "__main__":
    main()
