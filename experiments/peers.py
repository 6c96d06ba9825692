"""mdat beside what a practitioner would use instead, on public tables.

pip install -r experiments/requirements.txt
python -m experiments.peers --data DIR --out runs/peers

The method `command` is `train.py --test`, with no other flag.
"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.competitors import METHODS, PIPELINES, averages
from experiments.public_tables import READERS, rows_of
from experiments.runner import Lines, Study, committed
from experiments.timing.training import command
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.paper.folder import Record
from mdat.table.table import Table

ENGLISH = "stance", "clinc", "uci"  # the encoder knows no other language
ONLY = {"setfit": ("stance", "uci"), "minilm-regression": ENGLISH, "mdat-minilm": ENGLISH}


def measure(method: str, table: Table, scratch: Path) -> Record:
    test, started = table.splits.test, time.process_time()
    trained = METHODS[method](table, scratch)
    fitted = time.process_time()
    guess = trained.predict(test)
    return averages(table.label_of[test], guess, table.domain_of[test]) | {
        "seconds": round(fitted - started, 2),
        "rows_a_second": round(len(test) / max(time.process_time() - fitted, 1e-3)),
        "megabytes": round(trained.size / 1e6, 2),
        "chosen": trained.chosen,
    }


def summary(runs: Sequence[Record]) -> Lines:
    """mdat against the best of the four pipelines for each score."""

    def best(name: str, methods: Sequence[str]) -> np.ndarray:
        own = (run for run in runs if run["table"] == name and run["method"] in methods)
        return np.max([[run["accuracy"], run["macro_f1"]] for run in own], 0)

    lines = [["accuracy / macro-F1", "mdat", "best scikit-learn pipeline", "lead"]]
    for name in READERS:
        ours, theirs = best(name, ["mdat"]), best(name, [*PIPELINES])
        scores = ("{:.2f} / {:.2f}".format(*pair) for pair in (ours, theirs))
        lines.append([name, *scores, "{:+.2f} / {:+.2f}".format(*(ours - theirs))])
    return lines


def grid(runs: Sequence[Record]) -> Lines:
    """Every method on every table, with its costs on the one table that all of them run on."""
    found = {(run["method"], run["table"]): run for run in runs}

    def cell(method: str, name: str, form: str) -> str:
        return form.format(**found[method, name]) if (method, name) in found else "-"

    lines = [["", *READERS, "s / rows a second / MB"]]
    for method in METHODS:
        scores = (cell(method, name, "{accuracy:.2f} / {macro_f1:.2f}") for name in READERS)
        costs = cell(method, "uci", "{seconds:.1f} / {rows_a_second:,} / {megabytes:.0f}")
        lines.append([method, *scores, costs])
    errors = (cell("command", name, "{calibration_error:.1f}") for name in READERS)
    return [*lines, ["`train.py`'s calibration error", *errors, ""]]


TABLES = {
    "peers": lambda: summary(committed("peers")["runs"]),
    "peers-grid": lambda: grid(committed("peers")["runs"]),
}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    study = Study(__doc__, tables=[*READERS], methods=[*METHODS, "command"]).parse(argv)

    def run(table: str, method: str, seed: int) -> Record:
        with tempfile.TemporaryDirectory() as scratch:
            if method != "command":
                return measure(method, study.table(table), Path(scratch))
            found = command(rows_of(table, study.data), Path(scratch), "--no-baselines")
        return {key: found[key] for key in ("average", "macro_f1", "calibration_error")}

    cases = {
        f"{table}-{method}": {"table": table, "method": method}
        for method in study.args.methods
        for table in study.args.tables
        if table in ONLY.get(method, READERS)
    }
    print(align(grid(study.run({"experiment": "peers"}, cases, run))))


if __name__ == "__main__":
    main()
