"""mdat and its peers, each as one function from a table to a trained classifier.

fastText, model2vec and SetFit come from experiments/requirements.txt. Each peer chooses its
settings, and whether to pool the domains, on the development rows, and then trains on those too.
"""

import pickle
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from experiments.public_tables import texts_of
from mdat.encoder.encode import Encoder, training_encoder
from mdat.linear.fit import LinearLearner
from mdat.model.learner import Context
from mdat.report.scores import averages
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
        self.models = {
            g: self.make().fit(inputs[groups == g], labels[groups == g]) for g in np.unique(groups)
        }
        return self

    def predict(self, inputs: np.ndarray, domains: np.ndarray) -> np.ndarray:
        groups, found = (
            np.zeros_like(domains) if self.pooled else domains,
            np.empty(len(inputs), int),
        )
        for group in np.unique(groups):
            found[groups == group] = self.models[group].predict(inputs[groups == group])
        return found


def mdat(table: Table, scratch: Path, encoder: str | None = None) -> Peer:
    context = Context(encoder=training_encoder(encoder, "cpu"))
    model = LinearLearner().fit(table, table.own_rows, context)
    model.save(scratch / "model")

    def predict(rows: np.ndarray) -> np.ndarray:
        return model.predict(table.inputs(rows), table.domain_names(rows))[1].argmax(1)

    return Peer(predict, _size(scratch / "model"))


def pipeline(table: Table, scratch: Path, pooled: bool, weight: str | None) -> Peer:
    """One of the four baselines of `train.py`, as a practitioner would write it."""

    def make() -> Any:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        svm = LinearSVC(C=0.5, class_weight=weight, random_state=0)
        return make_pipeline(make_union(words, characters), svm)

    rows = table.own_rows
    model = Scoped(make, pooled).fit(
        texts_of(table, rows), table.label_of[rows], table.domain_of[rows]
    )
    size = len(pickle.dumps(model.models))
    return Peer(lambda rows: model.predict(texts_of(table, rows), table.domain_of[rows]), size)


class FastText:
    def __init__(self, scratch: Path, longest: int) -> None:
        self.scratch, self.longest = scratch, longest  # of the character n-grams; 0 for none

    def fit(self, texts: np.ndarray, labels: np.ndarray) -> "FastText":
        import fasttext

        order, path = np.random.RandomState(0).permutation(len(texts)), self.scratch / "rows.txt"
        lines = (f"__label__{labels[row]} {normalise(texts[row])}\n" for row in order)
        path.write_text("".join(lines), encoding="utf-8")
        ngrams = {"wordNgrams": 2, "minn": min(3, self.longest), "maxn": self.longest}
        sizes = {"dim": 32, "bucket": 200_000, "epoch": 50, "lr": 0.7, "thread": 1}
        self.model = fasttext.train_supervised(str(path), **ngrams, **sizes, verbose=0)
        return self

    def predict(self, texts: np.ndarray) -> list[int]:
        found = self.model.predict([normalise(text) for text in texts])[0]
        return [int(labels[0].removeprefix("__label__")) for labels in found]

    def size(self) -> int:
        self.model.save_model(str(self.scratch / "model.bin"))
        return (self.scratch / "model.bin").stat().st_size


def fasttext(table: Table, scratch: Path) -> Peer:
    makers = {f"maxn {n}": partial(FastText, scratch, n) for n in (0, 5)}
    model, chosen = _choose(table, np.array(table.texts, object), makers)
    size = sum(part.size() for part in model.models.values())
    return Peer(lambda r: model.predict(texts_of(table, r), table.domain_of[r]), size, chosen)


def frozen(table: Table, scratch: Path) -> Peer:
    encoder = Encoder(ENCODER, "cpu")
    encoder.save(scratch / "body")
    return _with_head(table, lambda texts: encoder.encode(texts).numpy(), scratch / "body")


def model2vec(table: Table, scratch: Path) -> Peer:
    """Static vectors, which `distilled` must have made."""
    from model2vec import StaticModel

    model = StaticModel.from_pretrained(distilled())
    return _with_head(table, partial(model.encode, use_multiprocessing=False), distilled())


def distilled() -> Path:
    """`ENCODER` as static vectors, by model2vec's own defaults; made once, in the cache."""
    from model2vec.distill import distill

    from mdat.storage import cache_folder

    folder = cache_folder() / "model2vec"
    if not folder.exists():
        distill(ENCODER, device="cpu").save_pretrained(folder.with_suffix(".partial"))
        folder.with_suffix(".partial").rename(folder)
    return folder


def setfit(table: Table, scratch: Path) -> Peer:
    """Its contrastive training of the encoder, cut short, and then the same head as the others."""
    from setfit import SetFitModel, Trainer, TrainingArguments

    rows, model = table.splits.train, SetFitModel.from_pretrained(ENCODER, device="cpu")
    quiet = {"show_progress_bar": False, "report_to": "none", "save_strategy": "no"}
    settings = TrainingArguments(str(scratch), num_iterations=1, max_steps=SETFIT_STEPS, **quiet)
    Trainer(model, settings).train_embeddings(table.inputs(rows), table.label_of[rows].tolist())
    model.model_body.save(str(scratch / "body"), create_model_card=False)
    return _with_head(table, model.model_body.encode, scratch / "body")


def _with_head(table: Table, encode: Callable[[list[str]], np.ndarray], body: Path) -> Peer:
    def features(rows: np.ndarray) -> np.ndarray:
        vectors = np.asarray(encode(table.inputs(rows)), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)

    known = features(table.own_rows)
    inputs = np.zeros((len(table.texts), known.shape[1]), np.float32)
    inputs[table.own_rows] = known
    makers = {f"C {c}": partial(LogisticRegression, C=c, max_iter=300) for c in STRENGTHS}
    model, chosen = _choose(table, inputs, makers)
    size = _size(body) + len(pickle.dumps(model.models))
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
    "model2vec": model2vec,
    "minilm-regression": frozen,
    "setfit": setfit,
    "mdat-minilm": partial(mdat, encoder=ENCODER),
}
