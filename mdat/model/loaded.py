"""What `mdat.load` returns: a model with scikit-learn's methods, but no need of scikit-learn."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mdat.errors import UserError
from mdat.linear.drift import Drift, drift
from mdat.linear.expectation import Expectation
from mdat.linear.explain import Explanation, explain
from mdat.model.model import Model
from mdat.saved_model import load_model
from mdat.table.columns import Layout
from mdat.table.frames import is_frame, label_form, labels_of, listed, read_rows, table_from, values
from mdat.table.names import Value
from mdat.table.table import Table

if TYPE_CHECKING:
    from mdat.model.evaluation import Evaluation

FORM = "answers"  # among a model's `columns`: the `label_form` in which it was given several labels


class ModelMethods:
    """The methods of a trained model, which `Classifier` has too. Threads may share one.

    `X` holds texts, or is a frame with a text column and perhaps a domain column. `domains` is
    one name, or one for each text. With no domain, or a new one, the shared weights answer alone.
    """

    model_: Model
    unlabelled: Value | None = None

    def _trained(self) -> Model:
        return self.model_

    @property
    def classes_(self) -> np.ndarray:
        """The columns of `predict_proba`: the labels, sorted unless `y` was a matrix."""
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

    def predict(self, X: Any, domains: Any = None) -> Any:
        """An array of labels. With several labels a row: lists, sets or a matrix, as `y` was."""
        model = self._trained()
        guesses = model.decision.decide(self._probabilities(X, domains))
        if not model.decision.several:
            return self.classes_[np.argsort(self._order())][guesses]
        if (form := model.columns.get(FORM)) == "matrix":
            return guesses.astype(int)
        found = model.decision.names(guesses[:, self._order()], self.classes_.tolist())
        return [*map(set, found)] if form == "sets" else found

    def predict_proba(self, X: Any, domains: Any = None) -> np.ndarray:
        """(texts, classes), in double precision. With one label a row, each row adds up to 1."""
        found = self._probabilities(X, domains)[:, self._order()].astype(float)
        return found if self.model_.decision.several else found / found.sum(1, keepdims=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, domains: Any = None) -> float:
        """Accuracy, on the rows that have a label. Several labels must all be right."""
        model = self._trained()
        guesses = model.decision.decide(self._probabilities(X, domains))
        labels = self._labels(y, len(guesses))
        weights = np.array([label is not None for label in labels], float)
        weights *= 1 if sample_weight is None else np.array(listed(sample_weight), float)
        if not weights.any():
            raise ValueError("no row has a label to score")
        pairs = zip(model.decision.names(guesses, model.labels), labels, strict=True)
        right = [
            set(a) == set(b) if isinstance(b, list) and isinstance(a, list) else a == b
            for a, b in pairs
        ]
        return float(np.average(right, weights=weights))

    def explain(
        self, text: str, domain: Value | None = None, label: Value | None = None
    ) -> Explanation:
        """The phrases that decided, each split into its shared and its private part.

        With several labels a row, it explains `label`, or else the likeliest.
        """
        return explain(self._trained(), text, values([domain], "domains", 1)[0], label)

    def drift(self, X: Any, domains: Any = None) -> list[Drift]:
        """How like its training rows these are, for each domain that has enough of them."""
        return drift(self._trained(), *self._rows(X, domains))

    def updated(
        self,
        X: Any,
        y: Any,
        *,
        domains: Any = None,
        sample_weight: Any = None,
        new_classes: Any = (),
        at_random: Any = None,
        as_is: Any = None,
    ) -> "Loaded":
        """A new model that has learned these rows too. Its `evaluation_` has before and after.

        `new_classes` lists the classes to add, or maps them to descriptions. `at_random` is true
        for the rows that were drawn at random, which measure the accuracy.
        """
        from mdat.linear.update import update, usual_domain
        from mdat.model.evaluation import of_update

        model = self._trained()
        texts, names = self._rows(X, domains, quiet=True)
        if all(name is None for name in names) and not (names := usual_domain(model)):
            raise ValueError(f"the model has {len(self.domains_)} domains, so name the rows' own")
        if not isinstance(new_classes, Mapping):
            new_classes = dict.fromkeys(listed(new_classes), "")
        y, layout = by_name(y, self.classes_), self._layout(as_is, trained=model.columns)
        with value_errors():
            known = model.labels, model.known_domains
            table = advised(table_from(texts, y, names, sample_weight, layout, None, *known))
            if at_random is not None:
                table = replace(table, at_random=np.array(values(at_random, "marks", len(table))))
            done = update(model, table, new_classes=new_classes)
        return Loaded(done.model, of_update(done))

    def next_to_label(self, X: Any, n: int, *, y: Any = None, domains: Any = None) -> np.ndarray:
        """The places in `X` of `n` rows to label. Every other one, from the first, is at random.

        Copies, and rows that have a label in `y`, are passed over.
        """
        from mdat.linear.to_label import rows_to_label

        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n is {n!r}, not a whole number above 0")
        texts, names = self._rows(X, domains)
        labels = self._labels(y, len(texts))
        return rows_to_label(self.model_, texts, names, n, [v is not None for v in labels])

    def save(self, folder: str | Path) -> None:
        """Write the folder that `mdat.load` and `predict.py` read, in place of any model there."""
        self._trained().save(folder)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        texts, labels = InputTags(string=True, two_d_array=False), ClassifierTags(multi_label=True)
        return Tags("classifier", TargetTags(required=True), None, labels, input_tags=texts)

    def _labels(self, y: Any, length: int) -> list[Any]:
        """Each row's label or list of labels, as the model spells them; or None."""
        layout = self._layout(trained=self.model_.columns, trained_labels=self.model_.labels)
        return labels_of(by_name(y, self.classes_), length, layout)

    def _layout(self, as_is: Any = None, **known: Any) -> Layout:
        marks = None if self.unlabelled is None else [self.unlabelled]
        return Layout(
            unlabelled=marks, as_is=[as_is] if isinstance(as_is, str) else as_is or (), **known
        )

    def _order(self) -> list[int]:
        labels = self._trained().labels
        if self.model_.columns.get(FORM) == "matrix":
            return [*range(len(labels))]
        return sorted(range(len(labels)), key=lambda n: (isinstance(labels[n], str), labels[n]))

    def _rows(self, X: Any, domains: Any, quiet: bool = False) -> tuple[list[str], Any]:
        """The texts, and each one's domain."""
        model = self._trained()
        texts, names, columns = read_rows(X, domains, Layout(trained=model.columns))
        if columns and names is None and len(self.domains_) > 1 and not quiet:
            warnings.warn("X has no domain column: the shared weights answer alone", stacklevel=4)
        return texts, names or [None] * len(texts)

    def _probabilities(self, X: Any, domains: Any) -> np.ndarray:
        texts, names = self._rows(X, domains)
        for caution in self.model_.cautions(names):
            warnings.warn(caution, stacklevel=3)
        return self.model_.read(texts, names)


def by_name(y: Any, classes: Any) -> Any:
    """The columns of an indicator matrix that has no names are these classes."""
    if classes is None or is_frame(y) or label_form(y) != "matrix":
        return y
    if (width := np.shape(y)[1]) != len(names := listed(classes)):
        raise ValueError(f"y has {width} columns, but there are {len(names)} classes")
    return [row and {names[n] for n in row} for row in labels_of(y, np.shape(y)[0], Layout())]


def advised(table: Table) -> Table:
    for finding in table.findings:
        if finding.advice:
            warnings.warn(finding.for_python(), stacklevel=4)
    return table


@contextmanager
def value_errors() -> Iterator[None]:
    """Around a fit: scikit-learn's tools expect this type of a mistake."""
    try:
        yield
    except UserError as error:
        raise ValueError(str(error)) from None


class Loaded(ModelMethods):
    _estimator_type = "classifier"  # as scikit-learn 1.5 asks

    def __init__(self, model: Model, evaluation: "Evaluation | None" = None) -> None:
        self.model_, self.evaluation_ = model, evaluation

    def __reduce__(self) -> tuple:
        return Loaded, (self.model_,)  # an evaluation holds rows

    def fit(self, X: Any, y: Any) -> NoReturn:
        """scikit-learn's tools take only what has this method."""
        raise TypeError("a loaded model is not fitted again: use `updated`, or mdat.Classifier")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<mdat model: {len(self.classes_)} classes, {len(self.domains_)} domain(s)>"


def load(folder: str | Path, device: Any = "cpu") -> Loaded:
    """The model that `save` or `train.py` left in `folder`. `device` is for an encoder."""
    return Loaded(load_model(folder, device))
