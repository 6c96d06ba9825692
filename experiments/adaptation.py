"""Where does the discrepancy help on text? Adaptation across xSID's languages and stance's targets.

python -m experiments.adaptation --data DIR --out runs/adaptation

Each domain is the unlabelled target in turn, as with `msuda.py --table`: from its 5,000 commonest
1-2 grams, and from a frozen multilingual encoder, which needs the optional extra.
`train.py`'s model gets the same rows, to show whether it has anything to gain.
"""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean, mode

import numpy as np
import torch

import msuda
from experiments import paired, public_tables
from experiments.methods.catalogue import CENTROID, DANN, MDAT, MDD, SOURCE_ONLY
from experiments.methods.contract import Method
from experiments.public_tables import TableStudy
from mdat.align import align
from mdat.cli import flags
from mdat.cli.plan import overridden
from mdat.data import Dataset
from mdat.encoder.encode import Encoder
from mdat.errors import notice, one_line_errors
from mdat.model.classifier import Classifier
from mdat.paper.datasets import dataset_of, digest
from mdat.paper.folder import Folder
from mdat.paper.results import Record
from mdat.paper.run import Run
from mdat.paper.scoring import variant_name
from mdat.paper.trials import Experiment, Plan, run_trials
from mdat.rows import Rows
from mdat.table import reading
from mdat.table.columns import Layout
from mdat.table.table import Table

TABLES, FEATURES = ("stance", "xsid"), ("encoder", "ngrams")
METHODS = SOURCE_ONLY, DANN, MDD, MDAT, CENTROID
RECIPE = "train.py"
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Fixed beforehand, with train_office.py's width and learning rate; the rest is msuda.py's.
SETTINGS = replace(
    msuda.settings(), hidden=(256,), learning_rate=1e-3, epochs=4, averaging=False, ramp_steps=0
)
Runs = Mapping[tuple[str, ...], paired.Runs]  # by table, features and method


def read_table(name: str, plan: Plan) -> Table:
    """Through two files, as `msuda.py --table FILE --test FILE` would read it."""
    rows = public_tables.rows_of(name, None if plan.sample else plan.data)
    with tempfile.TemporaryDirectory() as scratch:
        train, test = Path(scratch, "train.jsonl"), Path(scratch, "test.jsonl")
        for file in (train, test):
            own = (row[:3] for row in rows if row[3] == (file == test))
            named = (dict(zip(("text", "label", "domain"), row, strict=True)) for row in own)
            file.write_text("\n".join(map(json.dumps, named)))
        return reading.read_table(reading.Sources([train], Layout(), test), notice)


def recipe_result(model: Classifier, table: Table, target: str) -> Record:
    """Fits `model` with no label of `target`. Scores it, and the sources' commonest class."""
    texts, domains = (
        np.array(table.texts, object),
        np.array(table.all_domains)[table.domain_of],
    )
    known = np.arange(len(table)) < len(table.own_rows)
    tested = ~known & (domains == target)
    labels = [
        None if d == target else y
        for y, d in zip(table.label_of[known].tolist(), domains[known], strict=True)
    ]
    model.fit(texts[known], labels, domains=domains[known])
    guesses = {
        "accuracy": model.predict(texts[tested], target),
        "commonest_accuracy": mode(label for label in labels if label is not None),
    }
    scores = {name: 100 * fmean(table.label_of[tested] == one) for name, one in guesses.items()}
    return {"target": target, **scores, "domains": {target: scores | {"dev_accuracy": None}}}


def encoded(table: Table, encoder: Encoder) -> Rows:
    """Every row's vector, as a bag that has all the features, at a mean square of 1."""
    vectors = encoder.encode_cached(table.texts)
    rows, width = vectors.shape
    values = torch.nn.functional.normalize(vectors) * width**0.5
    return Rows(torch.arange(width).repeat(rows), np.arange(rows + 1) * width, values.flatten())


def experiments(table: Table, name: str, features: str, plan: Plan) -> dict[str, Experiment]:
    encoder = ENCODER if features == "encoder" else None
    rows = cache(lambda: encoded(table, Encoder(ENCODER, plan.device)))

    @cache
    def dataset(target: str) -> Dataset:
        given = rows() if features == "encoder" else None
        return dataset_of(table, table.all_domains, False, 0, target, given)

    def experiment(title: str, settings: Record, complete: Callable[..., Record]) -> Experiment:
        recorded = {"experiment": f"{name} {features} {title}", **settings, "encoder": encoder}
        out = plan.out and plan.out / name / features / title
        folder = plan.folder(out, recorded | plan.record(digest(table)), table.all_domains)
        cases = {variant_name({"target": domain}): domain for domain in table.all_domains}
        return Experiment(folder, cases, lambda target, _, seed: complete(target, seed, folder))

    def network(method: Method) -> Experiment:
        settings = method.over(overridden(SETTINGS, {}, plan))

        def complete(target: str, seed: int, folder: Folder) -> Record:
            run = Run(dataset(target), settings, seed, folder, plan.device)
            return run.result(method.fit(run, msuda.train))

        return experiment(method.name, settings.record(), complete)

    def recipe(target: str, seed: int, _: Folder) -> Record:
        model = Classifier(encoder=encoder, device=str(plan.device), random_state=seed)
        return recipe_result(model, table, target)

    return {m.name: network(m) for m in METHODS} | {RECIPE: experiment(RECIPE, {}, recipe)}


def table(runs: Runs) -> list[list[str]]:
    """Source only's accuracy, and each method's change from it."""
    others = [*(method.name for method in METHODS[1:]), RECIPE]
    lines = [["table", "features", "commonest class", SOURCE_ONLY.name, *others, "runs"]]
    for name, features in dict.fromkeys(key[:2] for key in runs):
        plain = runs[name, features, SOURCE_ONLY.name]
        commonest = fmean(run["commonest_accuracy"] for run in runs[name, features, RECIPE])
        means = f"{commonest:.2f}", f"{fmean(map(paired.score, plain)):.2f}"
        changes = (paired.change(runs[name, features, other], plain) for other in others)
        lines.append([name, features, *means, *changes, str(len(plain))])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = public_tables.TablesParser(__doc__, TABLES)
    parser.add_argument("--features", nargs="+", metavar="NAME", help=f"of: {' '.join(FEATURES)}")
    flags.add_gpu_flag(parser)
    flags.add_trial_flags(parser)
    args = parser.parse(argv)
    study, asked = TableStudy(args), dict[tuple[str, ...], Experiment]()
    plan = study.plan
    for name in ["sample"] if plan.sample else args.tables:
        whole = read_table(name, plan)
        for features in flags.choose("--features", args.features, FEATURES):
            for method, one in experiments(whole, name, features, plan).items():
                asked[name, features, method] = one
    runs = dict(zip(asked, run_trials(plan, *asked.values()), strict=True))
    print(f"Target accuracy in percent{study.source}")
    print(f"{align(table(runs))}\n{paired.NOTE}")


if __name__ == "__main__":
    main()
