"""What it costs to predict, beside a scikit-learn pipeline and fastText. It reads no test label."""

import io
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.pipeline import make_pipeline

import mdat
import predict
from experiments.competitors import FastText, svm, tfidf
from experiments.public_tables import texts_of
from experiments.timing.training import write_csv
from mdat.paper.folder import Record
from mdat.table.table import Table

ROUNDS = 3


def rates(table: Table, scratch: Path, rows: int) -> Record:
    """Rows in a CPU second. The methods take turns, and the median round counts."""
    known, chosen = table.own_rows, np.resize(table.splits.test, rows)
    texts, labels = texts_of(table, known), table.label_of[known]
    new, domains = table.inputs(chosen), table.domain_names(chosen)
    model, given, out = (str(scratch / name) for name in ("model", "new.csv", "out.csv"))
    mdat.Classifier().fit(texts, labels, domains=table.domain_names(known)).save(model)
    write_csv(Path(given), zip(new, [""] * rows, domains, strict=True))
    # The loose tolerance saves training time, and changes nothing that is timed.
    pipeline = make_pipeline(tfidf(), svm().set_params(tol=0.5)).fit(texts, labels)
    methods: dict[str, Callable[[], object]] = {
        "`mdat.load`": partial(mdat.load(model).predict, new, domains),
        "`predict.py`": partial(predict.main, [model, given, "--out", out]),
        "scikit-learn": partial(pipeline.predict, new),
    }
    if find_spec("fasttext"):
        for name, longest in (("fastText, words", 0), ("fastText, with characters", 5)):
            methods[name] = partial(
                FastText(scratch, longest).fit(texts, labels).model.predict, new
            )

    return _take_turns(methods, rows)


def encoder_rates(table: Table, name: str, rows: int) -> Record:
    """The same for a frozen encoder, with no cache, on training texts that all differ."""
    from sentence_transformers import SentenceTransformer

    from mdat.encoder.encode import Encoder

    texts = [*dict.fromkeys(table.inputs(np.random.RandomState(0).permutation(table.own_rows)))]
    ours = partial(Encoder(name, "cpu").encode, texts[:rows])
    theirs = partial(SentenceTransformer(name, device="cpu").encode, texts[:rows])
    np.testing.assert_allclose(ours(), theirs(), atol=1e-4)
    methods: dict = {"MiniLM, as mdat runs it": ours, "`SentenceTransformer.encode`": theirs}
    return _take_turns(methods, len(texts[:rows]))


def _take_turns(methods: dict[str, Callable[[], object]], rows: int) -> Record:
    def rate(method: Callable[[], object]) -> float:
        started = time.process_time()
        with redirect_stderr(io.StringIO()):
            method()
        return rows / max(time.process_time() - started, 1e-3)

    rounds = [{name: rate(method) for name, method in methods.items()} for _ in range(ROUNDS)]
    return {name: round(median(found[name] for found in rounds)) for name in methods}
