"""train.py and its --out folder, as a user meets them."""

import csv
import json
import random
import shutil
import sys
import threading

import numpy as np
import pytest

import mdat
import train
from mdat.cli import out_folder
from mdat.model.folder import folder_lock
from mdat.paper import generated
from mdat.saved_model import load_model

QUICK = "--no-baselines", "--no-report"


def write(path, rows, header=("text", "label", "domain")):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def reviews(path, part="train", size=40, flip=False):
    rows = [
        (text, ("Bad", "Good")[label != flip], domain)
        for domain in generated.DOMAINS[:2]
        for text, label in list(zip(*generated.reviews(domain, part), strict=True))[:size]
    ]
    return write(path, rows)


def fit(out, *flags):
    train.main([*map(str, flags), "--out", str(out)])
    return json.loads((out / "results.json").read_text())


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def weights(folder):
    (path,) = folder.glob("*.safetensors")
    return path.read_bytes()


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return reviews(tmp_path_factory.mktemp("table") / "t.csv")


@pytest.fixture(scope="module")
def trained(table):
    fit(out := table.parent / "model", table, "--seed", 1, "--report", table.parent / "page.html")
    return out


@pytest.fixture
def out(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


@pytest.mark.slow
def test_the_model_learns_the_sample_where_a_pooled_baseline_cannot(tmp_path):
    results = fit(tmp_path, "--sample")
    assert min(results["average"], results["macro_f1"]) > 90
    assert 65 < results["baselines"]["pooled"]["accuracy"] < 88 < results["baseline"]
    assert list(results["domains"]) == list(generated.DOMAINS)
    labels, found = load_model(tmp_path).predict(["it runs fast"] * 2, ["phones", "Batteries "])
    assert labels == ["positive", "negative"] and found.max(1).min() > 0.7


def test_the_folder_holds_no_row_or_path_and_the_named_report_quotes_rows(tmp_path):
    texts, labels = (part[:120] for part in generated.reviews("cars", "train"))
    noisy = [
        (t, "ab"[y != (n % 3 == 0)]) for n, (t, y) in enumerate(zip(texts, labels, strict=True))
    ]
    table, out = write(tmp_path / "t.csv", noisy, ("text", "label")), tmp_path / "model"
    fit(out, table, "--no-baselines", "--report", tmp_path / "page.html")
    assert [name.rpartition(".")[2] for name in sorted(files(out))] == [
        *("json", "html", "json", "safetensors")
    ]
    shipped, page = b"".join(files(out).values()), (tmp_path / "page.html").read_bytes()
    starts = [text[:30].encode() for text in texts if len(text) >= 30]
    assert any(start in page for start in starts) and not any(start in shipped for start in starts)
    assert str(table).encode() not in shipped and not (out / "resume").exists()


def test_no_page_of_a_replaced_model_survives(out, table):
    shutil.copy(out / "report.html", out / "replaced-model-report.html")
    fit(out, table, "--overwrite", *QUICK)
    assert sorted(files(out))[:-1] == ["model.json", "results.json"]


def test_what_is_not_ours_stays(out, table, tmp_path, refusal, capsys):
    assert "--overwrite" in refusal(train.main, table, "--out", out)
    (out / "resume").mkdir()
    for name in ("report.html", "resume/mine.txt"):
        (out / name).write_text("mine")
    fit(out, table, "--overwrite", "--no-baselines")
    assert (out / "report.html").read_text() == (out / "resume/mine.txt").read_text() == "mine"
    assert "is not mdat's" in capsys.readouterr().err

    (tmp_path / "results.json").write_text("mine")
    assert "no model" in refusal(train.main, "--sample", "--out", tmp_path, "--overwrite")
    assert files(tmp_path) == {"results.json": b"mine"}


def test_a_refused_table_leaves_no_folder(tmp_path, refusal):
    refusal(train.main, tmp_path / "absent.csv", "--out", tmp_path / "model")
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    "place",
    [
        "mdat.model.folder.write_manifest",
        "mdat.cli.out_folder.OutFolder.finish_stopped",
        "mdat.cli.training.training_page",
    ],
)
def test_a_stopped_replacement_never_mixes_two_models_and_is_completed(
    place, out, table, monkeypatch, refusal
):
    def stop(*_):
        raise KeyboardInterrupt

    before, flags = files(out), (table, "--no-baselines")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(place, stop)
        fit(out, *flags, "--overwrite")
    now = files(out)
    assert mdat.load(out).classes_.tolist() == ["Bad", "Good"]
    if now["model.json"] != before["model.json"]:
        assert all(now.get(name) != before[name] for name in ("results.json", "report.html"))
    assert before["results.json"] in now.values() or "results.json" in now

    assert "--overwrite" in refusal(train.main, *flags, "--seed", 2, "--out", out)
    assert fit(out, *flags)["settings"]["seed"] == 0
    assert sorted(files(out))[:-1] == ["model.json", "report.html", "results.json"]
    assert not (out / "resume").exists()


def test_a_command_waits_for_the_folder_and_then_sees_what_it_holds(
    trained, table, tmp_path, monkeypatch, refusal
):
    out, locked, waiting = tmp_path / "model", threading.Event(), threading.Event()

    def other():
        with folder_lock(out):
            locked.set()
            waiting.wait(60)
            mdat.load(trained).save(out)

    monkeypatch.setattr(out_folder, "notice", lambda _: waiting.set())
    (thread := threading.Thread(target=other)).start()
    locked.wait(60)
    assert "--overwrite" in refusal(train.main, table, "--out", out)
    thread.join()
    assert waiting.is_set() and weights(out) == weights(trained)


@pytest.mark.parametrize(
    "part", ["mdat.report.baseline.peer_predictions", "mdat.cli.training.training_page"]
)
def test_the_model_outlives_a_failure_of_the_baselines_or_the_report(
    part, table, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(part, lambda *_: 1 / 0)
    assert fit(tmp_path, table)["all_rows"]["rows"] == 8
    assert "failed, and will be left out: division by zero" in capsys.readouterr().err
    assert len(mdat.load(tmp_path).classes_) == 2


def test_test_labels_change_no_weight(table, tmp_path):
    scores = []
    for flip in (False, True):
        test = reviews(tmp_path / "test.csv", "test", 20, flip)
        scores.append(fit(tmp_path / str(flip), table, "--test", test, *QUICK)["all_rows"])
    assert weights(tmp_path / "False") == weights(tmp_path / "True") and scores[0]["rows"] == 40
    assert scores[0]["accuracy"] == pytest.approx(100 - scores[1]["accuracy"], abs=1e-3)


@pytest.mark.slow
def test_unspaced_text_uneven_classes_and_tiny_or_unlabelled_domains(tmp_path):
    rng, cues = random.Random(0), {"好": "很满意", "差": "太失望", "中": "还可以"}

    def text(verdict):
        return "".join(rng.choices("我这个的了手机电池东西买来用", k=8)) + cues[verdict] + "。"

    verdicts = rng.choices("好差中", [8, 1, 1], k=400)
    rows = [(text(v), v, f"d{i % 10}") for i, v in enumerate(verdicts)]
    rows += [(text("好"), "好", "tiny"), (text("差"), "差", "tiny")]
    rows += [(text("中"), "", "unlabelled") for _ in range(20)]
    results = fit(tmp_path / "m", write(tmp_path / "t.csv", rows), *QUICK)
    assert results["all_rows"]["macro_f1"] > 90 and "unlabelled" in results["new_domains"]
    with pytest.warns(UserWarning, match="no labels of 'unlabelled'"):
        assert load_model(tmp_path / "m").predict([text("差")], "unlabelled")[0] == ["差"]


@pytest.mark.parametrize("each", [1, 10])
def test_a_tiny_table_trains_on_every_row_and_gets_no_score(each, tmp_path, capsys):
    things = "phone car pen kettle lamp chair bike watch radio stove".split()[:each]
    rows = [(f"the {t} is {word}", word[0]) for t in things for word in ("splendid", "dreadful")]
    results = fit(tmp_path / "m", write(tmp_path / "t.csv", rows, ("text", "label")))
    assert results["split"] is results["average"] is None
    assert results["runs"][0]["labelled_rows"] == 2 * each
    out, err = capsys.readouterr()
    assert "no measured accuracy" in out and "%" not in out and " 0 test" in out
    assert "--next" in err and "--encoder auto" in err.splitlines()[-1]
    assert mdat.load(tmp_path / "m").predict(["dreadful", "splendid"]).tolist() == ["d", "s"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_class_names_alone_make_a_model(tmp_path, capsys):
    described = [("billing", "an invoice or a refund"), ("shipping", "a late parcel")]
    classes = write(tmp_path / "classes.csv", described, ("label", "description"))
    table = write(tmp_path / "t.csv", [["my parcel is lost"], ["refund me now"]], ["text"])
    for name, given in (("with", [table]), ("without", [])):
        assert fit(tmp_path / name, *given, "--classes", classes)["average"] is None
        assert "no measured accuracy" in capsys.readouterr().out
        found = mdat.load(tmp_path / name).predict(["where is my parcel", "a wrong invoice"])
        assert found.tolist() == ["shipping", "billing"]


def test_several_labels_are_cross_validated(tmp_path):
    rng, topics = random.Random(0), {"fee": "charged twice", "app": "it crashes", "card": "lost it"}
    filler = "hello dear team please help today again urgent thanks sorry".split()
    with (tmp_path / "t.jsonl").open("w") as file:
        for _ in range(90):
            own = rng.sample([*topics], rng.choice([0, 1, 1, 2]))
            text = " ".join([*rng.sample(filler, 4), *map(topics.get, own)])
            print(json.dumps({"text": text, "labels": own}), file=file)
    results = fit(tmp_path / "m", tmp_path / "t.jsonl", "--cross-validate", 2)
    assert results["split"] == "cross-validated" and results["all_rows"]["rows"] > 85
    assert results["micro_f1"] > 90 and results["baseline_micro_f1"] > 80
    assert mdat.load(tmp_path / "m").predict(["lost it, it crashes"]) == [["app", "card"]]


def test_a_model_that_learns_nothing_says_so(tmp_path, capsys):
    rng = random.Random(0)
    words = "one two three four five six seven eight nine ten".split()
    rows = [(" ".join(rng.choices(words, k=6)), rng.choice("aaaab")) for _ in range(100)]
    fit(tmp_path / "m", write(tmp_path / "t.csv", rows, ("text", "label")), "--no-baselines")
    assert "does not beat" in capsys.readouterr().err
    assert "does not beat" in (tmp_path / "m/report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "give the files"),
        ("t.csv --sample", "not both"),
        ("--benchmark fdu t.csv", "not both"),
        ("--benchmark fdu --folds 0", "only for --benchmark amazon"),
        ("--benchmark amazon --encoder x", "or --benchmark fdu"),
        ("--benchmark fdu --overwrite", "only for your own table"),
        ("--benchmark msuda --sample --target toys", "choose from"),
        ("--sample --trials 2", "only for --benchmark"),
        ("--sample --epochs 8", "unrecognized arguments: --epochs"),
        ("--sample --jobs 0", "number of processes"),
        ("--sample --fine-tune", "needs --encoder"),
        ("--sample --cross-validate 3 --dev-only", "drop --test"),
        ("--sample --report page.txt", ".html"),
        ("t.csv --suspects t.csv", "input"),
        ("t.csv --new-class a", "only for --from"),
        ("t.csv --from m --encoder x", "--encoder does not go with --from"),
    ],
)
def test_a_flag_that_would_do_nothing_or_harm_is_refused(flags, cause, refusal):
    assert cause in refusal(train.main, *flags.split())


def test_version(capsys):
    with pytest.raises(SystemExit):
        train.main(["--version"])
    assert mdat.__version__ in capsys.readouterr().out


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch, table, refusal):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "requirements-encoder.txt" in refusal(train.main, table, "--encoder", "any")


@pytest.mark.slow
def test_the_encoder_that_auto_chooses_is_named_and_saved_with_the_model(table, tmp_path, capsys):
    pytest.importorskip("sentence_transformers")
    fit(tmp_path / "model", table, "--encoder", "auto", *QUICK)
    out, err = capsys.readouterr()
    assert "all-MiniLM-L6-v2" in out and "try --encoder" not in err
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    assert {path.suffix for path in moved.rglob("*")} <= {"", ".json", ".safetensors", ".txt"}
    # No n-gram of these words was in training: only the encoder can tell them apart.
    found = mdat.load(moved).predict(["fantastic, superb", "horrid, rubbish"])
    assert np.array_equal(found, ["Good", "Bad"])
