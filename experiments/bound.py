"""The terms of Theorem 4.4 of Wu (2024), by domain, for each model in a script's --out folder.

python -m experiments.bound runs/amazon

The extractors are held fixed, so the hypotheses are heads on their features.
"""

import hashlib
from collections.abc import Sequence
from itertools import cycle
from math import log, sqrt
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from experiments import margins
from experiments.margins import Sample, estimate_discrepancy, estimate_rademacher, margin_error
from mdat import data, flags
from mdat.align import align
from mdat.checkpoints import load_weights
from mdat.errors import UserError, one_line_errors, show
from mdat.models import PREDICT_ROWS, SharedPrivate
from mdat.paper.folder import Folder, Record, Trial, read, unfinished
from mdat.rows import Rows

DELTA = 0.05 / 3  # the theorem holds with probability 1 - 3 delta
FITTED_ROWS = 2000  # of each domain's unlabelled rows, for the discrepancy's head
NOTES = """\
* Only an estimate, and likely a low one: the supremum is sought by gradient ascent.
Lambda is unknown, and only adds to the sum. The last two columns are no part of it; "shared only"
is the discrepancy without the private features. An unlabelled target is in no term."""
TERMS = {
    "margin_error": "margin error",
    "discrepancy": "discrepancy*",
    "rademacher": "Rademacher*",
    "confidence": "confidence",
}


@torch.no_grad()
def sample(model: SharedPrivate, rows: Rows, domain: str) -> Sample:
    parts = (rows.span(at, at + PREDICT_ROWS) for at in range(0, len(rows), PREDICT_ROWS))
    features = torch.cat([model.features(p.to(model.device), {domain: len(p)}) for p in parts])
    return features, model.classifier(features)


def centroid(samples: Sequence[Sample]) -> Sample:
    """As many rows from each domain."""
    rows = min(len(features) for features, _ in samples)
    return torch.cat([x[:rows] for x, _ in samples]), torch.cat([s[:rows] for _, s in samples])


def complexities(model: SharedPrivate, rows: Sample) -> tuple[float, float]:
    """The Rademacher complexities of Pi_1 F, a fixed class's score, and of Pi_H F.

    For Pi_H F, h is the trained classifier or a constant, whichever gives more.
    """
    features, predicted = rows[0], rows[1].argmax(1, keepdim=True)

    def own(scores: Tensor) -> Tensor:
        return scores.gather(1, predicted)[:, 0]

    fixed = estimate_rademacher(model.classifier, features, lambda scores: scores[:, 0])
    return fixed, max(fixed, estimate_rademacher(model.classifier, features, own))


def terms(model: SharedPrivate, dataset: data.Dataset, rho: float) -> Record:
    """Eq. 19's terms for each labelled domain, and the two that belong to the centroid."""
    train = {d: sample(model, split.rows, d) for d, split in dataset.train.items()}
    held_out = {d: sample(model, split.rows, d) for d, split in dataset.dev.items()}
    fitted = {d: sample(model, dataset.unlabelled[d].span(0, FITTED_ROWS), d) for d in train}
    middle = centroid([*fitted.values()]), centroid([*held_out.values()])

    def shared_only(pair: tuple[Sample, Sample]) -> tuple[Sample, Sample]:
        first, second = ((x[:, : model.config["shared"]], scores) for x, scores in pair)
        return first, second

    domains = {}
    for domain, (features, scores) in train.items():
        own, (fixed, free) = (fitted[domain], held_out[domain]), complexities(model, train[domain])
        domains[domain] = {
            "margin_error": margin_error(scores.cpu(), dataset.train[domain].labels, rho),
            "discrepancy": estimate_discrepancy(own, middle, rho, model.classifier),
            "rademacher": (8 * fixed + 2 * free) / rho,
            "confidence": 2 * sqrt(log(2 / DELTA) / (2 * len(features))),
            "shared_discrepancy": estimate_discrepancy(
                shared_only(own), shared_only(middle), rho, model.classifier
            ),
            "error": margin_error(held_out[domain][1].cpu(), dataset.dev[domain].labels, 0),
        }
    size = round(fmean(len(features) for features, _ in train.values()))  # n bar
    features, scores = centroid([*train.values()])
    drawn = torch.randperm(len(features))[:size]
    mixed = {
        "rademacher": 2 * complexities(model, (features[drawn], scores[drawn]))[1] / rho,
        "confidence": sqrt(log(2 / DELTA) / (2 * size)),
    }
    total = fmean(sum(row[t] for t in TERMS) for row in domains.values()) + sum(mixed.values())
    return {"domains": domains, "centroid": mixed, "sum": total}


def table(run: Record) -> list[list[str]]:
    """The bound is the domains' mean, plus the centroid's terms."""
    keys = TERMS | dict(sum="sum", shared_discrepancy="shared only*", error="development error")
    rows = dict(run["domains"])
    mean = {key: fmean(row[key] for row in rows.values()) for key in keys if key != "sum"}
    rows |= {"mean": mean, "centroid": run["centroid"]}
    lines = [["", *keys.values()]]
    for name, row in rows.items():
        row = row | {"sum": sum(row.get(term, 0) for term in TERMS)}
        lines.append([name, *(f"{row[key]:.3f}" if key in row else "-" for key in keys)])
    return [*lines, ["bound, less lambda", *["-"] * len(TERMS), f"{run['sum']:.3f}", "-", "-"]]


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = flags.Parser(__doc__)
    add, path = parser.add_argument, flags.path
    add("trained", type=path, metavar="FOLDER", help="holds results.json and weights")
    flags.add_data_folder_flag(parser)
    add("--out", type=path, metavar="DIR", help="keep the terms in DIR/bound, and resume from it")
    add("--rho", type=flags.number(float, 0), help="the margin (default: the log of beta)")
    flags.add_gpu_flag(parser)
    args = parser.parse_args(argv)
    file, device = args.trained / "results.json", flags.start(args).device
    results = read(file, "runs") if file.is_file() else {"settings": {}, "runs": []}
    its, files = results["settings"], [args.trained / f"{r['name']}.pt" for r in results["runs"]]
    if its.get("experiment") not in ("amazon", "fdu", "msuda") or not all(map(Path.exists, files)):
        raise UserError(
            f"{args.trained} is not the --out folder of train_amazon.py, train_fdu.py or msuda.py "
            "on a benchmark, with its weights"
        )
    if not (rho := log(max(its["beta"], 1)) if args.rho is None else args.rho):
        raise UserError("the margin must be above 0: pass such a --rho (by default, log of beta)")
    parts = [run.get("fold", run.get("target")) for run in results["runs"]]
    found = data.load_benchmark(its["experiment"], parts, its["domains"], args.data, its["sample"])
    if found[0].digest[:16] != its["data_hash"]:
        raise UserError(f"{args.trained} was trained on other data: give --data what it used")

    models = f"{its['experiment']} {hashlib.sha256(ascii(its).encode()).hexdigest()[:8]}"
    settings = {"experiment": "bound", "model": models, "rho": rho, "sample": its["sample"]}
    settings |= dict(delta=DELTA, fitted_rows=FITTED_ROWS, predict_rows=PREDICT_ROWS)
    folder = Folder(args.out and args.out / "bound", settings | margins.SEARCH)
    pairs = zip(files, cycle(found))  # FDU-MTL's runs share one dataset
    for trial in unfinished(Trial(folder, file.stem, dataset, 0) for file, dataset in pairs):
        model, _ = load_weights(args.trained / f"{trial.name}.pt")
        torch.manual_seed(trial.seed)
        trial.finish(terms(model.to(device), trial.case, rho), device)
    source = ", on generated sample data" if its["sample"] else ""
    for run in folder.runs:
        show(f"Theorem 4.4 at 95% confidence, rho {rho:.3f}, for {run['name']}{source}")
        verdict = "below 1" if run["sum"] < 1 else "not below 1, so the bound says nothing here"
        show(f"{align(table(run))}\nThe sum is {run['sum']:.2f}: {verdict}.\n")
    show(NOTES)


if __name__ == "__main__":
    main()
