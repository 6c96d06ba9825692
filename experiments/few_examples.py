"""Accuracy from the classes' names and a few examples of each, on Banking77.

python -m experiments.few_examples --data DIR --trials 3 --out runs/few-examples

A seed draws the examples. Every peer gets each class's name as one more example, which helps it.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import mdat
from experiments.competitors import ENCODER, setfit_body, svm, tfidf
from experiments.public_tables import rows_of
from experiments.runner import Lines, Study, committed
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.paper.folder import Record

# Examples of each class, and unlabelled rows.
GIVEN = {"names": (0, 0), "unlabelled": (0, 2500), "one": (1, 0), "five": (5, 0)}
TITLES = "names only", "and 2,500 unlabelled rows", "one example a class", "five"
SETFIT_STEPS = 200  # of 16 pairs
STRENGTH = 30  # of the regression on vectors of unit length


def ours(texts: list[str], labels: list, names: list[str], encoder: str | None = None) -> Any:
    return mdat.Classifier(encoder=encoder, classes=names, random_state=0).fit(texts, labels)


def peer(texts: list[str], labels: list, names: list[str], method: str) -> Any:
    known = [row for row in zip(texts, labels, strict=True) if row[1] is not None]
    texts, labels = map(list, zip(*known, *((n.replace("_", " "), n) for n in names), strict=True))
    if method == "svm":
        return make_pipeline(tfidf(), svm()).fit(texts, labels)
    from sentence_transformers import SentenceTransformer

    if method == "setfit":
        body = setfit_body(texts, np.unique(labels, return_inverse=True)[1], SETFIT_STEPS)
    else:
        body = SentenceTransformer(ENCODER, device="cpu")
    head = LogisticRegression(C=STRENGTH, max_iter=300)
    return make_pipeline(FunctionTransformer(body.encode), head).fit(texts, labels)


METHODS: dict[str, Callable[..., Any]] = {
    "mdat": ours,
    "scikit-learn": partial(peer, method="svm"),
    "mdat-minilm": partial(ours, encoder=ENCODER),
    "minilm-regression": partial(peer, method="frozen"),
    "setfit": partial(peer, method="setfit"),
}


def measure(study: Study, method: str, given: str, seed: int) -> Record:
    texts, labels, _, tested = map(np.array, zip(*rows_of("banking77", study.data), strict=True))
    (examples, unlabelled), names = GIVEN[given], np.unique(labels).tolist()
    order = np.random.RandomState(seed).permutation(np.flatnonzero(~tested))
    drawn = np.concatenate([order[labels[order] == name][:examples] for name in names])
    rows = np.append(drawn, order[~np.isin(order, drawn)][:unlabelled])
    shown = [*labels[drawn].tolist(), *[None] * (len(rows) - len(drawn))]
    started = time.process_time()
    model = METHODS[method](texts[rows].tolist(), shown, names)
    seconds = time.process_time() - started
    right = model.predict(texts[tested].tolist()) == labels[tested]
    return {"accuracy": round(100 * right.mean(), 2), "seconds": round(seconds, 1)}


def table(runs: Sequence[Record]) -> Lines:
    def cell(method: str, given: str, key: str) -> str:
        found = [run[key] for run in runs if (run["method"], run["given"]) == (method, given)]
        return f"{fmean(found):.1f}" if found else "-"

    lines = [["", *TITLES, "CPU seconds, for five"]]
    for method in METHODS:
        scores = (cell(method, given, "accuracy") for given in GIVEN)
        lines.append([method, *scores, cell(method, "five", "seconds")])
    return lines


TABLES = {"few-examples": lambda: table(committed("few-examples")["runs"])}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    study = Study(__doc__, methods=[*METHODS], given=[*GIVEN]).parse(argv)
    cases = {
        f"{method}-{given}": {"method": method, "given": given}
        for method, given in product(study.args.methods, study.args.given)
        if given != "unlabelled" or method.startswith("mdat")  # the peers cannot use such rows
    }
    print(align(table(study.run({"experiment": "few examples"}, cases, partial(measure, study)))))


if __name__ == "__main__":
    main()
