"""How well mdat's doubts point at wrong labels, and at requests that fit no class, on CLINC150.

python -m experiments.doubts suspects --data DIR --out runs/suspects
python -m experiments.doubts out-of-scope --data DIR --out runs/out-of-scope

`suspects` needs cleanlab, from experiments/requirements.txt. docs/default-model.md describes DIR.
"""

import csv
import json
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.svm import LinearSVC

import train
from experiments.public_tables import TableStudy, texts_of
from mdat.align import align
from mdat.cli.flags import Parser, add_data_folder_flag, number, path
from mdat.errors import one_line_errors
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import DEFAULT
from mdat.paper.results import Record
from mdat.report import baseline
from mdat.table.table import Table

CHANGED = 100  # labels, and the number of suspects that are looked at
STRENGTH = 100  # of cleanlab's logistic regressions, whose features have unit length
KEPT = 95  # the percent of proper requests that a threshold must still answer


def ngrams(min_df: int = 1) -> FeatureUnion:
    """The features of the baselines of train.py."""
    kinds = baseline.NGRAMS.items()
    return make_union(
        *(
            TfidfVectorizer(analyzer=a, ngram_range=n, sublinear_tf=True, min_df=min_df)
            for a, n in kinds
        )
    )


def change_labels(labels: np.ndarray, domains: np.ndarray, seed: int) -> np.ndarray:
    """Gives CHANGED rows another label of their own domain."""
    random, noisy = np.random.RandomState(seed), labels.copy()
    for row in random.choice(len(labels), CHANGED, replace=False):
        noisy[row] = random.choice(np.setdiff1d(labels[domains == domains[row]], labels[row]))
    return noisy


def our_suspects(texts: np.ndarray, labels: np.ndarray, domains: np.ndarray) -> list[int]:
    """The rows that the command itself lists, with default flags."""
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        table, out = Path(scratch, "table.jsonl"), Path(scratch, "suspects.csv")
        rows = zip(texts, labels.tolist(), domains.tolist(), strict=True)
        records = (json.dumps({"text": t, "label": y, "domain": d}) + "\n" for t, y, d in rows)
        table.write_text("".join(records))
        train.main([str(table), "--suspects", str(out), "--no-baselines"])
        with out.open(encoding="utf-8", newline="") as file:
            return [int(row["line"]) - 1 for row in csv.DictReader(file)]


def cleanlabs_suspects(texts: np.ndarray, labels: np.ndarray, domains: np.ndarray) -> Record:
    """Its two rankings, from five-fold probabilities of a logistic regression for each domain."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    shares, regression = np.zeros((len(labels), labels.max() + 1)), LogisticRegression(C=STRENGTH)
    for domain in np.unique(domains):
        own = domains == domain
        features = ngrams(min_df=2).fit_transform(texts[own])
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
    return {"rows": len(texts), "found": found, "cleanlab": metadata.version("cleanlab")}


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
        peer = make_pipeline(ngrams(), LinearSVC(C=baseline.COST, random_state=0))
        return peer.fit(texts[own], labels[own]).decision_function(new).max(1)

    private = np.empty(len(asked))
    for domain in np.unique(domains):
        private[dealt == domain] = margins(domains == domain, asked[dealt == domain])
    model = LinearLearner().fit(table, rows)
    confidences = {
        "No domain: mdat": model.predict(asked)[1].max(1),
        "No domain: scikit-learn, pooled": margins(slice(None), asked),
        "With a domain: mdat": model.predict(asked, [table.domains[d] for d in dealt])[1].max(1),
        "With a domain: scikit-learn, per domain": private,
    }
    return {
        "found": {
            name: separation(c[: len(test)], c[len(test) :]) for name, c in confidences.items()
        }
    }


def suspects_table(runs: Sequence[Record]) -> list[list[str]]:
    lines = [[f"Changed labels among the first {CHANGED}", "mean", "by seed"]]
    for name in runs[0]["found"]:
        counts = [run["found"][name] for run in runs]
        lines.append([name, f"{fmean(counts):.1f}", ", ".join(map(str, counts))])
    return lines


def scope_table(runs: Sequence[Record]) -> list[list[str]]:
    found = runs[0]["found"].items()
    lines = [[name, f"{each['auroc']:.1f}", f"{each['refused']:.1f}"] for name, each in found]
    return [["", "AUROC", f"refused, with {KEPT}% of the proper ones answered"], *lines]


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    parser.add_argument("what", choices=["suspects", "out-of-scope"])
    add_data_folder_flag(parser)
    parser.add_argument("--trials", type=number(int, 1), default=5, help="seeds of noise (5)")
    parser.add_argument("--out", type=path, metavar="DIR", help="keep results.json here")
    parser.set_defaults(sample=False)
    args = parser.parse_args(argv)
    if not args.data:
        parser.error("give --data the folder that docs/default-model.md describes")
    noisy = args.what == "suspects"
    args.trials = args.trials if noisy else 1

    def measure(table: Table, seed: int) -> Record:
        if noisy:
            return suspects(table, seed)
        parts = json.loads((args.data / "clinc150/data_small.json").read_bytes())
        return out_of_scope(table, [text for text, _ in parts["oos_test"]])

    settings = {"experiment": args.what, **asdict(DEFAULT)}
    runs = TableStudy(args).run(settings, {"": {"table": "clinc"}}, measure)
    print(align(suspects_table(runs) if noisy else scope_table(runs)))


if __name__ == "__main__":
    main()
