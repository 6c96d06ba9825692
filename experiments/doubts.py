"""How well mdat's doubts point at wrong labels, and at requests that fit no class, on CLINC150.

python -m experiments.doubts suspects --data DIR --trials 5 --out runs/suspects
python -m experiments.doubts out-of-scope --data DIR --out runs/out-of-scope

`suspects` needs cleanlab, from experiments/requirements.txt. docs/default-model.md describes DIR.
"""

import csv
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import mdat
from experiments.competitors import svm, tfidf
from experiments.public_tables import texts_of
from experiments.runner import Lines, Study, committed
from experiments.timing.training import command
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.paper.folder import Record
from mdat.table.table import Table

CHANGED = 100  # labels, and the number of suspects that are looked at
STRENGTH = 100  # of cleanlab's logistic regressions, whose features have unit length
KEPT = 95  # the percent of proper requests that a threshold must still answer


def change_labels(labels: np.ndarray, domains: np.ndarray, seed: int) -> np.ndarray:
    """Gives CHANGED rows another label of their own domain."""
    random, noisy = np.random.RandomState(seed), labels.copy()
    for row in random.choice(len(labels), CHANGED, replace=False):
        noisy[row] = random.choice(np.setdiff1d(labels[domains == domains[row]], labels[row]))
    return noisy


def our_suspects(texts: np.ndarray, labels: np.ndarray, domains: np.ndarray) -> list[int]:
    """The rows that the command itself lists, with default flags."""
    rows = [(t, f"c{y}", f"d{d}", False) for t, y, d in zip(texts, labels, domains, strict=True)]
    with tempfile.TemporaryDirectory() as scratch:
        command(rows, Path(scratch), "--suspects", "suspects.csv", "--no-baselines")
        with Path(scratch, "suspects.csv").open(encoding="utf-8", newline="") as file:
            return [int(row["line"]) - 2 for row in csv.DictReader(file)]


def cleanlabs_suspects(texts: np.ndarray, labels: np.ndarray, domains: np.ndarray) -> Record:
    """Its two rankings, from five-fold probabilities of a logistic regression for each domain."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    shares, regression = np.zeros((len(labels), labels.max() + 1)), LogisticRegression(C=STRENGTH)
    for domain in np.unique(domains):
        own = domains == domain
        features = tfidf(min_df=2).fit_transform(texts[own])
        found = cross_val_predict(regression, features, labels[own], cv=5, method="predict_proba")
        shares[np.ix_(own, np.unique(labels[own]))] = found
    issues = find_label_issues(labels, shares, return_indices_ranked_by="self_confidence", n_jobs=1)
    return {
        "cleanlab, `find_label_issues`": issues,
        "cleanlab, `get_label_quality_scores`": np.argsort(
            get_label_quality_scores(labels, shares)
        ),
    }


def suspects(table: Table, seed: int) -> Record:
    rows = table.own_rows
    texts, labels, domains = texts_of(table, rows), table.label_of[rows], table.domain_of[rows]
    noisy = change_labels(labels, domains, seed)
    peers = cleanlabs_suspects(texts, noisy, domains)
    lists = {"`train.py --suspects`": our_suspects(texts, noisy, domains), **peers}
    found = {name: int((noisy != labels)[rows[:CHANGED]].sum()) for name, rows in lists.items()}
    return {"found": found}


def separation(proper: np.ndarray, foreign: np.ndarray) -> Record:
    """How well these confidences tell proper requests from the others, in percent."""
    area = roc_auc_score(
        np.arange(len(proper) + len(foreign)) < len(proper), np.append(proper, foreign)
    )
    threshold = np.percentile(proper, 100 - KEPT)
    found = {"auroc": 100 * area, "refused": 100 * np.mean(foreign < threshold)}
    return {name: round(float(value), 2) for name, value in found.items()}


def out_of_scope(table: Table, requests: Sequence[str]) -> Record:
    """Such a request has no domain, so those of the proper ones are dealt out to them in turn."""
    rows, test = table.own_rows, table.splits.test
    texts, labels, domains = texts_of(table, rows), table.label_of[rows], table.domain_of[rows]
    asked = np.append(texts_of(table, test), np.array(requests, object))
    dealt = np.append(table.domain_of[test], np.resize(np.unique(domains), len(requests)))

    def margins(own: np.ndarray | slice, new: np.ndarray) -> np.ndarray:
        peer = make_pipeline(tfidf(), svm())
        return peer.fit(texts[own], labels[own]).decision_function(new).max(1)

    private = np.empty(len(asked))
    for domain in np.unique(domains):
        private[dealt == domain] = margins(domains == domain, asked[dealt == domain])
    model = mdat.Classifier(random_state=0).fit(texts, labels, domains=domains)
    confidences = {
        "No domain: mdat": model.predict_proba(asked).max(1),
        "No domain: scikit-learn, pooled": margins(slice(None), asked),
        "With a domain: mdat": model.predict_proba(asked, dealt).max(1),
        "With a domain: scikit-learn, per domain": private,
    }
    return {
        "found": {
            name: separation(c[: len(test)], c[len(test) :]) for name, c in confidences.items()
        }
    }


def suspects_table(runs: Sequence[Record]) -> Lines:
    lines = [[f"Changed labels among the first {CHANGED}", "mean", "by seed"]]
    for name in runs[0]["found"]:
        counts = [run["found"][name] for run in runs]
        lines.append([name, f"{fmean(counts):.1f}", ", ".join(map(str, counts))])
    return lines


def scope_table(runs: Sequence[Record]) -> Lines:
    found = runs[0]["found"].items()
    lines = [[name, f"{each['auroc']:.1f}", f"{each['refused']:.1f}"] for name, each in found]
    return [["", "AUROC", f"refused, with {KEPT}% of the proper ones answered"], *lines]


TABLES = {
    "suspects": lambda: suspects_table(committed("suspects")["runs"]),
    "out-of-scope": lambda: scope_table(committed("out-of-scope")["runs"]),
}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    study = Study(__doc__)
    study.add_argument("what", choices=[*TABLES])
    what = study.parse(argv).args.what
    if not (data := study.data):
        study.error("this study needs CLINC150: give --data")

    def measure(table: str, seed: int) -> Record:
        if what == "suspects":
            return suspects(study.table(table), seed)
        parts = json.loads((data / "clinc150/data_small.json").read_bytes())
        return out_of_scope(study.table(table), [text for text, _ in parts["oos_test"]])

    runs = study.run({"experiment": what}, {"": {"table": "clinc"}}, measure)
    print(align(suspects_table(runs) if what == "suspects" else scope_table(runs)))


if __name__ == "__main__":
    main()
