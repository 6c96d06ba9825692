"""The baselines that are fitted in one go: logistic regression on several kinds of features."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import linalg, sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from mdat.data import Dataset
from mdat.paper import bayes
from mdat.paper.folder import Record
from mdat.paper.run import Run
from mdat.report.baseline import quietly
from mdat.rows import Rows

STRENGTHS = 1, 10, 100  # on tf-idf: scikit-learn's C
# mSDA (Chen et al. 2012). Our choices, not tuned: each layer takes half a minute to solve.
MSDA = {"msda_layers": 3, "msda_noise": 0.5, "msda_strengths": (0.001, 0.01, 0.1)}


class Regression(nn.Module):
    """On `features`, which read no label. Development accuracy picks a strength."""

    def __init__(self, run: Run, features: Callable[[Rows], Any], strengths: Sequence[float]):
        super().__init__()
        self.features = features
        width = features(next(iter(run.dataset.train.values())).rows.span(0, 1)).shape[1]
        outputs = 1 if run.dataset.classes == 2 else run.dataset.classes
        self.layer = nn.Linear(width, outputs, dtype=torch.float64).requires_grad_(False)
        run.fit(self, lambda: self._solve(run.dataset, strengths))

    def predict(self, rows: Rows, domain: str) -> Tensor:
        scores = self.features(rows) @ self.layer.weight.numpy().T + self.layer.bias.numpy()
        return F.pad(torch.from_numpy(scores), (int(scores.shape[1] == 1), 0)).softmax(1)

    def _solve(self, dataset: Dataset, strengths: Sequence[float]) -> Record:
        train, dev = (
            (self.features(Rows.join([s.rows for s in part])), np.hstack([s.labels for s in part]))
            for part in (dataset.train.values(), dataset.dev.values())
        )
        with quietly():
            fits = [LogisticRegression(C=c, max_iter=200).fit(*train) for c in strengths]
        best = max(fits, key=lambda fit: fit.score(*dev))
        self.layer.weight.copy_(torch.from_numpy(best.coef_))
        self.layer.bias.copy_(torch.from_numpy(best.intercept_))
        return {"strength": best.C}


def tf_idf(run: Run) -> Regression:
    """All domains pooled: Amazon's features, or FDU-MTL's word 1-2 grams."""
    dataset = run.dataset
    corpus = dataset.corpus()
    if corpus.counts is None:
        read: Callable[[Rows], Any] = _documents
        weighting = TfidfVectorizer(analyzer=_ngrams, min_df=2, sublinear_tf=True)
    else:
        read, weighting = lambda r: _matrix(r, dataset.inputs), TfidfTransformer(sublinear_tf=True)
    weighting.fit(read(corpus))
    return Regression(run, lambda rows: weighting.transform(read(rows)), STRENGTHS)


def teacher(run: Run) -> bayes.Regression:
    """The linear model that `--semi-supervised` learns from, by itself."""
    run.fit(model := bayes.Regression(run.dataset.train, run.dataset.classes), dict)
    return model


def msda(
    run: Run, msda_layers: int, msda_noise: float, msda_strengths: Sequence[float]
) -> Regression:
    """The counts, beside the outputs of denoising layers fitted to all the unlabelled rows."""
    dataset = run.dataset
    hidden, layers = _matrix(dataset.corpus(), dataset.inputs).toarray(), list[np.ndarray]()
    for _ in range(msda_layers):
        hidden = _denoised(hidden, layers[-1]) if layers else hidden
        layers.append(denoising_layer(hidden, msda_noise))
    del hidden

    def features(rows: Rows) -> np.ndarray:
        outputs = [_matrix(rows, dataset.inputs).toarray()]
        for layer in layers:
            outputs.append(_denoised(outputs[-1], layer))
        return np.hstack(outputs)

    return Regression(run, features, msda_strengths)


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


def _matrix(rows: Rows, features: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((rows.counts, rows.ids.int(), rows.offsets), (len(rows), features))


def _documents(rows: Rows) -> list[np.ndarray]:
    return np.split(rows.ids.numpy(), rows.offsets[1:-1])


def _ngrams(ids: np.ndarray) -> list[int]:
    words = ids.tolist()
    return words + [(first + 1 << 32) + second for first, second in pairwise(words)]
