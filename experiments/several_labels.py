"""Several labels a row, on NLU++: mdat beside one-versus-rest SVMs, fastText and SetFit.

python -m experiments.several_labels --data DIR --out runs/several-labels

"Large" trains on folds 0 to 17, and "small" on folds 0 and 1. The other folds are the test set.
"""

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import mdat
from experiments.competitors import ENCODER, FastText, Scoped, setfit_body, svm, tfidf
from experiments.runner import Lines, Study, committed
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.paper.folder import Record

SIZES = {"large": 18, "small": 2}  # training folds
SETFIT_STEPS = 200  # of 16 pairs
STRENGTH = 30  # of the regression on vectors of unit length


class AgainstTheRest(OneVsRestClassifier):
    def predict(self, X: Any) -> np.ndarray:
        """scikit-learn's own raises every threshold if the first label has no training row."""
        return self.decision_function(X) > 0


def read(data: Path) -> tuple[np.ndarray, ...]:
    """Each row's text, domain, fold and labels; and the labels' names."""
    rows = [
        (row["text"], domain, fold, row.get("intents", []))
        for domain, fold in product(("banking", "hotels"), range(20))
        for row in json.loads((data / f"nlupp/{domain}/fold{fold}.json").read_bytes())
    ]
    *columns, labels = zip(*rows, strict=True)
    matrix = (binarizer := MultiLabelBinarizer()).fit_transform(labels)
    return *map(np.array, columns), matrix, binarizer.classes_


def fit(method: str, texts: Any, targets: np.ndarray, domains: Any, names: Any) -> Callable:
    """Returns a function from texts and their domains to an indicator matrix."""
    if method.startswith("mdat"):
        model = mdat.Classifier(encoder=ENCODER if "minilm" in method else None, random_state=0)
        model.fit(texts, [[*names[row > 0]] for row in targets], domains=domains)
        binarizer = MultiLabelBinarizer(classes=names)
        return lambda *rows: binarizer.fit_transform(model.predict(*rows))

    def make() -> Any:
        if method == "fasttext":
            return FastText(Path(scratch), longest=5)
        if method == "setfit":
            encode = setfit_body(texts.tolist(), targets, SETFIT_STEPS).encode
            head = LogisticRegression(C=STRENGTH, class_weight="balanced", max_iter=300)
            features = FunctionTransformer(lambda texts: encode(texts.tolist()))
        else:
            features, head = tfidf(), svm("balanced" if "balanced" in method else None)
        return make_pipeline(features, AgainstTheRest(head))

    with tempfile.TemporaryDirectory() as scratch:
        return Scoped(make, "per-domain" not in method).fit(texts, targets, domains).predict


SVMS = "pooled", "pooled-balanced", "per-domain", "per-domain-balanced"
METHODS = "mdat", *(f"scikit-learn-{name}" for name in SVMS), "fasttext", "mdat-minilm", "setfit"


def measure(data: Path, method: str, size: str, seed: int) -> Record:
    texts, domains, folds, targets, names = read(data)
    known, started = folds < SIZES[size], time.process_time()
    predict = fit(method, texts[known], targets[known], domains[known], names)
    seconds, found = time.process_time() - started, {}
    for domain in np.unique(domains):
        own = ~known & (domains == domain)
        truth, guess = targets[own], predict(texts[own], domains[own])
        macro = f1_score(truth, guess, labels=np.flatnonzero(truth.any(0)), average="macro")
        micro = f1_score(truth, guess, average="micro")
        found[str(domain)] = {"micro_f1": round(100 * micro, 2), "macro_f1": round(100 * macro, 2)}
    return {"domains": found, "seconds": round(seconds, 1)}


def table(runs: Sequence[Record]) -> Lines:
    lines = [["micro-F1 (worse domain) / macro-F1", *SIZES, "CPU seconds, large"]]
    found = {(run["method"], run["size"]): run for run in runs}

    def cell(run: Record) -> str:
        micro, macro = np.array([[*scores.values()] for scores in run["domains"].values()]).T
        return f"{micro.mean():.1f} ({micro.min():.1f}) / {macro.mean():.1f}"

    for method in (method for method in METHODS if (method, "large") in found):
        cells = (cell(found[method, size]) for size in SIZES)
        lines.append([method, *cells, str(found[method, "large"]["seconds"])])
    return lines


TABLES = {"several-labels": lambda: table(committed("several-labels")["runs"])}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    study = Study(__doc__, methods=METHODS).parse(argv)
    if not study.data:
        study.error("the sample has one label a row: give --data")
    cases = {f"{m}-{s}": {"method": m, "size": s} for m, s in product(study.args.methods, SIZES)}
    runs = study.run({"experiment": "several labels"}, cases, partial(measure, study.data))
    print(align(table(runs)))


if __name__ == "__main__":
    main()
