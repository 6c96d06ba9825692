"""The default model as a scikit-learn estimator (docs/python.md)."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from mdat.linear.jobs import workers
from mdat.linear.settings import DEFAULT, Recipe
from mdat.model.evaluation import Design, Evaluation, evaluate, weakness
from mdat.model.learner import Context, Learner, encoder_for, learner_for
from mdat.model.loaded import FORM, ModelMethods, advised, by_name, value_errors
from mdat.model.model import Model, Training
from mdat.table.frames import label_form, table_from
from mdat.table.names import Value
from mdat.table.reading import split_table
from mdat.table.table import Table

LOG = logging.getLogger("mdat")


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ModelMethods, ClassifierMixin, BaseEstimator):
    """Shared and per-domain weights for text: the model that `train.py` trains."""

    metric: str = DEFAULT.metric  # where classes are uneven: "accuracy", "macro-f1" or "both"
    classes: Any = None  # the labels, or a dict of them and their descriptions
    encoder: str | None = None  # a sentence encoder to add: "auto", a hub name or a folder
    fine_tune: bool = False  # let that encoder learn too
    device: str = "cpu"  # where it runs
    self_training: float = DEFAULT.self_training  # the weight of what unlabelled rows teach
    max_ngrams: int = DEFAULT.ngrams  # that the model knows
    text_column: str | None = None  # its name in a frame, if that is unusual
    domain_column: str | None = None  # the same, or "" for no domain
    random_state: int | np.random.RandomState | None = DEFAULT.seed  # of the folds and the solver
    unlabelled: Value | None = None  # a label that means none, such as scikit-learn's -1
    multi_label: str | None = None  # what joins several labels, or "" for a row for each
    as_is: Any = None  # "labels", "domains" or both, to insist on them where a check would stop
    n_jobs: int | None = None  # processes to fit on; the model is the same for any number

    def fit(
        self, X: Any, y: Any = None, *, domains: Any = None, sample_weight: Any = None
    ) -> "Classifier":
        """A label of None or NaN marks an unlabelled row. A row with no text is left out."""
        with value_errors(), workers(self.n_jobs):
            table, learner, context = self._prepare(X, y, domains, sample_weight)
            model = learner.fit(table, table.seen, context)
        self._keep(model, weakness(model, table, table.labelled(table.seen)))
        return self

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        domains: Any = None,
        sample_weight: Any = None,
        cross_validate: int = 0,
        baselines: bool = True,
    ) -> Evaluation:
        """Fits as `train.py` does, and gives its scores, baselines and report.

        A tenth of the rows is scored, or all in `cross_validate` folds. Then all of them train.
        """
        if not isinstance(cross_validate, Integral) or cross_validate < 0 or cross_validate == 1:
            raise ValueError(f"cross_validate is {cross_validate!r}, not 2 or more folds")
        with value_errors(), workers(self.n_jobs):
            table, learner, context = self._prepare(X, y, domains, sample_weight)
            design = Design.of(split_table(table, context.seed or 0, cross_validate))
            found = evaluate(learner, design, context)
        self._keep(found.model, found.warnings)
        return found.measured(design.baselines()()) if baselines else found

    def _prepare(
        self, X: Any, y: Any, domains: Any, weights: Any
    ) -> tuple[Table, Learner, Context]:
        if y is None and self.classes is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        y = column_or_1d(y, warn=True) if getattr(y, "shape", ())[1:] == (1,) else y
        named = {"text": self.text_column, "domain": self.domain_column}
        columns = {role: str(name) for role, name in named.items() if name is not None}
        layout = self._layout(self.as_is, columns=columns, multi_label=self.multi_label)
        recipe, labels = self._recipe(), by_name(y, self.classes)
        table = advised(table_from(X, labels, domains, weights, layout, self.classes))
        if (form := label_form(y)) in ("sets", "matrix"):
            table = replace(table, columns=table.columns | {FORM: form})
        encoder, why = encoder_for(self.encoder and str(self.encoder), table, self.device)
        if why:
            LOG.warning(why)
        return table, learner_for(recipe, self.fine_tune), Context(recipe.seed, encoder)

    def _keep(self, model: Model, cautions: Sequence[str]) -> None:
        for note in model.training.notes:
            LOG.info(note)
        for caution in cautions:
            warnings.warn(caution, stacklevel=3)
        self.model_ = replace(model, training=Training())  # which holds the rows

    def _recipe(self) -> Recipe:
        if not (isinstance(self.max_ngrams, Integral) and self.max_ngrams > 0):
            raise ValueError(f"max_ngrams is {self.max_ngrams!r}, not a whole number above 0")
        if not 0 <= self.self_training < np.inf:
            raise ValueError(f"self_training is {self.self_training!r}, not 0 or more")
        drawn = check_random_state(self.random_state).randint(2**31 - 1)
        seed = self.random_state if isinstance(self.random_state, Integral) else drawn
        sizes: dict[str, Any] = {"ngrams": self.max_ngrams, "self_training": self.self_training}
        return Recipe(self.metric, int(seed), **sizes)

    def _trained(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_
