"""`mdat.Classifier` and `mdat.load`, as scikit-learn and a notebook use them."""

import csv
import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import mdat
import train
from mdat.saved_model import load_model
from mdat.table.frames import listed

ROOT = Path(__file__).parents[2]
ROWS = [
    (f"{start} {phrase} {end}", label, domain)
    for start in ("it", "this one", "mine", "the new one")
    for end in ("", "for me", "so far")
    for domain, fast in (("phones", "good"), ("batteries", "bad"))
    for phrase, label in (
        ("came today", "neutral"),
        ("runs fast", fast),
        ("is great", "good"),
        ("is awful", "bad"),
    )
]
TEXTS, LABELS, DOMAINS = map(list, zip(*ROWS, strict=True))
PAIRS = np.array([TEXTS, DOMAINS], object).T


@pytest.fixture(scope="module")
def model():
    return mdat.Classifier().fit(TEXTS, LABELS, domains=DOMAINS)


@pytest.fixture(params=["pandas", "polars"])
def frames(request):
    return pytest.importorskip(request.param).DataFrame


def test_classes_are_sorted_and_name_the_columns(model):
    assert model.classes_.tolist() == ["bad", "good", "neutral"] != model.model_.labels
    shares = model.predict_proba(TEXTS, DOMAINS)
    assert model.classes_[shares.argmax(1)].tolist() == LABELS == model.predict(PAIRS).tolist()
    assert model.predict(["it runs fast"], domains="batteries").tolist() == ["bad"]
    assert model.predict([]).shape == (0,) and model.predict_proba([]).shape == (0, 3)
    with pytest.raises(NotFittedError):
        clone(model).predict(TEXTS)


def test_a_frame_gives_what_its_columns_give(model, frames, tmp_path):
    frame = frames({"id": range(len(TEXTS)), "Text": TEXTS, "label": LABELS, "domain": DOMAINS})
    expected = model.predict_proba(TEXTS, DOMAINS)
    by_series = mdat.Classifier().fit(frame["Text"], frame["label"], domains=frame["domain"])
    for fitted in (by_series, mdat.Classifier().fit(frame, frame["label"])):
        assert np.array_equal(fitted.predict_proba(frame[["Text", "domain"]]), expected)
    assert np.array_equal(
        model.predict_proba(frame, "phones"), model.predict_proba(TEXTS, "phones")
    )
    fitted.save(str(tmp_path))
    assert load_model(tmp_path).predict(frame)[0] == LABELS
    assert len(load_model(tmp_path).predict(frame[["Text"]])[0]) == len(TEXTS)


def test_unusual_columns_are_named_once_and_remembered(frames, tmp_path):
    frame = frames({"words": TEXTS, "shop": DOMAINS})
    with pytest.raises(ValueError, match=r"no text column 'text' among \['words', 'shop'\]"):
        mdat.Classifier().fit(frame, LABELS)
    with pytest.raises(ValueError, match="no domain column 'store'"):
        mdat.Classifier(text_column="words", domain_column="store").fit(frame, LABELS)
    mdat.Classifier(text_column="words", domain_column="shop").fit(frame, LABELS).save(tmp_path)
    assert mdat.load(tmp_path).predict(frame).tolist() == LABELS


def test_every_kind_of_gap_is_an_unlabelled_row(frames):
    numbers = [None if n % 5 == 0 else len(label) for n, label in enumerate(LABELS)]
    expected = mdat.Classifier().fit(PAIRS, numbers)
    assert expected.classes_.tolist() == [3, 4, 7] and expected.score(PAIRS, numbers) == 1
    column = frames({"y": numbers})["y"]
    nullable = column.convert_dtypes() if hasattr(column, "convert_dtypes") else column
    for y in (column, nullable, np.array(numbers, float)):
        found = mdat.Classifier().fit(PAIRS, y)
        assert np.array_equal(found.predict_proba(PAIRS), expected.predict_proba(PAIRS))
    assert len(expected.predict(frames({"text": ["fine", None]}))) == 2


def test_weights_decide_between_rows_that_disagree(model):
    texts, labels = [*TEXTS, *["so so"] * 2], [*LABELS, "good", "bad"]
    for last, label in (([9, 1], "good"), ([1, 9], "bad")):
        fitted = mdat.Classifier(as_is="labels")
        fitted.fit(texts, labels, sample_weight=[1] * len(TEXTS) + last)
        assert fitted.predict(["so so"]).tolist() == [label]
    more = ["so so", *TEXTS, " "], ["odd", *LABELS, "blank"]
    extra = {"domains": ["x", *DOMAINS, None], "sample_weight": [0] + [1] * (len(TEXTS) + 1)}
    without = mdat.Classifier().fit(*more, **extra)
    assert np.array_equal(without.predict_proba(PAIRS), model.predict_proba(PAIRS))


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ("one text", ["a"], {}, "not one text"),
        (["a", 2], ["a", "b"], {}, "row 1 is 2, not a string"),
        ({"text": ["a"]}, ["a"], {}, "X is a dict"),
        (["a", "b"], ["a"], {}, "2 texts, but 1 labels"),
        (["a", "b"], ["a", "a"], {}, "two classes"),
        (["a", "b"], ["a", "b"], {"sample_weight": [1, -1]}, "not negative"),
        ([], [], {}, "no rows"),
    ],
)
def test_bad_input_is_named(X, y, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mdat.Classifier().fit(X, y, **options)


@pytest.mark.slow
def test_pipelines_and_searches_keep_the_domains(frames):
    frame = frames({"text": TEXTS, "domain": DOMAINS})
    pipeline = make_pipeline(FunctionTransformer(), mdat.Classifier())
    assert cross_val_score(pipeline, frame, LABELS, cv=2, error_score="raise").min() > 0.95
    grid = {"classifier__domain_column": ["", "domain"]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    assert search.fit(frame, LABELS).best_params_ == {"classifier__domain_column": "domain"}


class FromNumbers(mdat.Classifier):
    """scikit-learn's checks make numbers. This spells each row of them as a text."""

    def fit(self, X, y, *, domains=None, sample_weight=None):
        return super().fit(self.spelled(X), y, sample_weight=sample_weight)

    def _probabilities(self, X, domains):
        return super()._probabilities(self.spelled(X), domains)

    def spelled(self, X):
        rows = np.array(listed(X), float)
        return [" ".join(f"{n}x{np.floor(2 * v):g}" for n, v in enumerate(row)) for row in rows]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags


# The others are about a matrix of numbers (its width, sparseness, NaN or dtype), or ask that NaN
# be refused as a label, or that a weight of 2 equal a repeated row, which would change the idf.
CHECKS = """
estimator_cloneable estimator_repr no_attributes_set_in_init
do_not_raise_errors_in_init_or_set_params parameters_default_constructible get_params_invariance
set_params mixin_order valid_tag_types estimators_unfitted estimators_fit_returns_self
estimators_overwrite_params dont_overwrite_parameters dict_unchanged fit_score_takes_y
fit_idempotent fit_check_is_fitted pipeline_consistency estimators_pickle readonly_memmap_input
requires_y_none supervised_y_2d classifiers_classes classifiers_one_label
classifiers_regression_target classifier_data_not_an_array methods_sample_order_invariance
methods_subset_invariance sample_weights_list sample_weights_shape sample_weights_not_an_array
sample_weights_not_overwritten all_zero_sample_weights_error
""".split()


@pytest.mark.parametrize("name", CHECKS)
def test_scikit_learns_own_check(name):
    if sklearn.__version__.startswith(("1.5.", "1.6.", "1.7.")) and not hasattr(
        estimator_checks, f"check_{name}"
    ):
        pytest.skip("this older scikit-learn lacks it")
    getattr(estimator_checks, f"check_{name}")("Classifier", FromNumbers())


def test_the_command_and_the_estimator_save_the_same_folder(tmp_path):
    rows = ROWS + [(f"{text} too", None, "tablets") for text in TEXTS]
    for name, part in (("rows.csv", rows), ("test.csv", [("so great", "good", "phones")])):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label", "domain"), *part])
    flags = tmp_path / "rows.csv", "--test", tmp_path / "test.csv", "--out", tmp_path / "command"
    train.main([*map(str, flags), "--seed", "3", "--no-baselines"])
    texts, labels, domains = zip(*rows, strict=True)
    mdat.Classifier(random_state=3).fit(texts, labels, domains=domains).save(tmp_path / "python")
    saved = list((tmp_path / "python").glob("[!.]*"))
    assert len(saved) == 2
    for path in saved:
        assert path.read_bytes() == (tmp_path / "command" / path.name).read_bytes()


def test_a_pickle_is_about_the_size_of_the_folder(model, tmp_path):
    for number, one in enumerate((model, mdat.load(ROOT / "tests/model-v1"))):
        expected = one.predict_proba(TEXTS * 20)
        one.save(folder := tmp_path / str(number))
        content = pickle.dumps(one)
        assert len(content) < 1.2 * sum(path.stat().st_size for path in folder.iterdir()) + 20_000
        for again in (pickle.loads(content), mdat.load(folder)):
            assert np.array_equal(again.predict_proba(TEXTS * 20), expected)


def test_threads_share_a_model_that_has_not_yet_answered(model, tmp_path):
    model.save(tmp_path)
    fresh, parts = mdat.load(tmp_path), [PAIRS[n:].repeat(n % 4 * 5 + 1, 0) for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(fresh.predict_proba, parts))
    assert all(map(np.array_equal, found, map(model.predict_proba, parts)))


def test_numbers_are_scored_against_a_files_labels():
    numbers = [len(label) for label in LABELS]
    model = mdat.Classifier().fit(PAIRS, [*map(str, numbers)])
    assert model.score(PAIRS, numbers) == model.score(PAIRS, [*map(str, numbers)]) == 1


def test_weights_that_sum_to_one_give_the_model_of_no_weights(model):
    scaled = mdat.Classifier().fit(PAIRS, LABELS, sample_weight=np.full(len(PAIRS), 1 / 128))
    np.testing.assert_allclose(scaled.predict_proba(PAIRS), model.predict_proba(PAIRS), atol=1e-5)


def test_a_frame_without_its_domain_or_not_yet_computed_is_named(model):
    frame = pytest.importorskip("polars").DataFrame({"text": TEXTS, "shop": DOMAINS})
    with pytest.warns(UserWarning, match="no domain column"):
        model.predict(frame)
    with pytest.raises(TypeError, match="collect"):
        model.predict(frame.lazy())


def test_two_spellings_are_one_label_as_in_the_command(model):
    labels = [label.title() if n % 5 == 4 else label for n, label in enumerate(LABELS)]
    found = mdat.Classifier().fit(PAIRS, labels)
    assert np.array_equal(found.predict_proba(PAIRS), model.predict_proba(PAIRS))
    assert found.score(PAIRS, labels) == 1


def test_markup_is_read_as_its_text_but_not_by_a_model_that_trained_on_markup(model):
    plain, marked = ["it is great"], ["<div style='awful'>it is <b>great</b></div>"]
    assert np.array_equal(model.predict_proba(marked), model.predict_proba(plain))
    old = mdat.load(ROOT / "tests/released/format-3/linear")
    assert not np.allclose(old.predict_proba(marked), old.predict_proba(plain))


def test_classes_need_no_rows():
    classes = {"billing": "an invoice or a refund", "shipping": "a late parcel"}
    model = clone(mdat.Classifier(classes=classes)).fit(["my parcel is lost", "refund me now"])
    assert model.predict(["a wrong invoice", "the parcel"]).tolist() == ["billing", "shipping"]
    found = model.evaluate(["my parcel is lost"], [None])
    assert found.results["average"] is None and "no measured accuracy" in str(found)


def test_evaluate_gives_the_commands_results_model_and_report(tmp_path):
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *ROWS])
    train.main([str(tmp_path / "rows.csv"), "--out", str(tmp_path / "model"), "--no-report"])
    expected = json.loads((tmp_path / "model/results.json").read_text())
    found = (model := mdat.Classifier()).evaluate(PAIRS, LABELS)
    for name in ("split", "average", "domains", "baselines", "leads", "calibration_error"):
        assert found.results[name] == expected[name]
    saved = mdat.load(tmp_path / "model")
    assert np.array_equal(model.predict_proba(PAIRS), saved.predict_proba(PAIRS))
    assert "baseline" in str(found) and "batteries" in found._repr_html_()
    assert b"came today" not in pickle.dumps(model)


def test_an_update_has_its_before_and_after_and_remembers_what_was_measured(model):
    rows = [(text, label) for text, label, domain in ROWS if domain == "batteries"]
    texts, labels = zip(
        *((f"{t} then", {"good": "bad", "bad": "good"}.get(y, y)) for t, y in rows), strict=True
    )
    new = model.updated(texts, labels, domains="odd", at_random=[True] * len(texts))
    scores = new.evaluation_.results["domains"]["odd"]
    assert scores["before"] < 60 < 80 < scores["accuracy"] and "gain is +" in str(new.evaluation_)
    assert new.new_domains_["odd"].measured_rows == len(texts)
    assert b"came today" not in pickle.dumps(new)
    with pytest.raises(ValueError, match="2 domains"):
        model.updated(texts, labels)


def test_rows_with_no_domain_train_and_answer_for_rows_that_name_none():
    domains = [None if domain == "batteries" else domain for domain in DOMAINS]
    model = mdat.Classifier().fit(TEXTS, LABELS, domains=domains)
    with warnings.catch_warnings(action="error"):
        assert model.predict(["it runs fast"] * 2, [None, "phones"]).tolist() == ["bad", "good"]


@pytest.mark.slow
@pytest.mark.parametrize("folds", [0, 2])
def test_evaluate_leaves_out_rows_of_no_weight(folds):
    plain, more = mdat.Classifier(), mdat.Classifier()
    options = {"cross_validate": folds, "baselines": False}
    expected = plain.evaluate(TEXTS, LABELS, domains=DOMAINS, **options)
    rows = [*TEXTS, "so so", " "], [*LABELS, "odd", "good"]
    weights = [1] * len(TEXTS) + [0, 1]
    found = more.evaluate(*rows, domains=[*DOMAINS, "x", "y"], sample_weight=weights, **options)
    assert found.results["domains"] == expected.results["domains"]
    assert np.array_equal(more.predict_proba(PAIRS), plain.predict_proba(PAIRS))
