"""The default recipe: its fit, and the command around it. All data is generated."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from fitting import EVEN, WORDS, accuracy, fit, joined, predicted, table, unlabelled
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import train
from mdat import data
from mdat.cli.benchmark import counts_table
from mdat.errors import UserError
from mdat.linear.calibration import factors
from mdat.linear.features import Vocabulary
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import DEFAULT
from mdat.paper import generated
from mdat.report import baseline, scores
from mdat.saved_model import load_model

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def fitted():
    return fit(*table({"a": [3, 1, 1], "b": [1, 1, 3]}))


def test_a_score_is_its_shared_terms_plus_its_private_terms_plus_a_bias(fitted):
    model, text = fitted, "c0w1 c2w3 c1w4 unknown"
    (entries,), slots = model.backend.ngrams.entries([text]), model.slots(["b"])
    shared, private = (
        np.bincount(c, a, 3) for _, c, a in model.backend.linear.terms(entries, slots)
    )
    total = (shared + private + model.backend.linear.bias[slots[0]])[None]
    (odds,) = np.exp(total * factors(total, model.backend.linear.calibration[slots[0]]))
    assert shared.any() and private.any()
    assert model.predict([text], "b")[1][0] == pytest.approx(odds / odds.sum(), abs=1e-6)


def test_domains_share_when_they_agree_and_keep_apart_when_they_do_not():
    many = dict.fromkeys("abcdefghij", (1, 1))
    rows, test = table(many, 12, words=25), table(many, 100, 1, words=25)
    pooled = fit(*rows[:2], recipe=WORDS)
    together = accuracy(pooled, [*test[:2], None])
    assert accuracy(fit(*rows, recipe=WORDS), test) > together - 2 > 75

    flipped = partial(table, EVEN, meaning=lambda domain, label: label ^ (domain == "b"))
    assert accuracy(fit(*flipped()), flipped(seed=1)) > 90


def test_a_large_domain_keeps_to_its_labels_and_a_small_one_can_receive_another():
    rows = joined(table({"a": [1, 1, 0], "b": [0, 1, 1]}, sure=1), table({"small": [1, 1, 0]}, 4))
    model = fit(*rows, recipe=WORDS)
    assert model.predict(["c2w1 c2w2 c2w3 c2w4"], "small")[0] == [2]
    assert model.predict(["c2w1 c2w2 c1w3"] * 2, ["a", "b"])[0] == [1, 2]


def test_many_classes_are_learnt_from_their_nearest_rivals():
    shares = {"a": [1] * 25}
    assert accuracy(fit(*table(shares, 500, words=3)), table(shares, 300, 1, words=3)) > 88


def test_the_metric_moves_the_predictions_towards_a_rare_class():
    make = partial(table, {"a": [12, 1]}, sure=0.4)
    rows, test = make(1500), make(4000, 1)
    found = [
        predicted(fit(*rows, recipe=replace(WORDS, metric=m)), test)
        for m in ("accuracy", "macro-f1")
    ]
    truth = np.array(test[1])
    assert scores.accuracy(truth, found[0]) > scores.accuracy(truth, found[1])
    assert scores.macro_f1(truth, found[1]) > scores.macro_f1(truth, found[0]) + 3


def test_confidence_is_calibrated_and_held_out_rows_do_not_vouch_for_their_copies():
    rows, test = table(EVEN, 400, sure=0.4), table(EVEN, 3000, 1, sure=0.4)
    found = fit(*joined(rows, rows, unlabelled(table(EVEN, 2))), recipe=WORDS)
    probabilities = found.predict(test[0], test[2])[1]
    assert scores.calibration_error(np.array(test[1]), probabilities) < 3
    held_out = scores.accuracy(np.array(rows[1]), found.training.held_out[:800].argmax(1))
    assert held_out == pytest.approx(accuracy(found, test), abs=4)
    assert len(found.training.held_out) == 1600


def test_a_weight_of_zero_drops_a_row_and_a_large_one_wins_a_conflict():
    rows, wrong = table(EVEN, 60), [["x y z"] * 2, [0, 1], ["a"] * 2]
    plain = fit(*rows).predict(rows[0], rows[2])[1]
    dropped = fit(*joined(rows, wrong), [1] * 120 + [0, 0])
    assert np.array_equal(dropped.predict(rows[0], rows[2])[1], plain)
    for label, weights in enumerate(([9, 1], [1, 9])):
        model = fit(*joined(rows, wrong), [1] * 120 + weights)
        assert model.predict(["x y z"], "a")[0] == [label]


row = st.tuples(st.text("ab !", max_size=6), st.sampled_from("xyz") | st.none(), st.integers(0, 2))


@given(st.lists(row, max_size=8))
def test_any_tiny_table_gives_probabilities(rows):
    texts, labels, domains = zip(("one", "x", 0), ("two", "y", 0), *rows, strict=True)
    model = fit(texts, labels, domains)
    assert model.labels == sorted(set(labels) - {None})
    assert model.predict(texts, domains)[1].sum(1) == pytest.approx(1, abs=1e-5)


def test_what_cannot_be_fitted_is_refused():
    with pytest.raises(UserError, match="two classes"):
        fit(["a", "b"], ["x", None])
    with pytest.raises(UserError, match="no words"):
        fit(["", " "], ["x", "y"])
    with pytest.raises(ValueError, match="one length"):
        fit(["a"], ["x", "y"])


def test_a_model_keeps_at_most_its_weights_and_the_ones_that_matter():
    rows = table(EVEN)
    model = fit(*rows, recipe=replace(WORDS, weights=50))
    assert len(model.backend.linear.shared.values) + len(model.backend.linear.private.values) == 50
    assert accuracy(model, table(EVEN, seed=1)) > 90


def test_a_saved_model_predicts_the_same_from_threads_and_with_only_numpy(fitted, tmp_path):
    texts = table(EVEN, 20)[0]
    expected = fitted.predict(texts, "a")[1]
    fitted.save(str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(partial(load_model(tmp_path).predict, domain="a"), [texts] * 8)
    assert all(np.array_equal(probabilities, expected) for _, probabilities in found)
    code = "import sys; sys.modules.update(torch=None, scipy=None, sklearn=None)\n"
    code += f"from mdat.saved_model import load_model; load_model({str(tmp_path)!r}).predict(['a'])"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_the_baselines_are_the_pipelines_that_they_claim_to_be():
    texts, labels, domains = map(np.array, table({"a": [4, 1, 1], "b": [1, 1, 4]}, sure=0.4))
    known, new = np.arange(0, 400, 2), np.arange(1, 400, 2)
    found = baseline.peer_predictions(texts, labels, (domains == "b") * 1, known, new)

    def pipeline(weight, known, new):
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        model = make_pipeline(make_union(words, characters), LinearSVC(C=0.5, class_weight=weight))
        return model.fit(texts[known], labels[known]).predict(texts[new]).tolist()

    for weight, suffix in ((None, ""), ("balanced", ", balanced")):
        assert found["pooled" + suffix].tolist() == pipeline(weight, known, new)
        own = pipeline(weight, known[:100], new[:100]) + pipeline(weight, known[100:], new[100:])
        assert found["per domain" + suffix].tolist() == own


@pytest.fixture
def file(tmp_path):
    rows = zip(*joined(table(EVEN, 60), [["only once"], ["lone"], ["a"]]), strict=True)
    (tmp_path / "t.csv").write_text(
        "text,label,domain\n" + "".join("{},{},{}\n".format(*r) for r in rows)
    )
    return tmp_path / "t.csv"


def run(out, *flags):
    train.main([*map(str, flags), "--out", str(out)])
    return json.loads((out / "results.json").read_text())


def test_the_saved_model_is_refitted_to_all_rows_but_never_to_a_test_file(file, tmp_path, capsys):
    results = run(tmp_path / "m", file)
    out, err = capsys.readouterr()
    assert "the saved one is refitted to all 121" in out and "no test row: 'lone'" in err
    assert results["runs"][0]["refitted"] and "liblinear" in results["runs"][0]["solver"]
    texts = [line.split(",")[0] for line in file.read_text().splitlines()[1:]]
    assert np.array_equal(
        load_model(tmp_path / "m").backend.ngrams.hashes, Vocabulary.fit(texts, DEFAULT).hashes
    )

    (tmp_path / "test.csv").write_text("text,label,domain\nqq,0,a\nc1w1 c1w2,1,elsewhere\n")
    assert not run(tmp_path / "n", file, "--test", tmp_path / "test.csv")["runs"][0]["refitted"]
    assert not len(next(load_model(tmp_path / "n").backend.ngrams.entries(["qq"])).values)


@pytest.fixture
def few_rows(monkeypatch):
    monkeypatch.setattr(generated, "ROWS", {"train": 240, "test": 160, "unlabel": 60})


def test_a_benchmark_reads_no_target_label_or_test_text_and_keeps_its_model(few_rows, tmp_path):
    reviews, found = data.load_amazon(generated.DOMAINS, sample=True), []
    for _ in range(2):
        rows = counts_table(reviews.adaptation("cars"), generated.DOMAINS)
        found.append(LinearLearner().fit(rows, rows.seen).answer(rows, rows.splits.test).argmax(1))
        for splits in (reviews.labelled, reviews.large):
            splits["cars"] = replace(splits["cars"], labels=1 - splits["cars"].labels)
    assert np.array_equal(*found) and len(set(found[0])) == 2

    results = run(tmp_path, "--sample", "--benchmark", "fdu")
    model, test = load_model(tmp_path / "seed-0"), generated.reviews("cars", "test")
    assert results["domains"]["cars"]["accuracy"] == pytest.approx(accuracy(model, [*test, "cars"]))
    files = data.read_fdu(generated.DOMAINS, sample=True).values()
    seen = [text for file in files for text in file.train[0] + file.unlabelled]
    assert np.array_equal(model.backend.ngrams.hashes, Vocabulary.fit(seen, DEFAULT).hashes)
