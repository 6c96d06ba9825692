"""Every timing in the manual. Run it on a quiet Linux machine.

python -m experiments.speed --data DIR --out runs/speed

`fdu`, `amazon` and `first-run` time the scripts; `train-` cases all of train.py, `predict-` cases
prediction and `encode-` cases MiniLM. But for CLINC150, train.py is timed on generated texts.
"""

import tempfile
import time
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from threadpoolctl import threadpool_limits

from experiments.competitors import ENCODER, PIPELINES
from experiments.public_tables import rows_of
from experiments.runner import Lines, Study, committed
from experiments.timing import serving, steps, training
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.paper.folder import Record

BARE = "--no-baselines", "--no-report"
# A title; the rows, classes and domains to generate; and further flags.
GENERATED = {
    "train-small": ("5,000 rows, 2 classes, 4 domains", (5000, 2, 4), ()),
    "train-classes": ("1,000 classes", (5000, 1000, 4), ()),
    "train-domains": ("1,000 domains", (5000, 2, 1000), ()),
    "train-large": ("100,000 rows", (100_000, 2, 4), ()),
    "train-million": ("1,000,000 rows, with `--jobs 2`", (1_000_000, 2, 4), ("--jobs", "2")),
}
SERVED = "stance", "clinc", "xsid", "uci"
RATES = [f"{kind}-{table}" for kind in ("predict", "encode") for table in SERVED]
CASES = *steps.SCRIPTS, "first-run", *GENERATED, "train-clinc", *RATES


def measure(study: Study, scratch: Path, case: str) -> Record:
    """With `--sample`, a table has a fiftieth of its rows."""
    shrink = 1 if study.data else 50
    if case in steps.SCRIPTS:
        return {"steps": steps.compare(steps.Steps(case, study.data, not study.data))}
    if case == "first-run":
        return {"steps": {"FDU-MTL, a first run's start": steps.first_run(study.data, scratch)}}
    kind, _, name = case.partition("-")
    if kind == "predict":
        with threadpool_limits(1):
            return {"rates": serving.rates(study.table(name), scratch, 20_000 // shrink)}
    if kind == "encode":
        with threadpool_limits(1):
            return {"rates": serving.encoder_rates(study.table(name), ENCODER, 1000 // shrink)}
    if case in GENERATED:
        title, (rows, *others), flags = GENERATED[case]
        generated = [*training.generate(rows // shrink, *others)]
        found = training.command(generated, scratch, *BARE, *flags)
        return {"training": {title: [found["seconds"], None if flags else found["peak_memory_mb"]]}}
    found = training.command(rows_of("clinc", study.data), scratch)
    table, started = study.table("clinc"), time.perf_counter()
    with threadpool_limits(1):
        for pipeline in PIPELINES.values():
            pipeline(table, scratch)
    costs = {
        "CLINC150, with baselines and report": [found["seconds"], found["peak_memory_mb"]],
        "CLINC150, only fitting four scikit-learn pipelines": [time.perf_counter() - started, None],
    }
    return {"training": costs}


def steps_table(runs: Sequence[Record]) -> Lines:
    return steps.table({k: v for run in runs for k, v in run.get("steps", {}).items()})


def training_table(runs: Sequence[Record]) -> Lines:
    costs = (item for run in runs for item in run.get("training", {}).items())
    lines = ([name, f"{seconds:.1f}", f"{mb:,}" if mb else "-"] for name, (seconds, mb) in costs)
    return [["", "seconds", "peak memory, MB"], *lines]


def serving_table(runs: Sequence[Record]) -> Lines:
    found: dict[str, Record] = {}
    for run in (run for run in runs if "rates" in run):
        found.setdefault(run["case"].partition("-")[2], {}).update(run["rates"])
    methods = dict.fromkeys(chain(*found.values()))
    lines = ([m, *(f"{own[m]:,}" if m in own else "-" for own in found.values())] for m in methods)
    return [["rows a second", *found], *lines]


VIEWS = {"speed": steps_table, "scale": training_table, "serving": serving_table}
TABLES = {
    name: partial(lambda view: view(committed("speed")["runs"]), view)
    for name, view in VIEWS.items()
}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    study = Study(__doc__, cases=CASES).parse(argv)

    def run(case: str, seed: int) -> Record:
        with tempfile.TemporaryDirectory() as scratch:
            return measure(study, Path(scratch), case)

    runs = study.run({"experiment": "speed"}, {c: {"case": c} for c in study.args.cases}, run)
    tables = (view(runs) for view in VIEWS.values())
    print(*(align(lines) for lines in tables if len(lines) > 1), sep="\n\n")


if __name__ == "__main__":
    main()
