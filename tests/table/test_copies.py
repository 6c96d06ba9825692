"""Neither repeated rows nor the order of the rows may cost accuracy."""

import csv
import json
import random

import numpy as np
import pytest
from fitting import WORDS, accuracy, fit, table
from hypothesis import given, settings
from hypothesis import strategies as st

import mdat
import train
from experiments import public_tables
from mdat.paper.formats import read_labelled_text

SHARES = {"a": [2, 1], "b": [1, 1]}
ROWS, TEST = [*zip(*table(SHARES, 150, sure=0.6), strict=True)], table(SHARES, 1000, 1, sure=0.6)
ORDERS = {
    "appended": lambda rows, times: rows * times,
    "interleaved": lambda rows, times: [row for row in rows for _ in range(times)],
    "sorted by label": lambda rows, times: sorted(rows * times, key=lambda row: row[1]),
    "sorted by text": lambda rows, times: sorted(rows * times),
    "shuffled": lambda rows, times: random.Random(0).sample(rows * times, times * len(rows)),
    "one row often": lambda rows, times: rows + rows[:1] * 300 * times,
}


@pytest.fixture(scope="module")
def once():
    return accuracy(fit(*zip(*ROWS, strict=True), recipe=WORDS), TEST)


@settings(max_examples=12)
@given(order=st.sampled_from([*ORDERS]), times=st.integers(1, 5))
def test_copies_in_any_order_score_as_the_rows_do_once(once, order, times):
    model = fit(*zip(*ORDERS[order](ROWS, times), strict=True), recipe=WORDS)
    assert accuracy(model, TEST) == pytest.approx(once, abs=2) and once > 80


def test_copies_that_disagree_vote():
    votes = [("x y z", 0, "a")] * 9 + [("x y z", 1, "a")]
    for rows, wins in (votes, 0), ([(text, 1 - label, d) for text, label, d in votes], 1):
        assert fit(*zip(*ROWS, *rows, strict=True)).predict(["x y z"], "a")[0] == [wins]


def films(data):
    texts, labels = read_labelled_text(data / "fdu-mtl/MR.task.train")
    rows = [(text, str(label), "films") for text, label in zip(texts, labels, strict=True)]
    return rows[:400], rows[400:1200]


def stance(data):
    rows = [row for row in public_tables.rows_of("stance", data) if row[2] < "b"]  # two targets
    return ([row[:3] for row in rows if row[3] == tested] for tested in (False, True))


@pytest.mark.slow
@pytest.mark.parametrize(
    "read, order, times",
    [(films, "appended", 4), (films, "one row often", 3), (stance, "appended", 3)],
)
def test_real_tables_lose_nothing_to_copies(read, order, times, real_data, tmp_path):
    def score(model):
        return 100 * model.score([(text, domain) for text, _, domain in test], [r[1] for r in test])

    def from_python(rows):
        texts, labels, domains = zip(*rows, strict=True)
        return score(mdat.Classifier().fit(texts, labels, domains=domains))

    rows, test = read(real_data)
    copied, plain = ORDERS[order](rows, times), from_python(rows)
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *copied])
    train.main([str(tmp_path / "t.csv"), "--no-baselines", "--no-report", f"--out={tmp_path}/m"])
    assert from_python(copied) == pytest.approx(plain, abs=2) and plain > 60
    assert score(mdat.load(tmp_path / "m")) == pytest.approx(plain, abs=2)


def test_a_model_that_does_not_beat_the_commonest_class_says_so(tmp_path, capsys):
    rows = [(f"{n * 7919:x} said", "ab"[n % 5 == 0]) for n in range(20)]
    with pytest.warns(UserWarning, match="does not beat naming the commonest class"):
        mdat.Classifier().fit(*zip(*rows, strict=True))
    np.savetxt(tmp_path / "t.csv", [("text", "label"), *rows], "%s", ",")
    train.main([str(tmp_path / "t.csv"), "--no-baselines"])
    assert "warning: the model does not beat naming the commonest" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [[], ["--cross-validate", "2"], ["--dev-only"]])
def test_copies_do_not_add_to_the_rows_behind_a_score(flags, tmp_path, capsys):
    rows = [(f"{word} {n}", word) for n in range(30) for word in ("good", "bad")]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows * 3])
    train.main([str(tmp_path / "t.csv"), "--no-baselines", "--out", str(tmp_path / "m"), *flags])
    count, out = 60 if "2" in flags else 6, capsys.readouterr().out
    assert json.loads((tmp_path / "m/results.json").read_text())["all_rows"]["rows"] == count
    assert ("6 scored rows are too few" in out) == (count == 6)


def test_the_report_counts_a_domains_different_labelled_rows(tmp_path):
    rows = [(f"{word} {n}", word, d) for d in "ab" for n in range(21) for word in ("good", "bad")]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *rows * 3])
    train.main([str(tmp_path / "t.csv"), "--no-baselines", "--out", str(tmp_path / "m")])
    section = (tmp_path / "m/report.html").read_text("utf-8").partition("What each domain gains")[2]
    assert ">42<" in section and ">126<" not in section
