"""The time and memory of the whole `train.py` command, on one thread."""

import csv
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from experiments.public_tables import Row
from mdat.errors import UserError
from mdat.paper.folder import Record

ROOT = Path(__file__).parents[2]
WORDS, VOCABULARY = 12, 50_000
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def generate(rows: int, classes: int, domain_count: int) -> Iterable[Row]:
    """Words follow Zipf's law. One in six hints at the class; half of those only in a domain."""
    random = np.random.RandomState(0)
    letters = np.array([*"etaoinshrdlcumwfgypbvk"])
    vocabulary = np.array(
        ["".join(random.choice(letters, random.randint(2, 10))) for _ in range(VOCABULARY)], object
    )
    labels, domains = (random.permutation(rows) % n for n in (classes, domain_count))
    words = (VOCABULARY ** random.rand(rows, WORDS)).astype(int)
    own = np.where(random.rand(rows, WORDS) < 0.5, domains[:, None] + 1, 0)
    hints = (labels[:, None] * 7919 + own * 104_729 + words % 20 * 31) % VOCABULARY
    words = np.where(random.rand(rows, WORDS) < 1 / 6, hints, words)
    for text, label, domain in zip(vocabulary[words], labels, domains, strict=True):
        yield " ".join(text), f"class {label}", f"domain {domain}", False


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *rows])


def command(rows: Sequence[Row], scratch: Path, *flags: str) -> Record:
    """Trains on these rows, with any test rows as `--test`. Returns results.json, and the time."""
    write_csv(scratch / "table.csv", (row[:3] for row in rows if not row[3]))
    if tested := [row[:3] for row in rows if row[3]]:
        write_csv(scratch / "test.csv", tested)
        flags += "--test", "test.csv"
    words = [sys.executable, str(ROOT / "train.py"), "table.csv", "--out", "model", *flags]
    started = time.perf_counter()
    # Through a shell, as a process's peak memory starts from its parent's.
    shell = ["sh", "-c", '"$@"; exit $?', "sh", *words]
    done = subprocess.run(shell, cwd=scratch, env=os.environ | ONE_THREAD, capture_output=True)
    if done.returncode:
        raise UserError(done.stderr.decode().splitlines()[-1])
    seconds = round(time.perf_counter() - started, 2)
    return json.loads((scratch / "model/results.json").read_bytes()) | {"seconds": seconds}
