"""`train.py --from` and `updated`: more rows for a saved model, without its earlier ones."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from fitting import EVEN, WORDS, accuracy, fit, table

import mdat
import train
from experiments import updating
from mdat.errors import UserError
from mdat.linear.update import update
from mdat.model.loaded import Loaded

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
TEXTS = ["it runs fast", "mine leaks", "", "please refund it", "qu\xe9 bueno"]


class Lengths:
    def encode(self, texts):
        return torch.tensor([[len(text) / 9, text.count("a"), 1] for text in texts])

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
    new = old.updated(X, y)
    assert new.score(X, y) == 1 > old.score(X, y)
    assert new.domains_ == ["phones", "batteries", "kettles"] != old.domains_
    assert_unchanged(old, new, ["phones", "batteries", None])
    if "leaks" in phrases and not encoder:  # what only the earlier rows taught
        assert new.predict([*USUAL], "kettles").tolist() == [*USUAL.values()]
    why = new.explain("mine leaks", "kettles")
    assert sum(part.total for part in why.parts) == pytest.approx(why.score, abs=1e-4)


def test_rows_of_one_new_class_do_not_take_over_their_domain(old, tmp_path):
    X, y = split(rows("Phones ", {"needs a refund please": "request"}))
    old.updated(X, y).save(tmp_path)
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
    few = [("it leaks", "bad", "phones"), ("it shines", "good", "phones"), ("", "odd", "x")]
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
    with pytest.raises(UserError, match="each new row needs its domain"):
        old.updated(["a"], ["good"])
    with pytest.raises(UserError, match="no labels"):
        old.updated(["a"], [None], domains="phones")


def write(path, table, columns=("text", "label", "domain")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *(row[: len(columns)] for row in table)])
    return path


def test_the_command_scores_every_new_row_and_saves_what_python_would(old, tmp_path, capsys):
    old.save(tmp_path / "old")
    table = rows("kettles", {"leaks": "bad", "pours well": "good", "please refund": "request"})
    more = write(tmp_path / "kettles.csv", table, ("text", "label"))
    train.main([*map(str, (more, "--from", tmp_path / "old", "--out", tmp_path / "new"))])
    assert "New classes: request\nNew domains: kettles\n" in capsys.readouterr().out
    scores = json.loads((tmp_path / "new/results.json").read_text())["domains"]["kettles"]
    assert scores["rows"] == len(table) and scores["before"] < scores["accuracy"] == 100
    old.updated(*split(table)).save(tmp_path / "python")
    (weights,) = (tmp_path / "python").glob("weights-*")
    assert (tmp_path / "new" / weights.name).exists()

    few, test = write(tmp_path / "few.csv", table[:5]), write(tmp_path / "test.csv", OLD)
    train.main([*map(str, (few, "--from", tmp_path / "old"))])
    assert "Not scored" in capsys.readouterr().out
    train.main([*map(str, (few, "--from", tmp_path / "old", "--test", test))])
    assert ["phones", "144", "100.00", "100.00"] in map(
        str.split, capsys.readouterr().out.split("\n")
    )


def test_the_command_refuses_in_one_line(old, tmp_path, refusal):
    old.save(model := tmp_path / "old")
    more, network = write(tmp_path / "more.csv", PHONES), Path(__file__).parents[1] / "model-v1"
    bare = write(tmp_path / "bare.csv", PHONES, ("text",))
    assert "pass --overwrite" in refusal(train.main, more, "--from", model, "--out", model)
    assert "is a network" in refusal(train.main, more, "--from", network)
    assert "no finished model" in refusal(train.main, more, "--from", tmp_path)
    assert "no label column" in refusal(train.main, bare, "--from", model)
    assert "--epochs does not go" in refusal(train.main, more, "--from", model, "--epochs", 2)


@pytest.mark.slow
def test_the_study_leaves_earlier_domains_as_they_were(small, tmp_path):
    updating.main(["--sample", "--dev-only", "--tables", "uci", "--out", str(tmp_path)])
    (run,) = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert [case["kind"] for case in run["cases"]] == [*["domain"] * 3, "rows", "skewed"]
    assert all(case["before"] == case["after"] > 60 for case in run["cases"][:3])


def test_labels_of_the_rows_that_a_model_doubts_do_not_undo_it():
    old = fit(*table(EVEN, 400, words=150), recipe=WORDS)
    pool, test = (table({"c": [1, 1]}, 500, seed, words=150) for seed in (1, 9))
    guesses, shares = old.predict(pool[0], pool[2])
    doubted = np.argsort(shares.max(1))
    wrong = (np.array(guesses) != pool[1])[doubted]
    chosen = [*doubted[wrong][:15], *doubted[~wrong][:15]]  # on these, it is no better than chance
    new = update(old, *([column[row] for row in chosen] for column in pool), recipe=WORDS)
    assert accuracy(new, test) > accuracy(old, test) - 4 > 90
