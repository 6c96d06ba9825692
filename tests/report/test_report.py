"""report.html, the suspect labels, and cross-validation."""

import csv
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report_page import Page
from scipy import stats
from sklearn.metrics import precision_recall_fscore_support

import predict
import train
from experiments import doubts
from mdat.model.model import DomainGains
from mdat.paper import generated
from mdat.report import domains, measures, scores, sections
from mdat.report.markup import tag
from mdat.report.measures import Answers
from mdat.report.page import write_page
from mdat.report.wrong_labels import rank_suspects
from mdat.table.columns import Layout
from mdat.table.reading import Sources, read_and_split

ROOT = Path(__file__).parents[2]
SECTIONS = "scores unlabelled flips domains classes confusions confidence mistakes".split()
MARKED = "<i x='1'>&amp;\"</td>"


def save(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *rows])
    return path


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def run(main, *flags):
    main([str(flag) for flag in flags])


def reviews(count=800):
    return [
        (text, ("negative", "positive")[label], domain)
        for domain in generated.DOMAINS
        for text, label in [*zip(*generated.reviews(domain, "train"), strict=True)][:count]
    ]


def plain(count, domain="a", words=("good", "bad")):
    """Rows that are all different, and that one word decides."""
    return [(f"{words[n % 2]} {domain}{n}", "yn"[n % 2], domain) for n in range(count)]


def answers_of(truth, guess, domain):
    names = [[f"name {n}" for n in range(np.max(v) + 1)] for v in ([truth, guess], domain)]
    confidence = np.random.RandomState(0).rand(len(truth))
    return Answers(["x"] * len(truth), [""] * len(truth), truth, guess, confidence, domain, *names)


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """A model whose texts, labels, domains and file name all look like HTML."""
    folder = tmp_path_factory.mktemp("marked")
    rows = [[f"{cell} {MARKED}" for cell in row] for row in reviews(300)]
    table = save(folder / "a&lt;b.csv", rows)
    run(train.main, table, "--out", folder / "model")
    return folder / "model", table


def test_the_report_has_every_section_and_agrees_with_results_json(marked):
    page, results = Page(marked[0] / "report.html"), (marked[0] / "results.json").read_text()
    results = json.loads(results)
    assert list(page.rows) == SECTIONS
    assert f"Accuracy, mean over domains{results['average']:.1f}%" in page.text
    assert f"Macro-F1, mean over domains{results['macro_f1']:.1f}%" in page.text
    for score in ("accuracy", "macro_f1"):
        assert f"Over all rows together: {results['all_rows'][score]:.1f}%" in page.text
    assert "2 classes in 3 domains: mdat report" in page.text
    assert f"off by {results['calibration_error']:.1f} points" in page.text
    lines = {line[0]: line for line in page.rows["scores"]}
    for name, found in results["domains"].items():
        shown = [float(cell.split("%")[0]) for cell in lines[name][1:5]]
        wanted = [found[score] for score in ("rows", "accuracy", "baseline", "macro_f1")]
        assert shown == pytest.approx(wanted, abs=0.051)
    assert "runs fast" in [line[0] for line in page.rows["flips"]]


def test_a_users_text_stays_text_and_the_page_loads_nothing(marked, tmp_path):
    run(predict.main, *marked, "--out", tmp_path / "o.csv", "--report", tmp_path / "r.html")
    for path in (marked[0] / "report.html", tmp_path / "r.html"):
        page = Page(path)
        assert not page.tags & {"i", "script", "link", "img"} and not page.attributes & {"src"}
        assert not re.search(r'url\(|@import|href="[^#]', path.read_text(encoding="utf-8"))
        assert "a&lt;b.csv:" in page.text and str(marked[1].parent) not in page.text
        for name, rows in page.rows.items():
            if name not in ("confidence", "unlabelled"):  # which name no domain or class here
                assert any(MARKED in cell for row in rows for cell in row)
        assert all(MARKED in cell for row in page.rows["mistakes"][1:] for cell in row[:3])


@given(st.text(st.characters() | st.sampled_from("<>&\"'\ud800")))
def test_any_string_is_escaped_in_a_body_and_in_an_attribute(text):
    made = tag("p", "", text, [text], title=text)
    assert [made.count(mark) for mark in '<>"'] == [2, 2, 2] and made.encode()


def test_a_domain_gains_what_only_the_others_can_teach_it(tmp_path):
    codes = random.Random(0).sample(range(10**7, 10**8), 60)
    words = [(str(codes[2 * n]), str(codes[2 * n + 1])) for n in range(30)]
    rows = [(f"{words[n // 2 % 30][n % 2]} b{n}", "yn"[n % 2], "large") for n in range(600)]
    rows += [(f"{words[n // 2][n % 2]} here", "yn"[n % 2], "small") for n in range(60)]
    rows += [(f"{('tea', 'rum')[n % 2]} c{n}", "tr"[n % 2], "apart") for n in range(60)]
    rows += [(f"{words[n][0]} there", "", "bare") for n in range(10)]
    run(train.main, save(tmp_path / "t.csv", rows), "--out", tmp_path / "m", "--no-baselines")
    page = Page(tmp_path / "m/report.html")
    lines = {line[0]: [c.rstrip("%") for c in line[1:5]] for line in page.rows["domains"]}
    labels, unlabelled, alone, together = map(float, lines["small"])
    assert labels == 60 and alone < 70 and min(unlabelled, together) > 90
    assert not lines["apart"][1][0].isdigit() and float(lines["apart"][2]) > 90
    assert "next 100 labels to bare" in page.text


def test_intervals_and_scores_match_scipy_and_scikit_learn():
    rng = np.random.RandomState(0)
    truth, domain = rng.randint(5, size=400), rng.randint(3, size=400)
    guess = np.where(rng.rand(400) < 0.7, truth, rng.randint(6, size=400))
    answers = answers_of(truth, guess, domain)
    draws = measures.resampled(answers, [guess, guess])
    expected = scores.averages(truth, guess, domain)
    assert draws[0, :, 0] == pytest.approx([*expected.values()], abs=1e-4)
    assert (draws[0] == draws[1]).all()
    assert measures.spread(draws[0, 0]) == pytest.approx(
        measures.accuracy(answers.right, domain), abs=1
    )
    for right in (0, 7, 20):
        bounds = stats.binomtest(right, 20).proportion_ci(method="wilson")
        assert measures.wilson(right / 20, 20)[1:] == pytest.approx(
            [100 * b for b in bounds], abs=0.01
        )
    found = precision_recall_fscore_support(truth, guess, zero_division=np.nan)[:3]
    np.testing.assert_allclose(measures.class_scores(truth, guess, 6)[2:], 100 * np.array(found))
    answered, right = measures.coverage(answers)
    surest = answers.confidence > np.median(answers.confidence)
    assert (answered[199], right[199]) == pytest.approx((50, 100 * answers.right[surest].mean()))


@pytest.mark.slow
def test_a_page_of_150_classes_and_1000_domains_stays_small(tmp_path):
    rng = np.random.RandomState(0)
    truth, guess, domain = (
        rng.randint(150, size=8000),
        rng.randint(150, size=8000),
        np.arange(8000) % 1000,
    )
    answers, moved = answers_of(truth, guess, domain), DomainGains(*rng.randint(2, size=(3, 8000)))
    parts = [sections.scores(answers, None), *sections.details(answers)]
    parts.append(domains.worth(moved, domain, np.full(1000, 8), answers.domains))
    write_page(tmp_path / "r.html", "", "", parts)
    rows = Page(tmp_path / "r.html").rows
    assert len(rows["scores"]) == len(rows["domains"]) == 1001 and len(rows["confusions"]) == 16
    assert (tmp_path / "r.html").stat().st_size < 3_000_000


def test_a_report_is_never_stale_never_costs_the_model_and_replaces_only_its_own(
    tmp_path, monkeypatch, capsys
):
    report = tmp_path / "m/report.html"
    flags = save(tmp_path / "t.csv", plain(60)), "--out", report.parent, "--overwrite"
    run(train.main, *flags)
    assert list(Page(report).rows) == ["scores", *SECTIONS[4:]]
    run(train.main, *flags, "--no-report")
    assert not any(b"good a" in path.read_bytes() for path in report.parent.iterdir())
    assert not report.exists()
    with monkeypatch.context() as patch:
        patch.setattr(sections, "details", lambda _: 1 / 0)
        run(train.main, *flags)
    assert "The report failed" in capsys.readouterr().err and not report.exists()
    assert predict.load(predict.parse([str(report.parent)])).predict(["good"])[0] == ["y"]
    report.write_text("mine")
    run(train.main, *flags)
    assert report.read_text() == "mine" and "is not mdat's" in capsys.readouterr().err


@pytest.mark.slow
def test_the_network_gets_a_report_too(tmp_path):
    table = save(tmp_path / "t.csv", reviews(60))
    run(train.main, table, "--out", tmp_path / "m", "--epochs", 1, "--no-baselines")
    assert list(Page(tmp_path / "m/report.html").rows) == ["scores", "flips", *SECTIONS[4:]]


@pytest.mark.slow
def test_cross_validation_scores_every_row_once_and_leaks_no_copy(tmp_path):
    rng = random.Random(0)
    rows = [(str(rng.random()), rng.choice("yn"), rng.choice("ab")) for _ in range(60)]
    copies = [(f" {text}", label, domain) for text, label, domain in rows]
    table = save(tmp_path / "t.csv", [*rows, *copies, (rows[0][0], "", "a"), ("lone", "y", "c")])
    corpus = read_and_split(Sources([table], Layout(), folds=3), 0, print)
    texts = np.array([text.strip() for text in corpus.examples.texts])
    assert sorted(np.concatenate([r.scored for r in corpus.rounds])) == [*range(120), 121]
    assert not any(set(texts[seen]) & set(texts[scored]) for seen, scored in corpus.rounds)
    run(train.main, table, "--out", tmp_path / "m", "--cross-validate", 3)
    results = json.loads((tmp_path / "m/results.json").read_text())
    assert results["split"] == "cross-validated" and results["runs"][0]["labelled_rows"] == 121
    found = results["all_rows"]  # the labels are random, so a leak alone could score well
    assert found["rows"] == 61 and max(found["accuracy"], found["baseline"]) < 70
    assert "one of 3 models" in Page(tmp_path / "m/report.html").text


@pytest.mark.parametrize("flags", [[], ["--cross-validate", 3], ["--test", "test.csv"]])
@pytest.mark.slow
def test_any_labelled_row_can_be_a_suspect(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    rows = [*plain(200), *plain(200, "b", ("bad", "good")), ("good", "", "a")]
    rows[0] = ("=good\na0", *rows[0][1:])
    changed = range(0, 400, 9)  # enough that some are held out
    for n in changed:
        rows[n] = rows[n][0], "ny"[n % 2], rows[n][2]
    save(tmp_path / "test.csv", [(rows[9][0], "n", "a"), ("good", "y", "a"), ("bad", "n", "a")])
    run(train.main, save(Path("t.csv"), rows), "--suspects", "s.csv", "--no-baselines", *flags)
    found = read(tmp_path / "s.csv")
    assert list(found[0]) == "file line text label suggestion confidence domain".split()
    assert (sure := [float(row["confidence"]) for row in found]) == sorted(sure, reverse=True)
    listed = {(r["file"], int(r["line"]), r["text"], r["label"], r["suggestion"]) for r in found}
    assert listed == {
        ("t.csv", n + 2 + (n > 0), "'" * (n == 0) + rows[n][0], rows[n][1], "yn"[n % 2])
        for n in changed
    }


def test_the_experiment_changes_labels_within_domains_and_scores_separation():
    labels = np.arange(600) % 6
    noisy = doubts.change_labels(labels, labels // 3, 0)
    assert (noisy != labels).sum() == 100 and (noisy // 3 == labels // 3).all()
    found = doubts.separation(np.arange(100.0), np.array([-1, 49.5]))
    assert found == {"auroc": 75, "refused": 50}


def test_suspects_go_by_how_unlikely_the_label_is():
    shares = np.array([[0.3, 0.7, 0], [0.1, 0.45, 0.45], [0.5, 0.5, 0], [1, 0, 0]])
    places, own = rank_suspects(np.array([0, 0, 1, 3]), shares)
    assert places.tolist() == [3, 1, 0] and own.tolist() == [0, 0.1, 0.3]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--suspects t.csv", "is an input"),
        ("--suspects s.doc", "--suspects s.doc: end the name in .csv"),
        ("--suspects .", "is a folder"),
        ("--suspects s.csv --epochs 2", "--suspects is not for the network"),
        ("--cross-validate 2 --network", "--cross-validate is not for the network"),
        ("--cross-validate 2 --dev-only", "scores every labelled row"),
        ("--cross-validate 30", "only 21 different texts"),
        ("--cross-validate 2", "one class to learn from"),
    ],
)
def test_bad_flags_are_refused_before_training(tmp_path, monkeypatch, refusal, flags, message):
    monkeypatch.chdir(tmp_path)
    before = save(Path("t.csv"), [*plain(40)[::2], ("bad", "n", "a")]).read_bytes()
    assert message in refusal(train.main, "t.csv", "--out", "m", *flags.split())
    assert Path("t.csv").read_bytes() == before and not Path("m/model.json").exists()


@pytest.mark.slow
def test_predict_reports_on_the_labelled_rows_with_numpy_alone(marked, tmp_path, refusal):
    rows = [("great", f"POSITIVE {MARKED}", "new"), ("awful", "other", "new"), ("poor", "", "new")]
    flags = [marked[0], save(tmp_path / "t.csv", rows), "--report", tmp_path / "r.html"]
    code = "import sys, predict; predict.main(sys.argv[1:])"
    code += "; assert not {'torch', 'sklearn', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, *flags], cwd=ROOT, check=True, capture_output=True)
    page = Page(tmp_path / "r.html")
    assert "2 labelled rows" in page.text and "Accuracy50.0" in page.text
    assert page.rows["mistakes"][1][:2] == ["awful t.csv:3", "other"]
    assert "is the input" in refusal(predict.main, *flags[:3], flags[1])
    assert "ends in .html" in refusal(predict.main, *flags[:3], marked[0] / "model.json")
    (tmp_path / "mine.html").write_text("<p>mine")
    mine = *flags[:3], tmp_path / "mine.html", "--out", tmp_path / "o.csv"
    assert "mdat did not write" in refusal(predict.main, *mine)
    assert mine[3].read_text() == "<p>mine" and not mine[5].exists()
    save(flags[1], rows[2:])
    assert "needs labels" in refusal(predict.main, *flags)
