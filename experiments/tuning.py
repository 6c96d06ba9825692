"""Pretrained encoders under the default model: frozen or tuned, and then saved and exported.

python -m experiments.tuning --data DIR --tables uci stance --methods frozen tuned --out runs/tuning

Times are CPU seconds. They leave out the first encoding of the training rows, which is cached.
"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.runner import Lines, Study, committed
from mdat.align import align
from mdat.cli.export import exported
from mdat.encoder.auto import ENGLISH, MULTILINGUAL
from mdat.encoder.encode import training_encoder
from mdat.encoder.tuned_fit import TunedLearner
from mdat.errors import one_line_errors, show
from mdat.linear.expectation import NEVER_SEEN
from mdat.model.learner import Context
from mdat.model.model import Model
from mdat.paper.folder import Record
from mdat.report.scores import averages, calibration_error, paired_lead
from mdat.saved_model import load_model
from mdat.table.table import Table

ENCODERS = ENGLISH, MULTILINGUAL, "intfloat/e5-small-v2"


def measure(
    table: Table, encoder: str, method: str, seed: int, sizes: list[int], export: bool
) -> Record:
    """`sizes` are the most training rows and test rows, which are drawn at random."""
    parts, draw = (table.own_rows, table.splits.test), np.random.RandomState(seed).permutation
    rows, test = (np.sort(draw(part)[:size]) for part, size in zip(parts, sizes, strict=True))
    loaded, learner = training_encoder(encoder, "cpu"), TunedLearner()
    loaded.encode_cached(table.inputs(rows))
    started = time.process_time()
    model = (learner if method == "tuned" else learner.linear).fit(
        table, rows, Context(seed, loaded)
    )
    record: Record = {"seconds": round(time.process_time() - started, 1), "rows": len(rows)}
    found, truth, domains = model.answer(table, test), table.label_of[test], table.domain_of[test]
    guesses, expected = model.decision.decide(found), model.new_domains.get(NEVER_SEEN)
    right = (guesses == truth).astype(int)
    record |= averages(truth, guesses, domains) | {
        "worst_domain": round(100 * min(right[domains == d].mean() for d in {*domains}), 2),
        "calibration_error": calibration_error(truth, found),
        "new_domain": expected and expected.expected_accuracy,
        "tuning": model.training.record.get("tuning"),
        "right": ["".join(map(str, right[domains == d])) for d in np.unique(domains)],
    }
    if export:
        forms = {"torch": model, "ONNX": exported(model), "int8": exported(model, True)}
        record["forms"] = {name: served(form, table, test, guesses) for name, form in forms.items()}
    return record


def served(model: Model, table: Table, rows: np.ndarray, guesses: np.ndarray) -> Record:
    """How the model answers once it is saved and opened again."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
        model, started = load_model(folder), time.process_time()
        found = model.predict(table.inputs(rows), table.domain_names(rows))[1]
        rate = len(rows) / max(time.process_time() - started, 1e-3)
    same = 100 * np.mean(model.decision.decide(found) == guesses)
    return {"same": round(same, 1), "rows_a_second": round(rate), "megabytes": round(size / 1e6)}


def frozen_table(runs: Sequence[Record]) -> Lines:
    """Accuracy, and the worst domain's."""
    cells = {
        (run["table"], run["encoder"]): f"{run['accuracy']:.1f} ({run['worst_domain']:.1f})"
        for run in runs
        if run["method"] == "frozen"
    }
    tables, encoders = ([*dict.fromkeys(key[place] for key in cells)] for place in (0, 1))
    lines = [[name, *(cells.get((table, name), "-") for table in tables)] for name in encoders]
    return [["encoder", *tables], *lines]


def tuned_table(runs: Sequence[Record]) -> Lines:
    """Each cell of two figures has the frozen encoder's first. The lead is paired by test row."""
    heads = "accuracy", "worst domain", "calibration error", "seconds"
    lines = [["table", "held rows", "kept", *heads, "lead, 95% interval"]]
    known: dict = {(run["table"], run["encoder"], run["seed"], run["method"]): run for run in runs}
    for (*case, method), run in known.items():
        if method == "tuned" and (frozen := known.get((*case, "frozen"))):
            ours, theirs = (np.array([*"".join(r["right"])], int) for r in (run, frozen))
            domains = np.arange(len(run["right"])).repeat([*map(len, run["right"])])
            lead = paired_lead(np.ones_like(ours), ours, theirs, domains)["accuracy"]
            keys, own = [head.replace(" ", "_") for head in heads], run["tuning"]
            pairs = [f"{frozen[key]:.1f}, {run[key]:.1f}" for key in keys]
            held = f"{own.get('frozen', '-')}, {own.get('tuned', '-')}"
            interval = "{:+.1f} [{:+.1f}, {:+.1f}]".format(*lead)
            lines.append([run["table"], held, own["kept"], *pairs, interval])
    return lines


def served_table(runs: Sequence[Record]) -> Lines:
    """Each cell has the figures of torch, ONNX and int8."""
    lines = [["encoder", "kept", "accuracy", "same answers, %", "rows a second", "MB"]]
    for run in (run for run in runs if "forms" in run):
        columns = zip(*(form.values() for form in run["forms"].values()), strict=True)
        cells = [", ".join(map(str, column)) for column in columns]
        kept = run["tuning"]["kept"] if run["tuning"] else "frozen"
        lines.append([run["encoder"], kept, f"{run['accuracy']:.1f}", *cells])
    return lines


TABLES = {
    "tuning": lambda: tuned_table(committed("tuning")["runs"]),
    "exporting": lambda: served_table(committed("exporting")["runs"]),
}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    tables = "uci", "stance", "banking77", "xsid"
    study = Study(__doc__, tables=tables, methods=("frozen", "tuned"))
    add = study.add_argument
    add("--encoders", nargs="+", default=ENCODERS, metavar="NAME", help="by hub name or folder")
    add("--rows", nargs=2, type=int, default=[3000, 1500], help="the most to train on, and to test")
    add("--export", action="store_true", help="also try each model saved, and as ONNX graphs")
    args = study.parse(argv).args
    names = {Path(name).name: name for name in args.encoders}
    every = [(t, e, m) for t in args.tables for e in names for m in args.methods]
    cases = {f"{t}-{e}-{m}": dict(table=t, encoder=e, method=m) for t, e, m in every}

    def run(table: str, encoder: str, method: str, seed: int) -> Record:
        return measure(study.table(table), names[encoder], method, seed, args.rows, args.export)

    runs = study.run({"experiment": "tuning", "rows": args.rows, "export": args.export}, cases, run)
    show("\n\n".join(align(lines(runs)) for lines in (frozen_table, tuned_table, served_table)))


if __name__ == "__main__":
    main()
