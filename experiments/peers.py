"""mdat beside scikit-learn, fastText, model2vec and SetFit, on five public tables.

pip install -r experiments/requirements.txt
python -m experiments.peers --data DIR --out runs/peers

Times are CPU seconds. `command` is the whole of `train.py`, with start-up and baselines.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

import numpy as np

import train
from experiments import competitors, public_tables
from experiments.public_tables import READERS, TableStudy, texts_of
from mdat.align import align
from mdat.cli.flags import choose
from mdat.errors import one_line_errors
from mdat.linear.settings import DEFAULT
from mdat.paper.results import Record
from mdat.report.scores import averages
from mdat.table.table import Table

METHODS = *competitors.METHODS, "command"
ENGLISH = "stance", "clinc", "uci"  # the encoder knows no other language
ONLY = {"setfit": ("stance", "uci")} | dict.fromkeys(
    ("model2vec", "minilm-regression", "mdat-minilm"), ENGLISH
)


def measure(method: str, table: Table, scratch: Path) -> Record:
    if method == "model2vec":
        competitors.distilled()
    test, started = table.splits.test, time.process_time()
    trained = competitors.METHODS[method](table, scratch)
    fitted = time.process_time()
    guess = trained.predict(test)
    rate = len(test) / max(time.process_time() - fitted, 1e-3)
    costs = {"seconds": round(fitted - started, 2), "rows_a_second": round(rate)}
    costs |= {"megabytes": round(trained.size / 1e6, 2)}
    return (
        averages(table.label_of[test], guess, table.domain_of[test])
        | costs
        | {"chosen": trained.chosen}
    )


def command(table: Table, scratch: Path) -> Record:
    for name, rows in (("train", table.own_rows), ("test", table.splits.test)):
        with (scratch / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            columns = texts_of(table, rows), table.label_of[rows], table.domain_of[rows]
            csv.writer(file).writerows([("text", "label", "domain"), *zip(*columns, strict=True)])
    flags, before = "train.csv --test test.csv --out model".split(), os.times()
    subprocess.run(
        [sys.executable, train.__file__, *flags], cwd=scratch, capture_output=True, check=True
    )
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    results = json.loads((scratch / "model/results.json").read_bytes())
    kept = {key: results[key] for key in ("macro_f1", "calibration_error", "baselines")}
    return {"accuracy": results["average"], "seconds": round(seconds, 2)} | kept


def table_of(runs: Sequence[Record], name: str) -> list[list[str]]:
    """Every method on one table."""
    lines = [["method", "accuracy", "macro-F1", "training, s", "rows a second", "MB", "chosen"]]
    found = {run["method"]: run for run in runs if run["table"] == name}
    for run in (found[method] for method in competitors.METHODS if method in found):
        scores = f"{run['accuracy']:.2f}", f"{run['macro_f1']:.2f}", f"{run['seconds']:.1f}"
        costs = f"{run['rows_a_second']:,}", f"{run['megabytes']:.1f}"
        lines.append([run["method"], *scores, *costs, run["chosen"]])
    return lines


def summary(runs: Sequence[Record]) -> list[list[str]]:
    """mdat against the best of the four pipelines for each score."""
    lines = [["accuracy / macro-F1", "mdat", "best scikit-learn pipeline", "lead"]]
    for ours in (run for run in runs if run["method"] == "mdat"):
        lines.append([ours["table"], *_lead(ours, _pipelines(runs, ours["table"]))])
    return lines


def grid(runs: Sequence[Record]) -> list[list[str]]:
    """Every method on every table, with its costs on the one table that all of them run on."""
    found = {(run["method"], run["table"]): run for run in runs}

    def cell(method: str, name: str, form: str) -> str:
        return form.format(**found[method, name]) if (method, name) in found else "-"

    lines = [["", *READERS, "s / rows a second / MB"]]
    for method in competitors.METHODS:
        scores = (cell(method, name, "{accuracy:.2f} / {macro_f1:.2f}") for name in READERS)
        costs = cell(method, "uci", "{seconds:.1f} / {rows_a_second:,} / {megabytes:.0f}")
        lines.append([method, *scores, costs])
    errors = (cell("command", name, "{calibration_error:.1f}") for name in READERS)
    return [*lines, ["`train.py`'s calibration error", *errors, ""]]


def _pipelines(runs: Sequence[Record], name: str) -> list[Record]:
    return [run for run in runs if run["table"] == name and run["method"] in competitors.PIPELINES]


def _lead(ours: Record, peers: Sequence[Record]) -> list[str]:
    a, b = (np.max([[r["accuracy"], r["macro_f1"]] for r in rs], 0) for rs in ([ours], peers))
    return [*("{:.2f} / {:.2f}".format(*x) for x in (a, b)), "{:+.2f} / {:+.2f}".format(*(a - b))]


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = public_tables.TablesParser(__doc__, [*READERS])
    parser.add_argument("--methods", nargs="+", metavar="NAME", help=f"of: {' '.join(METHODS)}")
    args = parser.parse(argv)
    names, methods = args.tables, choose("--methods", args.methods, METHODS)
    study = TableStudy(args)

    def run(table: Table, seed: int, method: str) -> Record:
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
            if method == "command":
                return command(table, Path(scratch))
            return measure(method, table, Path(scratch))

    pairs = [(name, m) for m in methods for name in names if name in ONLY.get(m, names)]
    cases = {f"{name}-{method}": {"table": name, "method": method} for name, method in pairs}
    runs = study.run({"experiment": "peers", **asdict(DEFAULT), "sample": args.sample}, cases, run)
    for name in names:
        print("The generated sample" if args.sample else name)
        print(align(table_of(runs, name)))


if __name__ == "__main__":
    main()
