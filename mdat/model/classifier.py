"""The default model as a scikit-learn estimator (docs/python.md)."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from mdat.errors import UserError
from mdat.linear.fit import LinearLearner
from mdat.linear.jobs import workers
from mdat.linear.settings import DEFAULT, Recipe
from mdat.model.learner import Context, Learner
from mdat.model.loaded import ModelMethods
from mdat.model.model import Model, Training
from mdat.report.scores import against_commonest
from mdat.table.columns import Layout
from mdat.table.frame_checks import warn_of_table
from mdat.table.frames import read_rows, training_rows
from mdat.table.names import Value
from mdat.table.table import Table


class Classifier(ModelMethods, ClassifierMixin, BaseEstimator):
    """Shared and per-domain weights for text: the model that `train.py` trains.

    metric: what to aim at where classes are uneven: "accuracy", "macro-f1" or "both".
    encoder: a frozen sentence encoder to add, as a hub name or a folder. It runs on `device`.
    fine_tune: let that encoder learn too (docs/encoders.md).
    self_training: the weight of what unlabelled rows teach; 0 for none.
    max_ngrams: the most n-grams that the model knows.
    text_column, domain_column: their names in a frame, if those are unusual; "" for no domain.
    random_state: of the folds and the solver. `train.py` has 0 too.
    unlabelled: a label that means none, such as scikit-learn's -1.
    n_jobs: processes to fit on, as in scikit-learn. The model is the same for any number.
    """

    # For a pickle from before these parameters.
    fine_tune = False
    unlabelled: Value | None = None
    n_jobs: int | None = None

    def __init__(
        self,
        *,
        metric: str = DEFAULT.metric,
        encoder: str | None = None,
        fine_tune: bool = False,
        device: str = "cpu",
        self_training: float = DEFAULT.self_training,
        max_ngrams: int = DEFAULT.ngrams,
        text_column: str | None = None,
        domain_column: str | None = None,
        random_state: int | np.random.RandomState | None = DEFAULT.seed,
        unlabelled: Value | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.metric, self.encoder, self.device = metric, encoder, device
        self.self_training, self.max_ngrams = self_training, max_ngrams
        self.text_column, self.domain_column = text_column, domain_column
        self.random_state, self.fine_tune, self.unlabelled = random_state, fine_tune, unlabelled
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, *, domains: Any = None, sample_weight: Any = None
    ) -> "Classifier":
        """A label of None or NaN marks an unlabelled row. A row with no text is left out."""
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        y = column_or_1d(y, warn=True) if len(getattr(y, "shape", ())) > 1 else y
        named = {"text": self.text_column, "domain": self.domain_column}
        layout = Layout({role: str(name) for role, name in named.items() if name is not None})
        rows, recipe = read_rows(X, domains, layout), self._recipe()
        y = self._labels(y, len(rows.texts))
        texts, labels, domains, weights = training_rows(rows, y, sample_weight)
        # In the order that they are met, as `train.py` numbers them: the folds depend on it.
        met = (label for label, weight in zip(labels, weights, strict=True) if weight)
        classes = [label for label in dict.fromkeys(met) if label is not None]
        table = Table.of(texts, labels, domains, weights, classes)
        warn_of_table(table)
        try:
            context = Context(encoder=self._encoder(), device=self.device)
            with workers(self.n_jobs):
                model = self._learner(LinearLearner(recipe)).fit(table, table.seen, context)
        except UserError as error:  # scikit-learn's tools expect this type
            raise ValueError(str(error)) from None
        known, held_out = table.label_of[table.splits.train], model.training.held_out
        if held_out is not None and (weak := against_commonest(known, known, held_out.argmax(1))):
            warnings.warn(weak, stacklevel=2)
        columns = model.columns | layout.columns | rows.columns
        self.model_ = replace(model, columns=columns, training=Training())  # which holds the rows
        return self

    def _recipe(self) -> Recipe:
        if not (isinstance(self.max_ngrams, Integral) and self.max_ngrams > 0):
            raise ValueError(f"max_ngrams is {self.max_ngrams!r}, not a whole number above 0")
        if not 0 <= self.self_training < np.inf:
            raise ValueError(f"self_training is {self.self_training!r}, not 0 or more")
        drawn = check_random_state(self.random_state).randint(2**31 - 1)
        seed = self.random_state if isinstance(self.random_state, Integral) else drawn
        sizes: dict[str, Any] = {"ngrams": self.max_ngrams, "self_training": self.self_training}
        return Recipe(self.metric, int(seed), **sizes)

    def _learner(self, linear: LinearLearner) -> Learner:
        if not self.fine_tune:
            return linear
        from mdat.encoder.tuned_fit import TunedLearner

        return TunedLearner(linear)

    def _encoder(self) -> Any:
        if self.encoder is None:
            return None
        from mdat.encoder.encode import training_encoder

        return training_encoder(str(self.encoder), self.device)

    def _trained(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
