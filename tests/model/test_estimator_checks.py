"""A Python caller gets the command's checks, and scikit-learn's tools get what they expect."""

import numpy as np
import pytest
from fitting import table
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

import mdat

TEXTS, LABELS, _ = table({"a": [1, 1]}, 48, sure=1)


def test_a_second_column_of_text_is_not_taken_for_domains_in_silence():
    with pytest.raises(ValueError, match=r"48 different domains in 48 rows.*as_is='domains'"):
        mdat.Classifier().fit(np.column_stack([TEXTS, TEXTS[::-1]]), LABELS)


@pytest.mark.parametrize("mark", [-1, "nan"])
def test_a_mark_for_no_label_is_no_class_unless_the_caller_insists(mark):
    labels = [mark if n % 4 == 0 else type(mark)(label) for n, label in enumerate(LABELS)]
    for model in (mdat.Classifier(), clone(mdat.Classifier(unlabelled=mark))):
        assert mark not in model.fit(TEXTS, labels).classes_ and model.score(TEXTS, labels) == 1
    assert mark in mdat.Classifier(as_is="labels").fit(TEXTS, labels).classes_


def test_labels_in_a_column_are_scored_as_they_are_fitted():
    with pytest.warns(UserWarning, match="column-vector"):
        found = cross_val_score(mdat.Classifier(), TEXTS, np.array(LABELS)[:, None], cv=2)
    assert found.min() > 0.8


def test_the_manuals_way_to_probabilities_keeps_unlabelled_rows_out_of_the_classes():
    labels = np.where(np.arange(48) % 4, LABELS, -1)
    model, folds = mdat.Classifier(unlabelled=0), KFold(2, shuffle=True, random_state=0)
    with pytest.warns(RuntimeWarning, match="Number of classes"):  # -1 is encoded as 0
        found = cross_val_predict(model, TEXTS, labels, cv=folds, method="predict_proba")
    assert not found[:, 0].any() and np.mean(found[:, 1:].argmax(1) == LABELS) > 0.8


def test_a_loaded_or_updated_model_can_be_scored_and_calibrated(tmp_path):
    mdat.Classifier().fit(TEXTS[:40], LABELS[:40]).save(tmp_path)
    loaded = mdat.load(tmp_path)
    for model in loaded, loaded.updated(TEXTS[40:], LABELS[40:]):
        assert get_scorer("roc_auc")(model, TEXTS, LABELS) > 0.95
        frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(model)  # from 1.6
        calibrated = CalibratedClassifierCV(frozen).fit(TEXTS, LABELS)
        assert calibrated.score(TEXTS, LABELS) > 0.95
