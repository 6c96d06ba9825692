"""mdat and its peers, each as one function from a table to a trained classifier.

fastText and SetFit come from experiments/requirements.txt. Each peer chooses its
settings, and whether to pool the domains, on the development rows, and then trains on those too.
"""

import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from experiments.public_tables import texts_of
from mdat import Classifier
from mdat.table.names import normalise
from mdat.table.table import Table

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
STRENGTHS = 1, 10, 100  # of the logistic regressions, whose features have unit length
SETFIT_STEPS = 100  # of 16 pairs; its default, every pair once, would be over 100,000 steps


class Peer(NamedTuple):
    predict: Callable[[np.ndarray], np.ndarray]  # from the table's rows to their labels
    size: int  # on disk, in bytes
    chosen: str = ""


class Scoped:
    """One model for all the rows, or one for each domain. `make` gives a new estimator."""

    def __init__(self, make: Callable[[], Any], pooled: bool) -> None:
        self.make, self.pooled, self.models = make, pooled, dict[int, Any]()

    def fit(self, inputs: np.ndarray, labels: np.ndarray, domains: np.ndarray) -> "Scoped":
        groups = np.zeros_like(domains) if self.pooled else domains
        self.shape = labels.shape[1:]  # of one row's answer
        for group in np.unique(groups):
            self.models[group] = self.make().fit(inputs[groups == group], labels[groups == group])
        return self

    def predict(self, inputs: np.ndarray, domains: np.ndarray) -> np.ndarray:
        groups = np.zeros_like(domains) if self.pooled else domains
        found = np.empty((len(inputs), *self.shape), int)
        for group in np.unique(groups):
            found[groups == group] = self.models[group].predict(inputs[groups == group])
        return found


def averages(truth: np.ndarray, guess: np.ndarray, domains: np.ndarray) -> dict[str, float]:
    """Means over the domains, in percent. A domain's macro-F1 is over its own classes."""
    pairs = [(truth[domains == d], guess[domains == d]) for d in np.unique(domains)]
    scores = [
        [np.mean(t == g), f1_score(t, g, labels=np.unique(t), average="macro")] for t, g in pairs
    ]
    return dict(zip(("accuracy", "macro_f1"), (100 * np.mean(scores, 0)).round(4), strict=True))


def mdat(table: Table, scratch: Path, encoder: str | None = None) -> Peer:
    rows, model = table.own_rows, Classifier(encoder=encoder, random_state=0)
    model.fit(table.inputs(rows), table.label_of[rows], domains=table.domain_of[rows])
    model.save(scratch / "model")
    size = _size(scratch / "model")
    return Peer(lambda rows: model.predict(table.inputs(rows), table.domain_of[rows]), size)


def tfidf(min_df: int = 1) -> Any:
    """Words and characters, as a practitioner would write it."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=min_df)
    return make_union(words, clone(words).set_params(analyzer="char_wb", ngram_range=(2, 5)))


def svm(weight: str | None = None) -> LinearSVC:
    return LinearSVC(C=0.5, class_weight=weight, random_state=0)


def pipeline(table: Table, scratch: Path, pooled: bool, weight: str | None) -> Peer:
    """One of the four baselines of `train.py`."""
    rows = table.own_rows
    model = Scoped(lambda: make_pipeline(tfidf(), svm(weight)), pooled).fit(
        texts_of(table, rows), table.label_of[rows], table.domain_of[rows]
    )
    size = len(pickle.dumps(model.models))
    return Peer(lambda rows: model.predict(texts_of(table, rows), table.domain_of[rows]), size)


class FastText:
    def __init__(self, scratch: Path, longest: int) -> None:
        self.scratch, self.longest = scratch, longest  # of the character n-grams; 0 for none

    def fit(self, texts: np.ndarray, labels: np.ndarray) -> "FastText":
        """`labels` may be an indicator matrix, which selects its one-versus-all loss."""
        import fasttext

        self.shape, path = labels.shape[1:], self.scratch / "rows.txt"
        with path.open("w", encoding="utf-8") as file:
            for row in np.random.RandomState(0).permutation(len(texts)):
                own = np.flatnonzero(labels[row]) if self.shape else [labels[row]]
                print(*(f"__label__{label}" for label in own), normalise(texts[row]), file=file)
        ngrams = {"wordNgrams": 2, "minn": min(3, self.longest), "maxn": self.longest}
        sizes: dict = {"dim": 32, "bucket": 200_000, "epoch": 50, "lr": 0.7, "thread": 1}
        # At 50 passes, one-versus-all has hardly begun to learn.
        sizes |= {"epoch": 500, "loss": "ova"} if self.shape else {}
        self.model = fasttext.train_supervised(str(path), **ngrams, **sizes, verbose=0)
        return self

    def predict(self, texts: np.ndarray) -> list:
        options = {"k": -1, "threshold": 0.5} if self.shape else {}
        names = self.model.predict([normalise(text) for text in texts], **options)[0]
        found = [[int(name.removeprefix("__label__")) for name in own] for own in names]
        return [np.isin(range(*self.shape), own) if self.shape else own[0] for own in found]

    def size(self) -> int:
        self.model.save_model(str(self.scratch / "model.bin"))
        return (self.scratch / "model.bin").stat().st_size


def fasttext(table: Table, scratch: Path) -> Peer:
    makers = {f"maxn {n}": partial(FastText, scratch, n) for n in (0, 5)}
    model, chosen = _choose(table, np.array(table.texts, object), makers)
    size = sum(part.size() for part in model.models.values())
    return Peer(lambda r: model.predict(texts_of(table, r), table.domain_of[r]), size, chosen)


def frozen(table: Table, scratch: Path) -> Peer:
    from sentence_transformers import SentenceTransformer

    return _with_head(table, SentenceTransformer(ENCODER, device="cpu"), scratch)


def setfit(table: Table, scratch: Path) -> Peer:
    """Its contrastive training of the encoder, cut short, and then the same head as the others."""
    rows = table.splits.train
    body = setfit_body(table.inputs(rows), table.label_of[rows], SETFIT_STEPS, iterations=1)
    return _with_head(table, body, scratch)


def setfit_body(texts: list[str], targets: np.ndarray, steps: int, iterations: int = 20) -> Any:
    """`ENCODER`, tuned by SetFit. `targets` are labels, or an indicator matrix."""
    from setfit import SetFitModel, Trainer, TrainingArguments

    strategy = "one-vs-rest" if targets.ndim == 2 else None
    model = SetFitModel.from_pretrained(ENCODER, device="cpu", multi_target_strategy=strategy)
    quiet = {"show_progress_bar": False, "report_to": "none", "save_strategy": "no"}
    with tempfile.TemporaryDirectory() as scratch:
        settings = TrainingArguments(scratch, num_iterations=iterations, max_steps=steps, **quiet)
        Trainer(model, settings).train_embeddings(texts, targets.tolist())
    return model.model_body


def _with_head(table: Table, body: Any, scratch: Path) -> Peer:
    def features(rows: np.ndarray) -> np.ndarray:
        vectors = np.asarray(body.encode(table.inputs(rows)), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)

    known = features(table.own_rows)
    inputs = np.zeros((len(table.texts), known.shape[1]), np.float32)
    inputs[table.own_rows] = known
    makers = {f"C {c}": partial(LogisticRegression, C=c, max_iter=300) for c in STRENGTHS}
    model, chosen = _choose(table, inputs, makers)
    body.save(str(scratch / "body"), create_model_card=False)
    size = _size(scratch / "body") + len(pickle.dumps(model.models))
    return Peer(lambda rows: model.predict(features(rows), table.domain_of[rows]), size, chosen)


def _choose(table: Table, inputs: np.ndarray, makers: dict[str, Any]) -> tuple[Scoped, str]:
    """The best by accuracy plus macro-F1 on the development rows, refitted with those."""

    def fitted(option: tuple[str, bool], rows: np.ndarray) -> Scoped:
        model = Scoped(makers[option[0]], option[1])
        return model.fit(inputs[rows], table.label_of[rows], table.domain_of[rows])

    def score(option: tuple[str, bool]) -> float:
        dev = table.splits.dev
        guess = fitted(option, table.splits.train).predict(inputs[dev], table.domain_of[dev])
        return sum(averages(table.label_of[dev], guess, table.domain_of[dev]).values())

    best = max(product(makers, (True, False)), key=score)
    return fitted(best, table.own_rows), f"{'pooled' if best[1] else 'per domain'}, {best[0]}"


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


PIPELINES = {
    f"scikit-learn-{'pooled' if pooled else 'per-domain'}{'-balanced' if weight else ''}": partial(
        pipeline, pooled=pooled, weight=weight
    )
    for pooled, weight in product((True, False), (None, "balanced"))
}
METHODS: dict[str, Callable[[Table, Path], Peer]] = {
    "mdat": mdat,
    **PIPELINES,
    "fasttext": fasttext,
    "minilm-regression": frozen,
    "setfit": setfit,
    "mdat-minilm": partial(mdat, encoder=ENCODER),
}
