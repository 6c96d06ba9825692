"""`train.py --fine-tune` beside the frozen encoder, plain fine-tuning and SetFit.

python -m experiments.tuning --data DIR --tables uci stance --out runs/tuning

Times are CPU seconds. `frozen` reads the cache of features, so give it an empty MDAT_CACHE.
`setfit` runs only if --methods names it, and needs experiments/requirements.txt.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch

from experiments.competitors import ENCODER, setfit
from experiments.public_tables import TablesParser, TableStudy
from mdat.align import align
from mdat.cli.flags import add_gpu_flag, add_trial_flags, choose
from mdat.encoder.encode import training_encoder
from mdat.encoder.network import quick_precision
from mdat.encoder.tuned_fit import TunedLearner
from mdat.errors import one_line_errors
from mdat.linear.fit import LinearLearner
from mdat.model.learner import Context
from mdat.paper.results import Record
from mdat.report.scores import averages, calibration_error, paired_lead
from mdat.table.table import Table

TABLES = "uci", "stance", "clinc"
METHODS = "tuned", "frozen", "plain", "setfit"
# The defaults of transformers' `TrainingArguments`, with the batch of its classification guide.
PLAIN = {"epochs": 3, "rate": 5e-5, "batch_size": 16, "gradient_norm": 1.0}
Answer = Callable[[np.ndarray], np.ndarray]  # from the table's rows to their probabilities


def plain(table: Table, name: str, device: torch.device) -> Answer:
    """The domains pooled, under `AutoModelForSequenceClassification`, by `Trainer`'s algorithm."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    load = transformers.AutoModelForSequenceClassification.from_pretrained
    model = load(name, num_labels=len(table.labels)).to(device).train()
    rows, size = table.own_rows, int(PLAIN["batch_size"])
    batches = [
        rows[places.numpy()]
        for _ in range(int(PLAIN["epochs"]))
        for places in torch.randperm(len(rows)).split(size)
    ]
    optimizer = torch.optim.AdamW(model.parameters(), PLAIN["rate"], weight_decay=0, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 0, len(batches))
    longest = min(tokenizer.model_max_length, model.config.max_position_embeddings)

    def logits(part: np.ndarray) -> Any:
        cut = {"padding": True, "truncation": True, "max_length": longest}
        tokens = tokenizer(table.inputs(part), **cut, return_tensors="pt").to(device)
        with quick_precision(device, model.training):  # as ours has, so that the times compare
            return model(**tokens).logits.float()

    for batch in batches:
        labels = torch.from_numpy(table.label_of[batch]).to(device)
        torch.nn.functional.cross_entropy(logits(batch), labels).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), PLAIN["gradient_norm"])
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval()

    @torch.no_grad()
    def answer(rows: np.ndarray) -> np.ndarray:
        parts = (rows[start : start + size] for start in range(0, len(rows), size))
        return torch.cat([*map(logits, parts)]).softmax(1).cpu().numpy()

    return answer


def setfit_labels(table: Table) -> Answer:
    """As `experiments.peers` runs it, which gives labels and no confidence."""
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        peer = setfit(table, Path(scratch))
    return lambda rows: np.eye(len(table.labels))[peer.predict(rows)]


def measure(method: str, table: Table, context: Context, name: str, kept: Path | None) -> Record:
    started, record = time.process_time(), Record()
    if method == "plain":
        answer = plain(table, name, torch.device(context.device))
    elif method == "setfit":
        answer = setfit_labels(table)
    else:
        learner = TunedLearner() if method == "tuned" else LinearLearner()
        model = learner.fit(table, table.own_rows, context)
        found = model.training.record
        record = {key: found[key] for key in ("held_accuracy", "weights") if key in found}
        record["settings"] = learner.settings

        def answer(rows: np.ndarray) -> np.ndarray:
            return model.predict(table.inputs(rows), table.domain_names(rows))[1]

    seconds, test = time.process_time() - started, table.splits.test
    if kept and method in ("tuned", "frozen"):
        model.save(kept)
    probabilities, truth = answer(test), table.label_of[test]
    guess = probabilities.argmax(1)
    record |= averages(truth, guess, table.domain_of[test]) | {"seconds": round(seconds, 1)}
    if method != "setfit":
        record["calibration_error"] = calibration_error(truth, probabilities)
    marks, domains = np.where(guess == truth, "1", "0"), np.array(table.domain_names(test))
    return record | {"right": {name: "".join(marks[domains == name]) for name in table.domains}}


def table_of(runs: Sequence[Record]) -> list[list[str]]:
    """A line for each run, with the lead of `tuned` over it, paired over the test rows."""
    heads = "accuracy", "macro-F1", "calibration error", "training, s", "lead of `tuned`"
    lines = [["table", "method", "seed", *heads]]
    tuned = {(run["table"], run["seed"]): run for run in runs if run["method"] == "tuned"}
    for run in sorted(runs, key=lambda r: (TABLES.index(r["table"]), METHODS.index(r["method"]))):
        scores = f"{run['accuracy']:.2f}", f"{run['macro_f1']:.2f}"
        error = f"{run['calibration_error']:.1f}" if "calibration_error" in run else "-"
        costs = error, f"{run['seconds']:.0f}"
        ours = tuned.get((run["table"], run["seed"]), run)
        lead = "-" if ours is run else _lead(ours["right"], run["right"])
        lines.append([run["table"], run["method"], str(run["seed"]), *scores, *costs, lead])
    return lines


def _lead(ours: dict[str, str], theirs: dict[str, str]) -> str:
    first, second = (np.array([*"".join(own.values())], int) for own in (ours, theirs))
    domains = np.arange(len(ours)).repeat([*map(len, ours.values())])
    lead = paired_lead(np.ones_like(first), first, second, domains)["accuracy"]
    return "{:+.2f} [{:+.2f}, {:+.2f}]".format(*lead)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = TablesParser(__doc__, TABLES)
    add = parser.add_argument
    add("--methods", nargs="+", metavar="NAME", help=f"of: {' '.join(METHODS)}")
    add("--encoder", default=ENCODER, metavar="NAME", help=f"default: {ENCODER}")
    add("--keep-models", type=Path, metavar="DIR", help="save mdat's models here")
    add_trial_flags(parser)
    add_gpu_flag(parser)
    args = parser.parse(argv)
    methods = choose("--methods", args.methods or METHODS[:-1], METHODS)
    if "setfit" in methods and args.encoder != ENCODER:
        parser.error(f"setfit runs only with {ENCODER}")
    study = TableStudy(args)
    device = study.plan.device

    def run(table: Table, seed: int, method: str) -> Record:
        context = Context(seed, training_encoder(args.encoder, device), device=device)
        (name,) = (name for name in args.tables if study.table(name) is table)
        kept = args.keep_models and args.keep_models / f"{name}-{method}-seed-{seed}"
        return measure(method, table, context, args.encoder, kept)

    pairs = [(name, method) for name in args.tables for method in methods]
    cases = {f"{t}-{m}": {"table": t, "method": m} for t, m in pairs}
    settings = {"experiment": "tuning", "encoder": Path(args.encoder).name, "sample": args.sample}
    runs = study.run(settings | {"plain": PLAIN}, cases, run)
    print(f"Test scores in percent{study.source}; [95% interval]\n{align(table_of(runs))}")


if __name__ == "__main__":
    main()
