"""A saved model, used with a program's own values."""

import numpy as np
import pytest

import mdat
from mdat.errors import UserError
from mdat.paper import generated

TEXTS, LABELS = (part[:120] for part in generated.reviews("cars", "train"))


@pytest.fixture(scope="module")
def model():
    return mdat.Classifier().fit(TEXTS, list(map(str, LABELS)), domains=["a", "b"] * 60)


def test_numbers_are_scored_against_a_files_labels(model):
    assert model.score(TEXTS, LABELS) == model.score(TEXTS, list(map(str, LABELS))) > 0.9


def test_weights_that_sum_to_one_give_the_model_of_no_weights():
    plain, scaled = (
        mdat.Classifier().fit(TEXTS, LABELS, sample_weight=weights).predict_proba(TEXTS)
        for weights in (None, np.full(120, 1 / 128))
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-5)


def test_a_replaced_models_scores_are_set_aside_and_not_lost(model, tmp_path):
    model.save(tmp_path)
    (tmp_path / "results.json").write_text("its scores")
    model.save(tmp_path)
    assert (tmp_path / "results.json").exists()
    mdat.Classifier().fit(TEXTS, LABELS).save(tmp_path)
    assert [path.name for path in tmp_path.glob("*results.json")] == ["replaced-model-results.json"]


def test_a_frame_without_its_domain_or_not_yet_computed_is_named(model):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"text": TEXTS, "shop": ["a"] * 120})
    with pytest.warns(UserWarning, match="no domain column"):
        model.predict(frame)
    with pytest.raises(TypeError, match="collect"):
        model.predict(frame.lazy())


def test_a_folder_that_is_not_there_is_named(tmp_path):
    with pytest.raises(UserError, match="no such folder"):
        mdat.load(tmp_path / "absent")
