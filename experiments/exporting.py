"""A model with an encoder, under torch and as ONNX graphs: its answers, its rate and its size.

python -m experiments.tuning --data DIR --tables uci --keep-models runs/models
python -m experiments.exporting runs/models/uci-tuned-seed-0 --data DIR --tables uci

Rates are rows a CPU second, on the test rows, with the forms taking turns.
"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.public_tables import TablesParser, TableStudy
from experiments.tuning import TABLES
from mdat.align import align
from mdat.cli.export import exported
from mdat.cli.flags import path
from mdat.errors import one_line_errors
from mdat.paper.results import Record
from mdat.report.scores import averages
from mdat.saved_model import load_model
from mdat.table.table import Table

TURN = 300  # rows that each form answers before the next has them


def measure(folder: Path, table: Table) -> Record:
    model, test = load_model(folder), table.splits.test
    forms = {"torch": model, "ONNX": exported(model), "ONNX, `--int8`": exported(model, True)}
    seconds = dict.fromkeys(forms, 0.0)
    guesses: dict[str, list[int]] = {name: [] for name in forms}
    for start in range(0, len(test), TURN):
        rows = test[start : start + TURN]
        for name, form in forms.items():
            started = time.process_time()
            found = form.predict(table.inputs(rows), table.domain_names(rows))[1]
            seconds[name] += time.process_time() - started
            guesses[name] += found.argmax(1).tolist()
    records = {}
    for name, form in forms.items():
        with tempfile.TemporaryDirectory() as scratch:
            form.save(scratch)
            size = sum(file.stat().st_size for file in Path(scratch).rglob("*") if file.is_file())
        guess = np.array(guesses[name])
        records[name] = averages(table.label_of[test], guess, table.domain_of[test]) | {
            "agreement": round(100 * float(np.mean(guess == guesses["torch"])), 2),
            "rows_a_second": round(len(test) / max(seconds[name], 1e-3), 1),
            "megabytes": round(size / 1e6, 1),
        }
    return {"rows": len(test), "forms": records}


def table_of(runs: Sequence[Record]) -> list[list[str]]:
    lines = [["model", "form", "accuracy", "same answers, %", "rows a second", "times torch", "MB"]]
    for run in runs:
        for name, own in run["forms"].items():
            rate, usual = own["rows_a_second"], run["forms"]["torch"]["rows_a_second"]
            scores = f"{own['accuracy']:.2f}", f"{own['agreement']:.2f}"
            costs = f"{rate:.0f}", f"{rate / usual:.2f}", f"{own['megabytes']:.0f}"
            lines.append([run["model"], name, *scores, *costs])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = TablesParser(__doc__, TABLES)
    parser.add_argument("model", type=path, help="from experiments.tuning --keep-models")
    args = parser.parse(argv)
    if len(args.tables) > 1:
        parser.error("give --tables the one that the model was trained on")
    name = args.model.resolve().name
    runs = TableStudy(args).run(
        {"experiment": "exporting", "sample": args.sample},
        {name: {"table": args.tables[0], "model": name}},
        lambda table, **_: measure(args.model, table),
    )
    print(align(table_of(runs)))


if __name__ == "__main__":
    main()
