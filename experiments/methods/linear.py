"""The baselines that are fitted in one go: logistic regression, on tf-idf or on mSDA's features."""

import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

from mdat import machine
from mdat.fast.rows import Rows
from mdat.recipe.baseline import STRENGTHS, best_regression
from mdat.runs.folder import Record
from mdat.runs.trials import Run, accuracies, run_record

# mSDA (Chen et al. 2012). Our choices, not tuned: each layer takes half a minute to solve.
MSDA_LAYERS = 3
MSDA_NOISE = 0.5
MSDA_STRENGTHS = 0.001, 0.01, 0.1


def tf_idf(run: Run) -> Record:
    """All domains pooled: Amazon's features, or FDU-MTL's word 1-2 grams."""
    started, dataset = time.perf_counter(), run.dataset
    corpus = dataset.corpus()
    if corpus.counts is None:
        read: Callable[[Rows], Any] = _documents
        weighting = TfidfVectorizer(analyzer=_ngrams, min_df=2, sublinear_tf=True)
    else:
        read, weighting = lambda r: _matrix(r, dataset.inputs), TfidfTransformer(sublinear_tf=True)
    weighting.fit(read(corpus))
    return _regression(run, lambda rows: weighting.transform(read(rows)), STRENGTHS, started)


def msda(run: Run) -> Record:
    """The counts, beside the outputs of denoising layers fitted to all the unlabelled rows."""
    started, dataset = time.perf_counter(), run.dataset
    hidden, layers = _matrix(dataset.corpus(), dataset.inputs).toarray(), list[np.ndarray]()
    for _ in range(MSDA_LAYERS):
        hidden = _denoised(hidden, layers[-1]) if layers else hidden
        layers.append(denoising_layer(hidden, MSDA_NOISE))
    del hidden

    def features(rows: Rows) -> np.ndarray:
        outputs = [_matrix(rows, dataset.inputs).toarray()]
        for layer in layers:
            outputs.append(_denoised(outputs[-1], layer))
        return np.hstack(outputs)

    return _regression(run, features, MSDA_STRENGTHS, started)


def denoising_layer(inputs: np.ndarray, noise: float) -> np.ndarray:
    """The least-squares map back to `inputs` from copies with entries zeroed at this rate.

    It is solved for the mean over all such copies: (features + 1, features), the bias last.
    """
    extended = np.hstack([inputs, np.ones((len(inputs), 1), inputs.dtype)])
    scatter = (extended.T @ extended).astype(np.float64)
    kept = np.append(np.full(inputs.shape[1], 1 - noise), 1)
    corrupted = scatter * kept * kept[:, None]
    np.fill_diagonal(corrupted, kept * scatter.diagonal() + 1e-5)
    factor = linalg.cho_factor(corrupted, overwrite_a=True)
    return linalg.cho_solve(factor, kept[:, None] * scatter[:, :-1]).astype(inputs.dtype)


def _denoised(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    return np.tanh(inputs @ layer[:-1] + layer[-1])


def _regression(
    run: Run, features: Callable[[Rows], Any], strengths: Sequence[float], started: float
) -> Record:
    dataset = run.dataset
    train, dev = (
        (features(Rows.join([s.rows for s in part])), np.concatenate([s.labels for s in part]))
        for part in (dataset.train.values(), dataset.dev.values())
    )
    model = best_regression(*train, *dev, strengths)
    scores = [
        {
            domain: accuracies(
                model.predict(features(split.rows)) == split.labels.numpy(),
                None if split.unrepeated is None else split.unrepeated.numpy(),
            )
            for domain, split in splits.items()
        }
        for splits in (dataset.dev, {} if run.args.dev_only else dataset.test)
    ]
    by_domain = {domain: found["accuracy"] for domain, found in scores[0].items()}
    history = {"name": run.name, "seed": run.seed, "strength": model.C}
    history |= {"dev_accuracy": round(fmean(by_domain.values()), 4)}
    history |= {"seconds": round(time.perf_counter() - started, 1)} | machine.provenance()
    return run_record(dataset.variant, history, by_domain, dict.fromkeys(dataset.test) | scores[1])


def _matrix(rows: Rows, features: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((rows.counts, rows.ids.int(), rows.offsets), (len(rows), features))


def _documents(rows: Rows) -> list[np.ndarray]:
    return np.split(rows.ids.numpy(), rows.offsets[1:-1])


def _ngrams(ids: np.ndarray) -> list[int]:
    words = ids.tolist()
    return words + [(first + 1 << 32) + second for first, second in pairwise(words)]
