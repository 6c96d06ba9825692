"""Scores, intervals and baselines, against scikit-learn's and scipy's."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from mdat.model.decision import Decision
from mdat.report import baseline, scores
from mdat.report.wrong_labels import rank_suspects


def noisy(seed, several, rows=60, noise=0.3):
    rng = np.random.RandomState(seed)
    if several:
        truth = rng.rand(rows, 4) < 0.4
        return truth, truth ^ (rng.rand(rows, 4) < noise / 2), rng.choice([0, 2, 2], rows)
    truth = rng.randint(5, size=rows)
    guess = np.where(rng.rand(rows) < noise, rng.randint(7, size=rows), truth)
    return truth, guess, rng.choice([0, 2, 2], rows)


@given(st.integers(0, 1000), st.booleans())
def test_each_domains_scores_are_scikit_learns(seed, several):
    truth, guess, domain = noisy(seed, several)
    results = scores.measure(truth, guess, None, {}, domain, "abc")
    for found, rows in [(results["domains"]["a"], domain == 0), (results["all_rows"], domain >= 0)]:
        pair = truth[rows], guess[rows]
        own = np.flatnonzero(pair[0].any(0)) if several else np.unique(pair[0])
        wanted = {"accuracy": metrics.accuracy_score(*pair)}
        wanted["macro_f1"] = metrics.f1_score(*pair, labels=own, average="macro")
        if several:
            wanted["micro_f1"] = metrics.f1_score(*pair, average="micro")
        wanted = {"rows": rows.sum()} | {name: 100 * value for name, value in wanted.items()}
        assert found == pytest.approx(wanted, abs=1e-3)
    each = [own["accuracy"] for own in results["domains"].values()]
    assert results["average"] == pytest.approx(np.mean(each), abs=1e-3)


def test_a_label_that_only_the_scored_rows_have_is_missed_and_no_label_can_be_right():
    truth, guess = np.array([[1, 1], [0, 0]], bool), np.array([[1], [0]], bool)
    found = scores.measure(truth, guess, guess * 0.9, {"b": guess}, np.arange(2), "ab")["domains"]
    assert [found["a"][s] for s in ("accuracy", "macro_f1", "micro_f1")] == [0, 50, 66.6667]
    assert [found["b"][s] for s in ("accuracy", "macro_f1", "micro_f1")] == [100, 100, 100]


def test_the_printed_table_and_verdict_name_the_scores_of_several_labels():
    truth, guess, domain = noisy(0, True, rows=200)
    results = scores.measure(truth, truth, None, {"poor": guess}, domain, "abc")
    head = scores.table(results, "ac").splitlines()[0]
    assert head.split("  ")[-6:-2] == ["micro-F1", "macro-F1", "exact match", "baseline"]
    assert scores.verdict(results).count("mdat beats") == 3


@pytest.mark.parametrize(("won", "lost"), [(0, 0), (1, 0), (4, 0), (9, 0), (30, 22), (15, 40)])
def test_a_lead_is_clear_when_the_sign_test_says_so(won, lost):
    truth, row = np.arange(400) % 2, np.arange(400)
    ours, theirs = truth ^ (row >= 400 - lost), truth ^ (row < won)
    lead = scores.paired_lead(truth, ours, theirs, 0 * truth)["accuracy"]
    assert lead.value == pytest.approx((won - lost) / 4) and lead.low <= lead.value <= lead.high
    assert lead.clear == (won > 0 and stats.binomtest(won, won + lost).pvalue < 0.05)


@pytest.mark.parametrize("several", [False, True])
def test_a_lead_is_the_difference_of_the_means_over_domains(several):
    (truth, ours, domain), theirs = noisy(0, several), noisy(0, several, noise=0.6)[1]
    one, other = (scores.averages(truth, guess, domain) for guess in (ours, theirs))
    leads = scores.paired_lead(truth, ours, theirs, domain)
    assert {s: lead.value for s, lead in leads.items()} == pytest.approx(
        {s: one[s] - other[s] for s in one}, abs=1e-3
    )


def test_wilsons_interval_is_scipys_and_the_bootstrap_agrees_with_it():
    for right in (0, 7, 20):
        bounds = 100 * np.array(stats.binomtest(right, 20).proportion_ci(method="wilson"))
        assert scores.wilson(right / 20, 20)[1:] == pytest.approx(bounds, abs=0.01)
    found = scores.intervals(*noisy(0, False, rows=400))
    assert found["micro_f1"] == pytest.approx(found["accuracy"], abs=1)


@pytest.mark.parametrize("form", [lambda y: y, lambda y: np.eye(2, dtype=bool)[y]])
def test_a_model_no_better_than_the_commonest_answer_is_warned_of(form):
    known, truth = form(np.array([0, 1, 1])), form(np.array([1, 1, 1, 0]))
    assert "75% against 75%" in scores.against_commonest(known, truth, form(np.array([1, 1, 0, 0])))
    assert scores.against_commonest(known, truth, truth) is None


def test_calibration_is_the_gap_between_confidence_and_accuracy():
    shares = np.array([[0.95, 0.05]] * 4)
    assert scores.calibration_error(np.array([0, 0, 0, 1]), shares) == 20
    assert scores.calibration_error(np.eye(2, dtype=bool)[[0, 0, 0, 1]], shares) == 20


@pytest.mark.parametrize("several", [False, True])
def test_the_baselines_answer_as_the_plain_pipelines_do(several):
    rng, words = (
        np.random.RandomState(0),
        "Good BAD it's ΟΔΟΣ so-so x fine poor\tgreat ?".split(" "),
    )
    texts = np.array([" ".join(rng.choice(words, 5)) + f" n{n % 70}" for n in range(160)])
    labels = rng.rand(160, 3) < 0.3 if several else rng.choice([0, 0, 1, 2], 160)
    domains, train, test = np.arange(160) % 2, np.arange(100), np.arange(100, 160)
    for name, found in baseline.peer_predictions(texts, labels, domains, train, test).items():
        rows = train[::2] if "per domain" in name else train
        svm = LinearSVC(C=0.5, class_weight="balanced" if "," in name else None, random_state=0)
        features = make_union(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
        )
        plain = make_pipeline(features, OneVsRestClassifier(svm) if several else svm)
        assert (found[::2] == plain.fit(texts[rows], labels[rows]).predict(texts[test[::2]])).all()


def test_suspects_go_by_how_unlikely_the_label_is():
    shares = np.array([[0.3, 0.7, 0], [0.1, 0.45, 0.45], [0.5, 0.5, 0], [1, 0, 0]])
    places, own = rank_suspects(np.array([0, 0, 1, 3]), shares, Decision())
    assert places.tolist() == [3, 1, 0] and own.tolist() == [0, 0.1, 0.3]
    truth = np.array([[0, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
    places, own = rank_suspects(truth, shares, Decision(np.full(3, 0.5)))
    assert places.tolist() == [3, 1, 2] and own.tolist() == [0, 0.1, 0.5]


@pytest.mark.slow
def test_importing_the_report_brings_no_heavy_library():
    code = "import sys, mdat.report.baseline, mdat.report.batch, mdat.report.scores"
    code += "; assert not {'jinja2', 'sklearn', 'scipy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)
