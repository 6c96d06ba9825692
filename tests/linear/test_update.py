"""`train.py --from` and `updated`: more rows for a saved model, without its earlier ones."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from fitting import EVEN, WORDS, accuracy, fit, table

import mdat
import train
from mdat.cli import update as command
from mdat.linear.update import Updater, update
from mdat.model.loaded import Loaded
from mdat.table.table import Table

pytestmark = pytest.mark.filterwarnings("ignore:Training ")
USUAL = {"is great": "good", "is awful": "bad"}


def rows(domain, phrases):
    return [
        (f"{start} {phrase} {end}", label, domain)
        for start in ("it", "this one", "mine", "the new one", "ours", "hers")
        for end in ("", "for me", "so far", "I think", "today", "again")
        for phrase, label in phrases.items()
    ]


def split(table):
    return [(text, domain) for text, _, domain in table], [row[1] for row in table]


PHONES = rows("phones", USUAL | {"runs fast": "good", "feels cheap": "bad"})
OLD = PHONES + rows("batteries", USUAL | {"runs fast": "bad"})
NEW = "--new-class", "request"
TEXTS = ["it runs fast", "mine leaks", "", "please refund it", "qu\xe9 bueno"]


class Lengths:
    def encode(self, texts):
        return np.array([[len(text) / 9, text.count("a"), 1] for text in texts], "f")

    encode_cached = encode


@pytest.fixture(scope="module")
def old():
    return mdat.Classifier().fit(*split(OLD))


def assert_unchanged(old, new, domains):
    columns = np.searchsorted(new.classes_, old.classes_)
    for domain in domains:
        expected = old.predict_proba(TEXTS, domain)
        assert np.allclose(new.predict_proba(TEXTS, domain)[:, columns], expected, atol=1e-5)


@pytest.mark.parametrize("encoder", [None, Lengths()])
@pytest.mark.parametrize(
    "phrases",
    [
        {"leaks": "bad", "pours well": "good"},
        {"leaks": "bad", "pours well": "good", "please refund": "request"},
        {"please refund": "request", "where is": "question"},
    ],
)
def test_a_new_domain_is_learned_and_changes_no_other(phrases, encoder):
    old = Loaded(fit(*zip(*OLD, strict=True), encoder=encoder))
    X, y = split(rows("kettles", phrases))
    new = old.updated(X, y, new_classes=["request", "question"])
    assert new.score(X, y) == 1 > old.score(X, y)
    assert new.domains_ == ["phones", "batteries", "kettles"] != old.domains_
    assert_unchanged(old, new, ["phones", "batteries", None])
    if "leaks" in phrases and not encoder:  # what only the earlier rows taught
        assert new.predict([*USUAL], "kettles").tolist() == [*USUAL.values()]
    why = new.explain("mine leaks", "kettles")
    assert sum(part.total for part in why.parts) == pytest.approx(why.score, abs=1e-4)


def test_rows_of_one_new_class_do_not_take_over_their_domain(old, tmp_path):
    X, y = split(rows("Phones ", {"needs a refund please": "request"}))
    old.updated(X, y, new_classes=["request"]).save(tmp_path)
    new = mdat.load(tmp_path)
    assert new.classes_.tolist() == ["bad", "good", "request"] and new.domains_ == old.domains_
    assert new.score(X, y) == new.score(*split(OLD)) == 1
    assert_unchanged(old, new, ["batteries", None])
    # A second update may give the class to another domain.
    X, y = split(rows("batteries", {"needs a refund please": "REQUEST"}))
    again = new.updated(X, y)
    assert set(again.predict(X)) == {"request"}
    assert_unchanged(new, again, ["phones", None])


def test_a_few_rows_teach_a_word_or_start_a_domain(old):
    few = [("it leaks", "bad", "phones"), ("it shines", "good", "phones")]
    few += [("it hums", "good", "fans"), ("it rattles", "bad", "fans"), ("what", None, "pens")]
    new = old.updated(*split(few))
    assert new.predict(["leaks", "shines", "feels cheap"], "phones").tolist() == [
        "bad",
        "good",
        "bad",
    ]
    assert new.predict(["hums", "rattles", "is awful"], "fans").tolist() == ["good", "bad", "bad"]
    assert new.domains_ == ["phones", "batteries", "fans"]


def test_a_domain_that_had_no_labels_can_be_given_some():
    extra = [(text, None, name) for name in ("pens", "fans") for text, _, _ in PHONES]
    old = mdat.Classifier().fit(*split(OLD + extra))
    X, y = split(rows("fans", {"hums": "good", "rattles": "bad"}))
    new = old.updated(X, y)
    assert new.score(X, y) == 1 and new.model_.unlabelled_domains == ["pens"]
    assert_unchanged(old, new, ["pens", "phones", "batteries", None])


def test_the_vocabulary_tells_how_many_texts_held_an_ngram(old):
    vocabulary = old.model_.backend.ngrams
    features = np.concatenate([e.features for e in vocabulary.entries(row[0] for row in OLD)])
    assert np.array_equal(vocabulary.holders, np.bincount(features)) and vocabulary.texts == len(
        OLD
    )


def test_rows_that_cannot_be_used_are_refused(old):
    with pytest.raises(ValueError, match="2 domains"):
        old.updated(["a"], ["good"])
    with pytest.raises(ValueError, match="label"):
        old.updated(["a"], [None], domains="phones")
    with pytest.raises(ValueError, match="no class 'superb'"):
        old.updated(["a", "b"], ["superb", "odd"], domains="phones", new_classes=["odd"])


def test_a_class_is_found_from_its_name_and_a_few_rows_and_takes_few_others():
    texts, labels, domains = table({"a": [1] * 5}, 400, sure=0.9, words=6)
    old = Loaded(
        fit(*zip(*(r for r in zip(texts, labels, domains, strict=True) if r[1]), strict=True))
    )
    few = [text for text, label in zip(texts, labels, strict=True) if not label][:8]
    new = old.updated(few, [0] * 8, new_classes={0: "refunds"})
    X, y, _ = map(np.array, table({"a": [1] * 5}, 500, 1, sure=0.9, words=6))
    assert new.score(X[y == 0], y[y == 0]) > 0.75 and new.predict(["refunds"]) == [0]
    assert new.score(X[y > 0], y[y > 0]) > old.score(X[y > 0], y[y > 0]) - 0.03


def test_a_class_that_cannot_be_found_is_refused_with_the_command_that_retrains(tmp_path, refusal):
    fit(*table(EVEN), recipe=WORDS).save(model := tmp_path / "model")
    noise = [(text, "odd", "a") for text in table(EVEN, 15, seed=1)[0][:15]]  # like any other rows
    flags = write(tmp_path / "odd.csv", noise), "--from", model, "--out", model, "--overwrite"
    assert "--new-class" in refusal(train.main, *flags)
    assert "train.py EARLIER_FILES" in refusal(train.main, *flags, "--new-class", "odd")
    assert len(mdat.load(model).classes_) == 2


def test_several_labels_a_row_are_learned_with_a_new_label_and_a_new_domain():
    phrases = {"is great": ["good"], "is late": ["late"], "is great but late": ["good", "late"]}
    old = mdat.Classifier().fit(*split(rows("phones", phrases | {"is here": []})))
    X, y = split(rows("fans", {"hums": ["good"], "hums, refund it": ["good", "cash"], "spins": []}))
    new = old.updated(X, y, new_classes=["cash"])
    answers = new.predict(["hums", "hums, refund it", "spins", "is late"], "fans")
    assert [*map(set, answers)] == [{"good"}, {"good", "cash"}, set(), {"late"}]
    assert [*map(set, new.predict(["is great, refund it"], "phones"))] == [{"good"}]
    assert len(set(new.next_to_label([f"text {n}" for n in range(20)], 6, domains="fans"))) == 6


def test_a_model_of_names_alone_leads_into_a_round_of_labels():
    X, y = split(rows("shop", {"is late": "delivery", "needs a refund": "refund", "hums": "fault"}))
    old = mdat.Classifier(classes=["delivery", "refund", "fault"]).fit(X, [None] * len(X))
    assert old.new_domains_["shop"].expected_accuracy is None
    places = old.next_to_label(X, 40)
    new = old.updated([X[n] for n in places], [y[n] for n in places], at_random=[True, False] * 20)
    assert new.score(X, y) == 1 and new.new_domains_["shop"].measured_rows == 20


def write(path, table, columns=("text", "label", "domain")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *(row[: len(columns)] for row in table)])
    return path


def test_the_command_scores_every_new_row_and_saves_what_python_would(old, tmp_path, capsys):
    old.save(tmp_path / "old")
    table = rows("kettles", {"leaks": "bad", "pours well": "good", "please refund": "request"})
    more = write(tmp_path / "kettles.csv", table, ("text", "label"))
    train.main([*map(str, (more, "--from", tmp_path / "old", "--out", tmp_path / "new")), *NEW])
    assert "New classes: request\nNew domains: kettles\n" in capsys.readouterr().out
    scores = json.loads((tmp_path / "new/results.json").read_text())["domains"]["kettles"]
    assert scores["rows"] == len(table) and scores["before"] < scores["accuracy"] == 100
    old.updated(*split(table), new_classes=["request"]).save(tmp_path / "python")
    (weights,) = (tmp_path / "python").glob("weights-*")
    assert (tmp_path / "new" / weights.name).exists()

    few = write(tmp_path / "few.csv", table[:2])
    train.main([*map(str, (few, "--from", tmp_path / "old"))])
    assert "Not scored" in capsys.readouterr().out


def test_test_rows_that_either_model_has_learned_are_set_aside(old, tmp_path, capsys):
    old.save(tmp_path / "old")
    more, fresh = rows("phones", {"leaks": "bad"})[:5], rows("phones", {"is great indeed": "good"})
    files = write(tmp_path / "more.csv", more), write(tmp_path / "test.csv", OLD + more + fresh)
    train.main([*map(str, (files[0], "--from", tmp_path / "old", "--test", files[1]))])
    out = capsys.readouterr().out
    assert f"{len(OLD) + 5} test rows" in out and ["phones", "36"] in [
        line.split()[:2] for line in out.split("\n")
    ]
    stored = b"".join(file.read_bytes() for file in (tmp_path / "old").iterdir())
    assert b"runs fast" not in stored


def test_an_update_in_place_starts_from_the_one_that_it_waited_for(old, tmp_path, monkeypatch):
    old.save(model := tmp_path / "model")
    locked = command.out_folder

    def after_another(*flags):
        old.updated(*split(rows("fans", USUAL)[:4])).save(model)
        return locked(*flags)

    monkeypatch.setattr(command, "out_folder", after_another)
    more = write(tmp_path / "more.csv", rows("pens", USUAL)[:4])
    train.main([*map(str, (more, "--from", model, "--out", model, "--overwrite"))])
    assert mdat.load(model).domains_ == ["phones", "batteries", "fans", "pens"]


def test_a_large_update_is_scored_by_one_more_fit(old, monkeypatch):
    fits, real = [], Updater.fit
    monkeypatch.setattr("mdat.linear.measure.ENOUGH", 10)
    monkeypatch.setattr(Updater, "fit", lambda *given: fits.append(1) or real(*given))
    old.updated(*split(rows("phones", {"leaks": "bad", "shines": "good"})))
    assert len(fits) == 2


def test_the_command_refuses_in_one_line(old, tmp_path, refusal):
    old.save(model := tmp_path / "old")
    more, network = write(tmp_path / "more.csv", PHONES), Path(__file__).parents[1] / "model-v1"
    bare = write(tmp_path / "bare.csv", PHONES, ("text",))
    assert "pass --overwrite" in refusal(train.main, more, "--from", model, "--out", model)
    assert "is a network" in refusal(train.main, more, "--from", network)
    assert "no finished model" in refusal(train.main, more, "--from", tmp_path)
    assert "no label column" in refusal(train.main, bare, "--from", model)


def test_labels_of_the_rows_that_a_model_doubts_do_not_undo_it():
    old = fit(*table(EVEN, 400, words=150), recipe=WORDS)
    pool, test = (table({"c": [1, 1]}, 500, seed, words=150) for seed in (1, 9))
    guesses, shares = old.predict(pool[0], pool[2])
    doubted = np.argsort(shares.max(1))
    wrong = (np.array(guesses) != pool[1])[doubted]
    chosen = [*doubted[wrong][:15], *doubted[~wrong][:15]]  # on these, it is no better than chance
    new = update(old, Table.of(*([column[row] for row in chosen] for column in pool)), WORDS).model
    assert accuracy(new, test) > accuracy(old, test) - 4 > 90
