"""What `mdat.load` returns: a model with scikit-learn's methods, but no need of scikit-learn."""

import warnings
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mdat.linear.expectation import Expectation
from mdat.linear.explain import Explanation, explain
from mdat.model.model import Model
from mdat.saved_model import load_model
from mdat.table.columns import Layout
from mdat.table.frames import listed, read_rows, training_rows, values
from mdat.table.names import Value, canonical

if TYPE_CHECKING:
    import torch


class ModelMethods:
    """The methods of a trained model, which `Classifier` has too. Threads may share one.

    `X` holds texts, or is a frame with a text column and perhaps a domain column. `domains` is
    one name, or one for each text. With no domain, or a new one, the shared weights answer alone.
    """

    model_: Model

    def _trained(self) -> Model:
        return self.model_

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted: the columns of `predict_proba`."""
        labels = self._trained().labels
        mixed = len({isinstance(label, str) for label in labels}) > 1
        return np.array(labels, object if mixed else None)[self._order()]

    @property
    def domains_(self) -> list[str]:
        return self._trained().known_domains

    @property
    def new_domains_(self) -> dict[str, Expectation]:
        """What to expect of each domain that had no labels, and of "(never seen)"."""
        return dict(self._trained().new_domains)

    def predict(self, X: Any, domains: Any = None) -> np.ndarray:
        return self.classes_[np.argsort(self._order())][self._probabilities(X, domains).argmax(1)]

    def predict_proba(self, X: Any, domains: Any = None) -> np.ndarray:
        """(texts, classes), in double precision, where each row adds up to 1."""
        found = self._probabilities(X, domains)[:, self._order()].astype(float)
        return found / found.sum(1, keepdims=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, domains: Any = None) -> float:
        """Accuracy, on the rows that have a label."""
        guesses = self.predict(X, domains).tolist()
        labels = self._labels(y, len(guesses))
        weights = np.array([label is not None for label in labels], float)
        weights *= 1 if sample_weight is None else np.array(listed(sample_weight), float)
        if not weights.any():
            raise ValueError("no row has a label to score")
        known = set(self.classes_.tolist())  # a file's labels are strings, so 1 also matches "1"
        right = [
            guess == label if label in known else canonical(guess) == canonical(label)
            for guess, label in zip(guesses, labels, strict=True)
        ]
        return float(np.average(right, weights=weights))

    def explain(self, text: str, domain: Value | None = None) -> Explanation:
        """The phrases that decided, each split into its shared and its private part."""
        return explain(self._trained(), text, *values([domain], "domains", 1))

    def updated(
        self, X: Any, y: Any, *, domains: Any = None, sample_weight: Any = None
    ) -> "Loaded":
        """A new model that has learned these rows too: a domain, a class, or just more rows."""
        from mdat.linear.update import update

        model = self._trained()
        rows = read_rows(X, domains, Layout(trained=model.columns))
        return Loaded(
            update(model, *training_rows(rows, self._labels(y, len(rows.texts)), sample_weight))
        )

    def next_to_label(self, X: Any, n: int, *, y: Any = None, domains: Any = None) -> np.ndarray:
        """The places in `X` of the `n` rows most worth a label, the most useful first.

        Copies, and rows that have a label in `y`, are passed over.
        """
        from mdat.linear.to_label import rows_to_label

        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n is {n!r}, not a whole number above 0")
        model = self._trained()
        rows = read_rows(X, domains, Layout(trained=model.columns))
        labels = self._labels([None] * len(rows.texts) if y is None else y, len(rows.texts))
        return rows_to_label(model, rows.texts, rows.domains, n, [v is not None for v in labels])

    def _labels(self, y: Any, length: int) -> list[Value | None]:
        """None where a row has none."""
        if getattr(y, "shape", ())[1:] == (1,):
            y = np.asarray(y, object)[:, 0]
        mark = getattr(self, "unlabelled", None)
        return [None if label == mark else label for label in values(y, "labels", length)]

    def save(self, folder: str | Path) -> None:
        """Write the folder that `mdat.load` and `predict.py` read, in place of any model there."""
        self._trained().save(folder)

    def _order(self) -> list[int]:
        labels = self._trained().labels
        return sorted(range(len(labels)), key=lambda n: (isinstance(labels[n], str), labels[n]))

    def _probabilities(self, X: Any, domains: Any) -> np.ndarray:
        model = self._trained()
        rows = read_rows(X, domains, Layout(trained=model.columns))
        if rows.columns and rows.domains is None and len(self.domains_) > 1:
            warnings.warn("X has no domain column: the shared weights answer alone", stacklevel=3)
        return model.predict(rows.texts, rows.domains)[1]


class Loaded(ModelMethods):
    _estimator_type = "classifier"  # as scikit-learn 1.5 asks

    def __init__(self, model: Model) -> None:
        self.model_ = model

    def fit(self, X: Any, y: Any) -> NoReturn:
        """scikit-learn's tools take only what has this method."""
        raise TypeError("a loaded model is not fitted again: use `updated`, or mdat.Classifier")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        texts = InputTags(string=True, two_d_array=False)
        return Tags(
            "classifier", TargetTags(required=True), None, ClassifierTags(), input_tags=texts
        )

    def __repr__(self) -> str:
        return f"<mdat model: {len(self.classes_)} classes, {len(self.domains_)} domain(s)>"


def load(folder: str | Path, device: "str | torch.device" = "cpu") -> Loaded:
    """The model that `save` or `train.py` left in `folder`. `device` is for an encoder."""
    return Loaded(load_model(folder, device))
