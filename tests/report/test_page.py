"""What the page says of answers that are made by hand, with no training."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_page import Page, evaluation_of
from sklearn.metrics import precision_recall_fscore_support

from mdat.errors import UserError
from mdat.linear.expectation import Expectation
from mdat.model.model import DomainGains
from mdat.report.training import training_page

TRUTH, GUESS = np.array([0, 1, 1, 1, 2]), np.array([0, 0, 0, 1, 2])


def shown(evaluation, quotes=False, **given):
    page = training_page(evaluation, **given)
    return Page((page.with_quotes() if quotes else page).html)


@settings(max_examples=8)
@given(st.text(st.characters() | st.sampled_from("<>&\"'{}%\ud800\u202e"), max_size=20))
def test_any_string_stays_text_wherever_it_stands(text):
    marked = [f"<i>{text}{n}" for n in range(5)]
    expected = {marked[4]: Expectation(reason="why")}
    run = evaluation_of(TRUTH, GUESS, marked[:3], marked[:2] * 2 + marked[:1], marked, marked)
    run.model.new_domains = expected
    page = training_page(replace(run, warnings=marked), marked[0]).with_quotes().html
    assert "<i>" not in page and "\u202e" not in page and page.encode()


def test_a_row_is_named_by_file_and_line_and_quoted_only_on_request():
    files = ["/home/me/a/t.csv", "/home/me/a/t.csv", "/home/me/b/t.csv", "/home/me/u.csv", "v.csv"]
    run = evaluation_of(TRUTH, 0 * TRUTH, files=files)
    page = shown(run, folder="/home/me/model")
    assert [line[0] for line in page.rows["mistakes"][1:]] == [
        *("a/t.csv:3", "b/t.csv:4", "u.csv:5", "v.csv:6")
    ]
    assert not re.search(r"text \d|home", page.text)
    assert shown(run, quotes=True).rows["mistakes"][1][:3] == ["text 1. a/t.csv:3", "c1", "c0"]
    from_python = replace(run, table=replace(run.table, file_of=(), line_of=()))
    assert shown(from_python).rows["mistakes"][1][0] == "row 1"


@pytest.mark.parametrize(
    ("holders", "more", "kept"), [(30, "other", True), (30, "Cold!", False), (9, "other", False)]
)
def test_a_phrase_that_could_give_a_row_away_is_shown_only_with_quotes(holders, more, kept):
    rows = [(f"w{n} v{d}{n}", n % 2, d) for n in range(400) for d in "ab"]
    rows += [(f"cold u{d}{n}", int(d == "a"), d) for n in range(holders) for d in "ab"]
    texts, truth, domains = zip(*rows, (more, 1, "a"), strict=True)
    run = evaluation_of(np.array(truth), np.array(truth), domains=domains, texts=texts)
    assert shown(run, quotes=True).rows["flips"][1][0] == "cold"
    text = shown(run).text
    assert ("cold" in text) == kept != ("could give a row away: 1" in text)


@pytest.mark.parametrize(
    ("won", "lost", "words"),
    [(2, 0, "No clear difference"), (40, 0, "10.0 points ahead"), (0, 40, "10.0 points behind")],
)
def test_only_a_clear_lead_is_claimed(won, lost, words):
    truth, row = np.arange(400) % 2, np.arange(400)
    run = evaluation_of(truth, truth ^ (row < lost), peers={"b": truth ^ (row < won)})
    page = training_page(run).html
    assert page.count(f"{words}</strong>") == page.count("</strong>") == 2


def test_long_names_are_whole():
    labels = ["x" * 100 + end for end in "ab"]
    found = shown(evaluation_of(np.array([0, 1]), np.array([0, 0]), labels)).rows
    assert [line[0] for line in found["classes"][1:]] == labels[::-1]
    assert found["confusions"][1:3] == [
        [f"1. {labels[0]}", "1", "·"],
        [f"2. {labels[1]}", "1", "·"],
    ]


def test_a_class_says_where_its_rows_go_or_whose_it_takes():
    names = [line[0] for line in shown(evaluation_of(TRUTH, GUESS)).rows["classes"]]
    assert "c0 Most often wrongly given to c1 (2 rows): t.csv:3" in names
    assert "c1 Most often taken for c0 (2 rows): t.csv:3" in names


def test_classes_are_ranked_on_the_folds_predictions_too():
    truth = np.arange(90) % 3
    guess = np.where((np.arange(90) == 0) | (np.arange(90) > 30) & (truth == 2), 1, truth)
    run = evaluation_of(truth, guess)
    every, few = (run.rows, run.probabilities), slice(6)
    run = replace(run, rows=run.rows[few], guesses=guess[few], probabilities=every[1][few])
    assert shown(run.measured({})).rows["classes"][1][0].startswith("c0")
    worst = shown(replace(run, opinions=lambda: every).measured({})).rows["classes"][1]
    assert worst[0].startswith("c2") and worst[1:6] == ["30", "10", "100.0%", "33.3%", "50.0%"]


def test_thresholds_count_the_rows_that_reach_them():
    lines = {line[0]: line[1:] for line in shown(evaluation_of(TRUTH, GUESS)).rows["confidence"]}
    assert (lines["0"][0], lines["0"][2]) == ("100.0%", "2")
    assert (lines["0.8"][0], lines["0.8"][1][:5], lines["0.8"][2]) == ("40.0%", "50.0%", "1")


@pytest.mark.parametrize(("errors", "tie"), [(57, True), (20, False)])
def test_the_advice_says_when_it_is_nearly_a_tie(errors, tie):
    right = np.append(np.arange(300) >= 60, np.arange(300) >= errors).astype(int)
    truth, domains = np.arange(600) % 2, ["first"] * 300 + ["second"] * 300
    run = evaluation_of(truth, truth, domains=domains, gains=lambda: DomainGains(*[right] * 3))
    text = shown(run).text
    assert "labels to first" in text and ("Nearly a tie with second" in text) == tie


def test_the_page_has_the_warnings_and_a_next_step_for_a_domain_with_no_labels():
    expected = {"my shop": Expectation(reason="one domain has labels")}
    run = evaluation_of(TRUTH, GUESS, new_domains=expected, warnings=["it is weak"])
    run = replace(run, table=replace(run.table, domains=["all", "my shop"]))
    text = shown(run, folder="runs/a").text
    assert "Warning: it is weak" in text and "These scores say nothing of my shop" in text
    assert expected["my shop"].describe("my shop") in text
    assert "predict.py runs/a rows.csv --as-domain 'my shop' --next 100 --out to_label.csv" in text
    assert "train.py to_label.csv --from runs/a --out runs/a-2" in text
    assert "covers only labelled domains: all." in text


@pytest.mark.parametrize(("split", "headed"), [("cross-validated", False), ("random", True)])
def test_an_update_is_headed_with_an_accuracy_only_if_its_rows_are_a_fair_sample(split, headed):
    run = evaluation_of(TRUTH, GUESS, split=split)
    run.results["gain"] = {"value": 20, "low": -5, "high": 45}
    run.results["domains"]["all"]["before"] = 40
    page = shown(run)
    assert ("Accuracy60.0%" in page.text) == headed != ("No figure here" in page.text)
    assert page.rows["scores"][1][3] == "40.0%" and "no clear difference" in page.text


def test_a_run_with_no_score_says_so_and_shows_no_figure():
    page = shown(evaluation_of(TRUTH, GUESS, split=None))
    assert "There is no score: too few rows have labels" in page.text
    assert list(page.rows) == ["unlabelled"] and "--next 100" in page.text


def test_several_labels_have_their_scores_a_table_by_label_and_mistakes():
    rng = np.random.RandomState(0)
    truth = rng.rand(80, 3) < 0.4
    guess = truth ^ (rng.rand(80, 3) < 0.2)
    truth[0], guess[0] = [True, False, True], False
    run = evaluation_of(truth, guess, domains=[*"ab"] * 40, peers={"pooled": ~truth})
    page = shown(run)
    assert list(page.rows) == ["scores", "classes", "confidence", "mistakes"]
    assert f"Micro-F1, mean over domains{run.results['micro_f1']:.1f}%" in page.text
    assert f"Exact match, mean over domains{run.results['average']:.1f}%" in page.text
    wanted = 100 * np.array(precision_recall_fscore_support(truth, guess)[:3]).T
    assert {line[0]: line[3:6] for line in page.rows["classes"][1:4]} == {
        f"c{n}": [f"{value:.1f}%" for value in each] for n, each in enumerate(wanted)
    }
    assert page.rows["mistakes"][1] == ["t.csv:2", "a", "c0, c2", "(none)", "99.5%"]


def test_in_a_notebook_the_page_is_one_frame():
    cell = training_page(evaluation_of(TRUTH, GUESS))._repr_html_()
    assert Page(cell).tags == {"iframe"}
    assert "mistakes" in Page(html.unescape(re.search('srcdoc="(.*)"', cell, re.DOTALL)[1])).rows


def test_a_page_replaces_only_a_page_of_ours(tmp_path):
    page, path = training_page(evaluation_of(TRUTH, GUESS)), tmp_path / "new/r.html"
    page.save(path)
    page.with_quotes().save(path)
    assert "text 1." in path.read_text(encoding="utf-8")
    path.write_text("mine")
    with pytest.raises(UserError, match="mdat did not write"):
        page.save(path)
    assert path.read_text() == "mine"


@pytest.mark.slow
def test_a_page_of_150_classes_and_300_domains_stays_small():
    rng = np.random.RandomState(0)
    moved, domains = DomainGains(*rng.randint(2, size=(3, 1500))), np.arange(1500) % 300
    run = evaluation_of(*rng.randint(150, size=(2, 1500)), domains=domains, gains=lambda: moved)
    rows = Page(page := training_page(run).html).rows
    assert len(rows["scores"]) == len(rows["domains"]) == 301 and len(rows["confusions"]) == 16
    assert len(page) < 1_500_000
