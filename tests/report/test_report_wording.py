"""What the report says of answers that are made by hand, with no training."""

from types import SimpleNamespace

import numpy as np
import pytest
from report_page import Page
from scipy import stats

from mdat.errors import UserError
from mdat.model.model import DomainGains
from mdat.report import domains, scores, sections
from mdat.report.labelled import Scorer
from mdat.report.measures import Answers
from mdat.report.page import place, write_page
from mdat.report.scores import paired_lead


@pytest.fixture
def page(tmp_path):
    def write(*parts):
        write_page(tmp_path / "r.html", "", "", parts)
        return Page(tmp_path / "r.html")

    return write


def answers_of(truth, guess, labels, file="t.csv"):
    rows = range(len(truth))
    texts, places = [f"text {n}." for n in rows], [place(file, n + 2) for n in rows]
    sure, domain = np.full(len(truth), 0.9), np.zeros_like(truth)
    return Answers(texts, places, truth, guess, sure, domain, labels, ["one"])


def contest(won, lost):
    """The truth and two guesses: the first alone is right on `won` rows, the other on `lost`."""
    truth = np.arange(400) % 2
    ours, theirs = truth.copy(), truth.copy()
    theirs[:won] ^= 1
    ours[won : won + lost] ^= 1
    return truth, ours, theirs


@pytest.mark.parametrize(("won", "lost"), [(0, 0), (1, 0), (4, 0), (9, 0), (30, 22), (15, 40)])
def test_a_lead_is_clear_when_the_sign_test_says_so(won, lost):
    lead = paired_lead(*contest(won, lost), np.zeros(400, int))["accuracy"]
    assert lead.value == pytest.approx((won - lost) / 4) and lead.low <= lead.value <= lead.high
    assert lead.clear == (won > 0 and stats.binomtest(won, won + lost).pvalue < 0.05)


def test_a_lead_is_the_difference_of_the_means_over_domains():
    rng = np.random.RandomState(0)
    truth, domain = rng.randint(5, size=300), rng.choice([0, 2, 2, 2, 5], 300)
    ours, theirs = (
        np.where(rng.rand(300) < p, truth, rng.randint(7, size=300)) for p in (0.8, 0.6)
    )
    one, other = (scores.averages(truth, guess, domain) for guess in (ours, theirs))
    for score, lead in paired_lead(truth, ours, theirs, domain).items():
        assert lead.value == pytest.approx(one[score] - other[score], abs=1e-3)


@pytest.mark.parametrize(
    ("won", "lost", "words"),
    [(2, 0, "No clear difference"), (40, 0, "10.0 points ahead"), (0, 40, "10.0 points behind")],
)
def test_only_a_clear_lead_is_set_in_bold(won, lost, words):
    truth, ours, theirs = contest(won, lost)
    baselines = sections.Baselines({"b": theirs}, dict.fromkeys(sections.SCORES, "b"), "")
    body = sections.scores(answers_of(truth, ours, ["y", "n"]), baselines).body
    assert body.count(f"{words}</strong>") == body.count("</strong>") == 2


def test_long_names_are_whole_and_a_mistake_keeps_its_line(page):
    labels, file = ["x" * 100 + end for end in "ab"], "f" * 200 + ".csv"
    found = page(*sections.details(answers_of(np.array([0, 1]), np.array([0, 0]), labels, file)))
    assert found.rows["mistakes"][1][:3] == [f"text 1. {file}:3", labels[1], labels[0]]
    assert [line[0] for line in found.rows["classes"][1:]] == labels[::-1]
    assert [line[0] for line in found.rows["confusions"][1:3]] == [
        f"1. {labels[0]}",
        f"2. {labels[1]}",
    ]


def test_a_weak_class_says_what_it_is_taken_for_though_that_confusion_is_rare(page):
    truth = np.append(np.arange(1, 150).repeat(20), 0)
    guess = np.where(np.arange(len(truth)) % 10 == 3, truth % 149 + 1, truth)
    guess[-1] = 7
    answers = answers_of(truth, guess, [f"c{n}" for n in range(150)])
    worst = [line[0] for line in page(sections.classes(answers)).rows["classes"][1:11]]
    assert worst[0] == "c0 Most often taken for c7 (1 row): text 2980."
    assert all("Most often taken for" in cell and "text " in cell for cell in worst)


def test_a_class_that_misses_no_row_says_whose_rows_it_takes(page):
    answers = answers_of(np.array([0, 1, 1, 1, 2]), np.array([0, 0, 0, 1, 2]), ["a", "b", "c"])
    lines = page(sections.classes(answers)).rows["classes"]
    assert "a Most often wrongly given to b (2 rows): text 1." in [line[0] for line in lines]


@pytest.mark.parametrize(("errors", "tie"), [(57, True), (20, False)])
def test_the_advice_says_when_it_is_nearly_a_tie(page, errors, tie):
    right = np.append(np.arange(300) >= 60, np.arange(300) >= errors).astype(int)
    found = DomainGains(right, right, right), np.arange(600) // 300, np.array([300, 300])
    text = page(domains.worth(*found, ["first", "second"])).text
    assert "labels to first" in text and ("Nearly a tie with second" in text) == tie


def test_a_report_on_new_rows_has_the_commands_figures_and_warnings(tmp_path):
    scorer = Scorer(tmp_path / "r.html", None, None, ["y", "n"], ["Large"], min_confidence=0.6)
    for line in range(9):
        scorer.add(SimpleNamespace(text="a", label="y", line=line), "large", "y", 0.9)
    scorer.add(SimpleNamespace(text="", label="maybe", line=9), "<new>", "y", 0.5)
    scorer.write()
    text = Page(tmp_path / "r.html").text
    assert "Accuracy, mean over domains50.0%" in text and "Over all rows together: 90.0%" in text
    assert "1 row with a label that training never saw: 'maybe'." in text
    assert "1 row from a domain that training never saw: '<new>'." in text
    assert "1 row with no text" in text and "9 labelled rows, with 100.0% accuracy" in text
    assert "new rows of these domains" in text
    scorer.write()  # its own page may be replaced,
    (tmp_path / "r.html").write_text("mine")  # but not one that came while it was labelling
    with pytest.raises(UserError, match="mdat did not write"):
        scorer.write()
