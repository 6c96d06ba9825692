"""Several labels a row: the decisions, and the forms of `y` that the estimator takes and gives."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.model_selection import KFold, cross_val_score

import mdat
import predict
from mdat.model.decision import Decision, right

TOPICS = {"fee": "charged twice", "app": "it crashes", "card": "lost my plastic"}
FILLER = "hello dear team please help today again urgent thanks sorry".split()
DRAW = random.Random(0)
LISTS = [sorted(DRAW.sample([*TOPICS], DRAW.choice([0, 1, 1, 2]))) for _ in range(60)]
TEXTS = [" ".join([*DRAW.sample(FILLER, 4), *map(TOPICS.get, own)]) for own in LISTS]
MATRIX = np.array([[topic in own for topic in TOPICS] for own in LISTS], int)
SCORES = arrays(float, (4, 3), elements=st.floats(-1e4, 1e4, allow_subnormal=False))


@given(SCORES)
def test_one_label_is_the_highest_score(scores):
    found = Decision().probabilities(scores)
    assert np.allclose(found.sum(1), 1)
    assert np.allclose(scores[range(4), Decision().decide(found)], scores.max(1), atol=1e-5)
    assert Decision().confidence(found).min() >= 0.333


@given(SCORES, st.floats(-3, 3, allow_subnormal=False))
def test_a_label_applies_where_its_score_passes_its_thresholds_logit(scores, logit):
    decision, clear = Decision(np.full(3, 1 / (1 + np.exp(-logit)))), abs(scores - logit) > 1e-3
    found = decision.decide(decision.probabilities(scores))
    assert np.array_equal(found[clear], (scores > logit)[clear])


def test_confidence_is_that_of_the_least_sure_answer():
    decision, found = Decision(np.array([0.3, 0.5])), np.array([[0.4, 0.1], [0.2, 0.3]])
    assert decision.names(decision.decide(found), "ab") == [["a"], []]
    assert decision.confidence(found).tolist() == [0.4, 0.7]
    with_a_third = np.array([[1, 0, 1], [0, 0, 0]], bool)
    assert right(with_a_third, decision.decide(found)).tolist() == [False, True]


@pytest.mark.parametrize("y", [LISTS, [*map(set, LISTS)], MATRIX], ids=["lists", "sets", "matrix"])
def test_answers_have_the_form_of_y_also_after_saving(y, tmp_path):
    (model := mdat.Classifier().fit(TEXTS, y)).save(tmp_path)
    for each in (model, mdat.load(tmp_path)):
        found = each.predict(TEXTS)
        assert type(found[0]) is type(y[0]) and all(map(np.array_equal, found, y))
        assert each.score(TEXTS, y) == 1 and each.score(TEXTS, y[::-1]) < 0.5
        assert each.predict_proba(["it crashes, charged twice"]).sum() > 1.5


def test_each_label_is_explained_but_not_one_that_the_domain_never_gets(tmp_path, capsys):
    texts = [*TEXTS, *(f"{text} room" for text in TEXTS)]
    lists = [*LISTS, *([*{*own} - {"card"}] for own in LISTS)]
    model = mdat.Classifier().fit(texts, lists, domains=["bank"] * 60 + ["hotel"] * 60)
    with pytest.raises(ValueError, match="never gets the label 'card'"):
        model.explain("lost my plastic", "hotel", label="card")
    model.save(tmp_path / "model")
    (tmp_path / "bank.txt").write_text("hello it crashes charged twice\n")
    predict.main([str(tmp_path / "model"), str(tmp_path / "bank.txt"), "--explain"])
    out = capsys.readouterr().out
    assert "fee over its absence" in out and "app over its absence" in out


def test_a_frames_columns_keep_their_order():
    frame = pytest.importorskip("pandas").DataFrame(MATRIX, columns=[*TOPICS])
    model = mdat.Classifier().fit(TEXTS, frame)
    assert model.classes_.tolist() == [*TOPICS] and np.array_equal(model.predict(TEXTS), MATRIX)
    assert model.score(TEXTS, frame) == model.score(TEXTS, MATRIX) == 1


def test_cross_val_score_takes_a_matrix_or_lists():
    model, more = mdat.Classifier(), {"error_score": "raise"}
    assert cross_val_score(model, TEXTS, MATRIX, cv=2, scoring="f1_micro", **more).min() > 0.85
    assert cross_val_score(model, TEXTS, LISTS, cv=KFold(2), **more).min() > 0.75
