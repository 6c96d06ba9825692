"""What it costs to serve a model, beside a pickled scikit-learn pipeline and fastText. For Linux.

pip install fasttext-wheel    # or fastText is left out
python -m experiments.serving --data DIR --out runs/serving

Each is one model for all the domains. No test label is read.
"""

import csv
import io
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import mdat
import predict
from experiments import public_tables
from experiments.competitors import FastText
from experiments.public_tables import READERS, TableStudy, texts_of
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.paper.results import Record
from mdat.table.columns import Layout
from mdat.table.labelling import Request, label_file
from mdat.table.table import Table

REPEATS, ROWS = 3, 5000
ANSWER = "import pickle, sys\nmodel = {}\nfor line in sys.stdin: print(model.predict([line])[0])"
TITLES = {
    "load": "`mdat.load`",
    "command": "`predict.py`",
    "pipeline": "scikit-learn",
    "fasttext": "fastText, words",
    "fasttext-characters": "fastText, with characters",
}


def first_answer(command: Sequence[object], lines: int = 1) -> tuple[float, float]:
    """The CPU seconds from starting Python to its answer, and its peak memory by then, in MB."""
    words, pipe = [sys.executable, "-u", *map(str, command)], subprocess.PIPE
    with subprocess.Popen(words, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
        assert server.stdin and server.stdout
        server.stdin.write(b"how do i pay\n")
        if not all(server.stdout.readline() for _ in range(lines)):
            raise RuntimeError(f"{words} gave no answer")
        stat, status = (Path(f"/proc/{server.pid}/{n}").read_text() for n in ("stat", "status"))
    ticks = sum(map(int, stat.rpartition(")")[2].split()[11:13]))
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    return ticks / os.sysconf("SC_CLK_TCK"), peak * 1024 / 1e6


def measure(table: Table, scratch: Path, rows: int) -> Record:
    known = table.own_rows
    texts, labels = texts_of(table, known), table.label_of[known]
    mdat.Classifier().fit(texts, labels, domains=table.domain_of[known]).save(scratch / "model")
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    # The loose tolerance saves training time, and changes nothing that is timed.
    pipeline = make_pipeline(make_union(words, characters), LinearSVC(C=0.5, tol=0.5))
    (scratch / "pipeline").write_bytes(pickle.dumps(pipeline.fit(texts, labels)))

    chosen = np.resize(table.splits.test, rows)
    new, domains = table.inputs(chosen), [str(d) for d in table.domain_of[chosen]]
    with (scratch / "new.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "domain"), *zip(new, domains, strict=True)])
    model, request = mdat.load(scratch / "model"), Request(scratch / "new.csv", scratch / "out.csv")
    batches: dict[str, Callable[[], object]] = {
        "load": partial(model.predict, new, domains),
        "command": partial(label_file, model.model_, request, Layout()),
        "pipeline": partial(pipeline.predict, new),
    }
    for name, longest in (("fasttext", 0), ("fasttext-characters", 5)):
        if find_spec("fasttext"):
            batches[name] = partial(
                FastText(scratch, longest).fit(texts, labels).model.predict, new
            )
    unpickle = ANSWER.format("pickle.load(open(sys.argv[1], 'rb'))")
    load = ANSWER.format("__import__('mdat').load(sys.argv[1])")
    starts = {
        "load": partial(first_answer, ["-c", load, scratch / "model"]),
        "command": partial(first_answer, [predict.__file__, scratch / "model"], 2),
        "pipeline": partial(first_answer, ["-c", unpickle, scratch / "pipeline"]),
    }

    def once(name: str) -> Record:
        started = time.process_time()
        with redirect_stderr(io.StringIO()):
            batches[name]()
        found = {"rows_a_second": rows / max(time.process_time() - started, 1e-3)}
        return found | dict(zip(("seconds", "megabytes"), starts.get(name, tuple)(), strict=False))

    turns = [{name: once(name) for name in batches} for _ in range(REPEATS)]
    return {
        name: {key: round(median(turn[name][key] for turn in turns), 3) for key in first}
        for name, first in turns[0].items()
    }


def table_of(runs: Sequence[Record]) -> list[list[str]]:
    measures = {
        "seconds": ("first answer, s", "{:.2f}"),
        "megabytes": ("memory, MB", "{:.0f}"),
        "rows_a_second": ("rows a second", "{:,.0f}"),
    }
    lines = [["", "", *(run["table"] for run in runs)]]
    for key, (title, form) in measures.items():
        for n, name in enumerate(name for name in TITLES if key in runs[0].get(name, ())):
            cells = (form.format(run[name][key]) for run in runs)
            lines.append(["" if n else title, TITLES[name], *cells])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = public_tables.TablesParser(__doc__, [*READERS]).parse(argv)
    settings = {"experiment": "serving", "repeats": REPEATS, "rows": ROWS, "sample": args.sample}

    def run(table: Table, seed: int) -> Record:
        with tempfile.TemporaryDirectory() as scratch:
            return measure(table, Path(scratch), ROWS)

    cases = {name: {"table": name} for name in args.tables}
    print(align(table_of(TableStudy(args).run(settings, cases, run))))


if __name__ == "__main__":
    main()
