"""The time and memory of the whole `train.py` command, as tables grow. For Linux.

python -m experiments.scale --data DIR --out runs/scale

Run it on a quiet machine. But for CLINC150, the tables are generated texts of twelve words.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import train
from experiments import competitors, public_tables
from mdat.align import align
from mdat.cli.flags import Parser, add_data_flags, choose, number, path
from mdat.cli.plan import start
from mdat.errors import UserError, notice, one_line_errors
from mdat.paper.folder import Folder
from mdat.paper.results import Record
from mdat.paper.trials import Experiment, run_trials

WORDS, VOCABULARY = 12, 50_000
BARE = "--no-baselines", "--no-report"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Case(NamedTuple):
    title: str
    rows: int = 0  # none stands for CLINC150
    classes: int = 2
    domains: int = 4
    flags: Sequence[str] = BARE


CASES = {
    "small": Case("5,000 rows, 2 classes, 4 domains", 5000),
    "hundreds": Case("100 classes, 100 domains", 5000, 100, 100),
    "classes": Case("1,000 classes, 4 domains", 5000, classes=1000),
    "domains": Case("2 classes, 1,000 domains", 5000, domains=1000),
    "mistake": Case("a wrong column name, until the error", 5000, flags=("--text", "none")),
    "large": Case("200,000 rows, 2 classes, 4 domains", 200_000),
    "jobs": Case("the same with `--jobs 2`", 200_000, flags=(*BARE, "--jobs", "2")),
    "million": Case("1,000,000 rows, 2 classes, 4 domains", 1_000_000),
    "million-jobs": Case("the same with `--jobs 2`", 1_000_000, flags=(*BARE, "--jobs", "2")),
    "clinc": Case("CLINC150"),
    "clinc-defaults": Case("the same with baselines and report", flags=()),
    "pipelines": Case("the same, only fitting four scikit-learn pipelines"),
}


def generate(case: Case, rows: int) -> Iterable[tuple[str, str, str]]:
    """Words follow Zipf's law. One in six hints at the class; half of those only in a domain."""
    random = np.random.RandomState(0)
    letters = np.array([*"etaoinshrdlcumwfgypbvk"])
    vocabulary = np.array(
        ["".join(random.choice(letters, random.randint(2, 10))) for _ in range(VOCABULARY)], object
    )
    labels, domains = (random.permutation(rows) % n for n in (case.classes, case.domains))
    words = (VOCABULARY ** random.rand(rows, WORDS)).astype(int)
    own = np.where(random.rand(rows, WORDS) < 0.5, domains[:, None] + 1, 0)
    hints = (labels[:, None] * 7919 + own * 104_729 + words % 20 * 31) % VOCABULARY
    words = np.where(random.rand(rows, WORDS) < 1 / 6, hints, words)
    for text, label, domain in zip(vocabulary[words], labels, domains, strict=True):
        yield " ".join(text), f"class {label}", f"domain {domain}"


def command(rows: Iterable[Sequence[str]], flags: Sequence[str], scratch: Path) -> Record:
    """Times `train.py` with these flags."""
    with (scratch / "table.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *rows])
    words = [sys.executable, train.__file__, "table.csv", "--out", "model", *flags]
    with (scratch / "log").open("w") as log:
        started = time.perf_counter()
        # Through a shell, as a process's peak memory starts from its parent's.
        child = subprocess.run(
            ["sh", "-c", '"$@"; exit $?', "sh", *words],
            cwd=scratch,
            env=os.environ | ONE_THREAD,
            stdout=log,
            stderr=log,
        )
    found: Record = {"seconds": round(time.perf_counter() - started, 2)}
    if child.returncode and "--text" not in words:
        raise UserError((scratch / "log").read_text().splitlines()[-1])
    if child.returncode:
        return found
    results = json.loads((scratch / "model/results.json").read_bytes())
    return found | {"accuracy": results["average"], "megabytes": results["peak_memory_mb"]}


def measure(name: str, data: Path | None) -> Record:
    """With no `data`, the sample stands for CLINC150 and the other tables are a fiftieth."""
    case = CASES[name]
    with tempfile.TemporaryDirectory() as scratch:
        if case.rows:
            rows = generate(case, case.rows if data else case.rows // 50)
            return command(rows, case.flags, Path(scratch))
        if name == "pipelines":
            table, started = public_tables.load("clinc", data), time.perf_counter()
            with threadpool_limits(1):
                for pipeline in competitors.PIPELINES.values():
                    pipeline(table, Path(scratch))
            return {"seconds": round(time.perf_counter() - started, 2)}
        published = public_tables.rows_of("clinc", data)
        with Path(scratch, "test.csv").open("w", encoding="utf-8", newline="") as file:
            tested = (row[:3] for row in published if row[3])
            csv.writer(file).writerows([("text", "label", "domain"), *tested])
        trained = (row[:3] for row in published if not row[3])
        return command(trained, [*case.flags, "--test", "test.csv"], Path(scratch))


def table_of(runs: Sequence[Record]) -> list[list[str]]:
    lines = [["", "seconds", "range", "runs", "peak memory, MB"]]
    for name, case in CASES.items():
        own = [run for run in runs if run["case"] == name]
        if not own:
            continue
        seconds = [run["seconds"] for run in own]
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}" if len(own) > 1 else "-"
        memory = "-"
        if "megabytes" in own[0] and "--jobs" not in case.flags:  # workers are not counted
            memory = f"{max(run['megabytes'] for run in own):,}"
        lines.append([case.title, f"{np.median(seconds):.1f}", spread, str(len(own)), memory])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add_data_flags(parser)
    parser.add_argument("--cases", nargs="+", metavar="NAME", help=f"of: {' '.join(CASES)}")
    parser.add_argument("--trials", type=number(int, 1), default=1, help="runs of each (1)")
    parser.add_argument("--out", type=path, metavar="DIR", help="keep results.json here")
    args = parser.parse_args(argv)
    if not (args.data or args.sample):
        parser.error("give --data the folder that docs/default-model.md describes")
    plan, names = start(args), choose("--cases", args.cases, [*CASES])

    def complete(case: str, name: str, seed: int) -> Record:
        notice(name)
        return {"case": case} | measure(case, None if plan.sample else plan.data)

    folder = Folder(plan.out, {"experiment": "scale", "sample": plan.sample})
    run_trials(plan, Experiment(folder, {name: name for name in names}, complete))
    print(align(table_of(folder.runs)))


if __name__ == "__main__":
    main()
