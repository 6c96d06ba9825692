"""The commands' reports and suspects, from real training."""

import csv
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from report_page import Page

import mdat
import predict
import train
from mdat.paper import generated
from mdat.report.page import Page as Report

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
SECTIONS = "scores unlabelled flips domains classes confusions confidence mistakes".split()
LETTERS = str.maketrans("0123456789.", "abcdefghij ")  # texts that differ in a number are copies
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


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """A model whose texts, labels, domains and file name all look like HTML."""
    folder = tmp_path_factory.mktemp("marked")
    rows = [[f"{cell} {MARKED}" for cell in row] for row in reviews(300)]
    table = save(folder / "a&lt;b.csv", rows)
    run(train.main, table, "--out", folder / "model", "--report", folder / "quoting.html")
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
    for path in (marked[1].with_name("quoting.html"), tmp_path / "r.html"):
        page = Page(path)
        assert not page.tags & {"i", "script", "link", "img"} and not page.attributes & {"src"}
        assert not re.search(r'url\(|@import|href="[^#]', path.read_text(encoding="utf-8"))
        assert "a&lt;b.csv:" in page.text and str(marked[1].parent) not in page.text
        assert all(MARKED in cell for row in page.rows["mistakes"][1:] for cell in row[:4])


def test_the_models_folder_gives_no_row_away_but_its_page_points_to_them(marked):
    page, rows = Page(marked[0] / "report.html"), read(marked[1])
    assert not any(row["text"].removesuffix(f" {MARKED}") in page.text for row in rows)
    assert len(page.rows["mistakes"]) > 1
    for place, domain, label, *_ in page.rows["mistakes"][1:]:
        row = rows[int(place.removeprefix("a&lt;b.csv:")) - 2]
        assert (row["domain"], row["label"]) == (domain, label)


def test_a_file_with_no_labels_is_set_beside_the_training_rows(tmp_path):
    run(train.main, save(tmp_path / "t.csv", plain(200)), "--out", tmp_path / "m", "--no-baselines")
    rows = [(f"{'good' if n % 4 else 'bad'} invoice z{n}", "", "a") for n in range(80)]
    flags = "--out", tmp_path / "o.csv", "--report", tmp_path / "r.html"
    run(predict.main, tmp_path / "m", save(tmp_path / "new.csv", rows), *flags)
    page, answers = Page(tmp_path / "r.html"), read(tmp_path / "o.csv")
    assert "There is no score: no row has a label" in page.text and "invoice (80)" in page.text
    shares = [line[:3] for line in page.rows["drift"][1:]]
    assert shares == [["y", "75.0%", "50.0%"], ["n", "25.0%", "50.0%"]]
    sure = sum(float(row["confidence"]) for row in answers) / 80
    assert f"Mean confidence: {sure:.1%}, for " in page.text


def test_a_domain_gains_what_only_the_others_can_teach_it(tmp_path):
    codes = random.Random(0).sample(range(10**7, 10**8), 60)
    words = [[str(code).translate(LETTERS) for code in codes[2 * n :][:2]] for n in range(30)]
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
        patch.setattr(Report, "html", property(lambda _: 1 / 0))
        run(train.main, *flags)
    assert "The report failed" in capsys.readouterr().err and not report.exists()
    assert mdat.load(report.parent).predict(["good"])[0] == "y"
    report.write_text("mine")
    run(train.main, *flags)
    assert report.read_text() == "mine" and "is not mdat's" in capsys.readouterr().err


def test_cross_validation_scores_every_row_once_and_leaks_no_copy(tmp_path):
    rng = random.Random(0)
    rows = [
        (str(rng.random()).translate(LETTERS), rng.choice("yn"), rng.choice("ab"))
        for _ in range(200)
    ]
    copies = [(f" {text}", label, domain) for text, label, domain in rows]
    table = save(tmp_path / "t.csv", [*rows, *copies, (rows[0][0], "", "a"), ("lone", "y", "c")])
    run(train.main, table, "--out", tmp_path / "m", "--cross-validate", 3)
    results = json.loads((tmp_path / "m/results.json").read_text())
    assert results["split"] == "cross-validated" and results["runs"][0]["labelled_rows"] == 401
    found = results["all_rows"]  # the labels are random, so a leak alone could score well
    assert found["rows"] == 201 and max(found["accuracy"], found["baseline"]) < 70
    assert "one of 3 models" in Page(tmp_path / "m/report.html").text


@pytest.mark.parametrize("flags", [[], ["--cross-validate", 3], ["--test", "test.csv"]])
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


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--suspects t.csv", "is an input"),
        ("--suspects s.doc", "--suspects s.doc: end the name in .csv"),
        ("--suspects .", "is a folder"),
        ("--suspects mine.csv", "--overwrite"),
        ("--report mine.html", "mdat did not write"),
        ("--cross-validate 2 --dev-only", "scores every labelled row"),
        ("--cross-validate 30", "only 21 different texts"),
        ("--cross-validate 2", "one class to learn from"),
    ],
)
def test_bad_flags_are_refused_before_training(tmp_path, monkeypatch, refusal, flags, message):
    monkeypatch.chdir(tmp_path)
    before = save(Path("t.csv"), [*plain(40)[::2], ("bad", "n", "a")]).read_bytes()
    for name in ("mine.csv", "mine.html"):
        save(Path(name), plain(4))
    assert message in refusal(train.main, "t.csv", "--out", "m", *flags.split())
    assert Path("t.csv").read_bytes() == before and not Path("m/model.json").exists()


def test_predict_reports_on_the_labelled_rows_with_numpy_alone(marked, tmp_path, refusal):
    rows = [("great", f"POSITIVE {MARKED}", "new"), ("awful", "other", "new"), ("poor", "", "new")]
    flags = [marked[0], save(tmp_path / "t.csv", rows), "--report", tmp_path / "r.html"]
    code = "import sys, predict; predict.main(sys.argv[1:])"
    code += "; assert not {'torch', 'sklearn', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, *flags], cwd=ROOT, check=True, capture_output=True)
    page = Page(tmp_path / "r.html")
    assert "2 labelled rows" in page.text and "Accuracy50.0" in page.text
    assert page.rows["mistakes"][1][:2] == ["awful t.csv:3", "other"]
    assert "Training never saw other" in page.text
    assert "is the input" in refusal(predict.main, *flags[:3], flags[1])
    assert "ends in .html" in refusal(predict.main, *flags[:3], marked[0] / "model.json")
    (tmp_path / "mine.html").write_text("<p>mine")
    mine = *flags[:3], tmp_path / "mine.html", "--out", tmp_path / "o.csv"
    assert "mdat did not write" in refusal(predict.main, *mine)
    assert mine[3].read_text() == "<p>mine" and not mine[5].exists()
