"""Measures train.py and predict.py as a user runs them: accuracy, time and memory.

python -m experiments.your_data accuracy --data DIR --out runs/uci [--encoder NAME]
python -m experiments.your_data speed --out runs/table-speed

`accuracy` reads the three files of the UCI sentences (Kotzias et al. 2015) in
DIR/uci-sentences/. `speed` cuts its texts from FDU-MTL.
"""

import csv
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import chain, cycle, islice
from pathlib import Path
from statistics import fmean, stdev

import torch

import predict
import train
from mdat import data, machine, ranks
from mdat.cli.flags import Parser, add_data_flags, number, path
from mdat.errors import UserError, one_line_errors
from mdat.paper import generated
from mdat.paper.download import locate
from mdat.paper.formats import read_labelled_text
from mdat.paper.results import Record, prepare_out, write
from mdat.paper.trials import Plan

SHORT = 20  # tokens in a short text


def accuracy(plan: Plan, encoder: str | None, scratch: Path) -> Record:
    """Test scores over seeds, each with its own split."""
    flags = ["--sample"]
    if not plan.sample:
        files = sorted(plan.data.glob("uci-sentences/*.txt")) if plan.data else []
        if not files:
            raise UserError("give --data a folder with the UCI sentences in uci-sentences/")
        flags = [*map(str, files), "--no-header", "--text", "1", "--label", "2"]
    flags += ["--encoder", encoder] if encoder else []
    runs = []
    for seed in ranks.share(plan.seeds):
        with ranks.alone(), redirect_stdout(io.StringIO()):
            train.main([*flags, "--seed", str(seed), "--out", str(scratch / str(seed))])
        runs.append(json.loads((scratch / str(seed) / "results.json").read_text()))
    runs = sorted(chain(*ranks.gather(runs)), key=lambda run: run["settings"]["seed"])
    summary: Record = {}
    for score in ("average", "macro_f1", "baseline"):
        values = [run[score] for run in runs]
        summary[score] = round(fmean(values), 2)
        summary[f"{score}_spread"] = round(stdev(values), 2) if len(values) > 1 else None
    return summary | {"runs": runs}


def speed(plan: Plan, size: int, scratch: Path) -> Record:
    """Training on `size` short texts and on ten times as many; then labelling whole reviews."""
    if plan.sample:
        files = {domain: generated.reviews(domain, "train") for domain in generated.DOMAINS}
    else:
        folder = locate("fdu-mtl", [f"{d}.task.train" for d in data.FDU_DOMAINS], plan.data)
        files = {d: read_labelled_text(folder / f"{d}.task.train") for d in data.FDU_DOMAINS}
    reviews = [(t, label, d) for d in files for t, label in zip(*files[d], strict=True)]
    pieces = [
        (" ".join(words[start : start + SHORT]), label, domain)
        for text, label, domain in reviews
        for words in [text.split()]
        for start in range(0, len(words), SHORT)
    ]
    pieces = [pieces[i] for i in torch.randperm(len(pieces), generator=torch.manual_seed(0))]

    def table(name: str, rows: Sequence[tuple], count: int) -> str:
        with (scratch / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label", "domain"), *islice(cycle(rows), count)])
        return str(scratch / name)

    def timed(script: str | None, *flags: str) -> float:
        started = sum(os.times()[2:4])  # CPU seconds of child processes
        done = subprocess.run([sys.executable, str(script), *flags], capture_output=True, text=True)
        if done.returncode:
            raise UserError(re.sub(r"(?s).*error: ", "", done.stderr).strip())
        return round(sum(os.times()[2:4]) - started, 1)

    training = []
    for rows in (size, 10 * size):
        model = scratch / f"model-{rows}"
        seconds = timed(train.__file__, table("short.csv", pieces, rows), "--out", str(model))
        run = json.loads((model / "results.json").read_text())["runs"][0]
        training.append({"rows": rows, "seconds": seconds, "peak_memory_mb": run["peak_memory_mb"]})
    count, out = 5 * size, str(scratch / "out.csv")
    seconds = timed(predict.__file__, str(model), table("long.csv", reviews, count), "--out", out)
    prediction = {"rows": count, "seconds": seconds, "rows_a_second": round(count / seconds)}
    return {"training": training, "prediction": prediction}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    parser.add_argument("what", choices=["accuracy", "speed"])
    add_data_flags(parser)
    parser.add_argument("--encoder", metavar="NAME", help="for accuracy: passed to train.py")
    parser.add_argument("--trials", type=number(int, 1), default=5, help="for accuracy (5)")
    parser.add_argument("--rows", type=number(int, 100), default=15_000, help="for speed (15000)")
    parser.add_argument("--out", type=path, metavar="DIR", help="write results.json here")
    args = parser.parse_args(argv)
    if ranks.count() > 1 and args.what == "speed":
        parser.error("timings need the machine to themselves: run this without torchrun")
    if args.out:
        prepare_out(args.out, "average_spread" if args.what == "accuracy" else "prediction")
    plan = Plan(range(args.trials), data=args.data, sample=args.sample)
    measure, option = (accuracy, args.encoder) if args.what == "accuracy" else (speed, args.rows)
    with tempfile.TemporaryDirectory() as scratch:
        results = measure(plan, option, Path(scratch))
    if args.sample:
        print("On generated sample data:")
    print(json.dumps({key: value for key, value in results.items() if key != "runs"}, indent=1))
    if args.out and not ranks.rank():
        settings = {"experiment": f"tables {args.what}", "sample": args.sample}
        settings["encoder"] = args.encoder
        write(args.out / "results.json", settings, results | machine.provenance())


if __name__ == "__main__":
    main()
