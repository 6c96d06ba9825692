"""`predict.py --next`, and `train.py --from` on the file that comes back."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mdat
import predict
import train
from mdat.cli import out_folder
from mdat.linear.to_label import most_useful, rows_to_label
from mdat.model.model import Model
from mdat.paper import generated
from mdat.table.names import normalise

pytestmark = pytest.mark.filterwarnings("ignore:Training ")
NAMES = "negative", "positive"


def reviews(domain, count):
    texts, labels = generated.reviews(domain, "train")
    return [(text, NAMES[label], domain) for text, label in zip(texts, labels, strict=True)][:count]


OLD = reviews("phones", 150) + reviews("batteries", 150)
CARS = [row for row in reviews("cars", 330) if row[0] not in {text for text, _, _ in OLD}]
TRUTH = {text: label for text, label, _ in CARS}


def write(path, *rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def read(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return [*csv.DictReader(file)]


def fill_in(path, count=None):
    rows = read(path)
    for row in rows[:count]:
        row["label"] = TRUTH[row["text"]]
    write(path, rows[0], *(row.values() for row in rows))


def run(command):
    script, *flags = shlex.split(command)
    {"train.py": train, "predict.py": predict}[script].main(flags)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    texts, labels, domains = zip(*OLD, strict=True)
    mdat.Classifier().fit(texts, labels, domains=domains).save(path := tmp_path_factory.mktemp("m"))
    return path


@pytest.fixture(autouse=True)
def folder(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(saved, "model")
    write("cars.csv", ("id", "text"), *((f"{n:04}", row[0]) for n, row in enumerate(CARS)))


def test_chosen_rows_keep_their_columns_and_train_when_half_filled(capsys):
    run("predict.py model cars.csv --as-domain cars --next 80 --out to_label.csv")
    rows = read("to_label.csv")
    assert [*rows[0]] == ["id", "text", "domain", "picked", "label"] and len(
        {row["text"] for row in rows}
    ) == 80
    assert all(row["text"] == CARS[int(row["id"])][0] and not row["label"] for row in rows)
    in_python = mdat.load("model").next_to_label([row[0] for row in CARS], 80, domains="cars")
    assert in_python.tolist() == [int(row["id"]) for row in rows]

    fill_in("to_label.csv", 40)
    run(re.search("labelled: (.*)", capsys.readouterr().err)[1])  # the command that it suggests
    results = json.loads(Path("NEW_FOLDER/results.json").read_text())
    measured = mdat.load("NEW_FOLDER").new_domains_["cars"]
    assert measured.expected_accuracy == round(results["domains"]["cars"]["accuracy"], 1)
    assert measured.measured_rows == [row["picked"] for row in rows[:40]].count("at random") == 20
    assert results["split"] == "random" and Path("NEW_FOLDER/report.html").exists()
    assert results["gain"]["low"] < results["gain"]["high"] and "95%" in capsys.readouterr().out

    run("predict.py NEW_FOLDER cars.csv --as-domain cars --next 999 --out more.csv")
    assert {row["text"] for row in read("more.csv")} == set(TRUTH) - {r["text"] for r in rows[:40]}


def test_a_spreadsheet_goes_out_and_comes_back():
    run("predict.py model cars.csv --next 30 --out to_label.xlsx")
    book = openpyxl.load_workbook("to_label.xlsx")
    for _, text, _, _, label in book.active.iter_rows(min_row=2):
        label.value = TRUTH[text.value]
    book.save("to_label.xlsx")
    run("train.py to_label.xlsx --from model --out new")
    assert mdat.load("new").domains_ == ["phones", "batteries", "cars"]


def test_labels_are_never_overwritten_or_asked_for_twice(refusal):
    write("some.csv", ("text", "label"), ("great", "positive"), ("GREAT", ""), ("awful", ""))
    run("predict.py model some.csv --next 5 --out to_label.csv")
    assert [(row["text"], row["label"]) for row in read("to_label.csv")] == [("awful", "")]
    again = "model cars.csv --next 5 --out to_label.csv".split()
    assert "exists" in refusal(predict.main, *again)
    assert "label" in refusal(train.main, "to_label.csv", "--from", "model")
    assert "only for your own" in refusal(train.main, "--sample", "--as-domain", "x")


def test_rows_that_trained_the_model_are_not_asked_for():
    texts = [OLD[0][0], CARS[0][0], OLD[-1][0]]
    assert mdat.load("model").next_to_label(texts, 3, domains="cars").tolist() == [1]


def test_an_update_that_changes_no_answer_is_not_sure_of_its_gain():
    texts = [f"it is {word} {n * 'so '}" for n in range(1, 11) for word in ("great", "awful")]
    labels = ["positive", "negative"] * 10
    gain = mdat.load("model").updated(texts, labels, domains="phones").evaluation_.results["gain"]
    reach = round(196 * 2**0.5 / 20, 2)
    assert gain == {"value": 0, "low": -reach, "high": reach}


def test_training_again_puts_the_labels_in_the_named_domain():
    write("old.csv", ("text", "label", "domain"), *OLD)
    write("to_label.csv", ("text", "label"), *(row[:2] for row in CARS[:40]))
    run("train.py old.csv cars.csv to_label.csv --as-domain cars --no-baselines --out all")
    assert {*mdat.load("all").model_.domains} == {"cars", *(row[2] for row in OLD)}


@given(st.lists(st.tuples(st.text("aAb !", max_size=4), st.booleans())), st.integers(1, 9))
def test_any_choice_has_no_copy_blank_or_labelled_text(saved, rows, count):
    texts, labelled = ([row[n] for row in rows] for n in range(2))
    chosen = rows_to_label(mdat.load(saved).model_, texts, None, count, labelled)
    left = {*map(normalise, texts)} - {normalise(text) for text, done in rows if done} - {""}
    assert len(left & {normalise(texts[n]) for n in chosen}) == len(chosen) == min(count, len(left))


def test_rows_are_chosen_for_doubt_and_variety():
    texts = [f"{topic} {topic} {n}" for topic in ("flood", "storm", "quake") for n in range(9)]
    assert [n // 9 for n in most_useful(texts, np.repeat([0.5, 0.6, 0.999], 9), 2)] == [0, 1]


def test_the_rows_at_random_do_not_depend_on_the_models_doubts():
    texts = [row[0] for row in CARS]
    one, other = (mdat.load("model").next_to_label(texts, 40, domains=d) for d in ("phones", None))
    assert (one[::2] == other[::2]).all() and (one[1::2] != other[1::2]).any()


def test_rows_go_to_the_domain_that_waits_for_labels_and_not_to_their_files_name(refusal):
    def waiting(*names):
        rows = OLD + [(text, None, name) for name in names for text, _, _ in CARS[:30]]
        mdat.Classifier().fit([(t, d) for t, _, d in rows], [row[1] for row in rows]).save("model")

    write("to_label.csv", ("text", "label"), *(row[:2] for row in CARS[:8]))
    waiting("cars")
    run("train.py to_label.csv --from model --no-report --out new")
    assert mdat.load("new").model_.domains == ["phones", "batteries", "cars"]
    waiting("cars", "vans")
    assert "--as-domain" in refusal(train.main, "to_label.csv", "--from", "model")


def test_a_file_with_no_domain_warns_that_it_becomes_one(capsys):
    write("to_label.csv", ("text", "label"), *(row[:2] for row in CARS[:9]))
    run("train.py to_label.csv --from model")
    assert "new domain to_label; for another" in capsys.readouterr().err


@pytest.mark.parametrize("out", ["model --overwrite", "new"])
@pytest.mark.parametrize("after", ["model", "results"])
@pytest.mark.slow
def test_a_killed_update_is_completed_and_applies_its_rows_once(out, after):
    write("more.csv", ("text", "label", "domain"), *CARS[:15])
    run("train.py more.csv --from model --out whole")
    owner, name = (Model, "save") if after == "model" else (out_folder, "notice")
    step = getattr(owner, name)

    def killed(*given):
        step(*given)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(owner, name, killed)
        run(f"train.py more.csv --from model --out {out}")
    run(f"train.py more.csv --from model --out {out}")
    folder = Path(out.split()[0])
    assert (folder / "model.json").read_text() == Path("whole/model.json").read_text()
    assert json.loads((folder / "results.json").read_text())["domains"]["cars"]["rows"] == 15


def test_an_update_that_is_clearly_worse_does_not_replace_the_model(refusal):
    flipped = [(text, NAMES[label == NAMES[0]], domain) for text, label, domain in OLD[:150]]
    write("wrong.csv", ("text", "label", "domain"), *flipped)
    write("test.csv", ("text", "label", "domain"), *reviews("phones", 400)[150:])
    before = Path("model/model.json").read_text()
    flags = "wrong.csv --from model --out model --overwrite --test test.csv".split()
    assert "clearly worse" in refusal(train.main, *flags)
    assert Path("model/model.json").read_text() == before


@pytest.mark.slow
def test_the_walkthroughs_commands_run():
    page = (Path(__file__).parents[2] / "docs/new-domain.md").read_text(encoding="utf-8")
    commands = re.findall(r"(?m)^    python ((?:train|predict)\.py [^#\n]*)", page)
    write("earlier.csv", ("text", "label", "domain"), *OLD)
    Path("cars.csv").rename("flood.csv")
    shutil.rmtree("model")
    for command in commands:
        run(command)
        if "--next" in command:
            fill_in(command.split("--out")[1].strip())
    test = generated.reviews("cars", "test")
    before, after = (
        mdat.load(name).score(test[0], [NAMES[label] for label in test[1]], domains="flood")
        for name in ("model", "model2")
    )
    assert len(commands) >= 4 and after > before + 0.05
