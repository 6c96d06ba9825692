"""train.py, the model folder and predict.py, as a user meets them."""

import csv
import io
import json
import random
import shutil
import sys
from pathlib import Path

import pytest
import torch

import predict
import train
from experiments import your_data
from mdat.errors import UserError
from mdat.paper import folder as checkpoints
from mdat.paper import generated
from mdat.saved_model import load_model
from mdat.table.output import as_cell

VERSION_1 = Path(__file__).parents[1] / "model-v1"


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def reviews(path, part="train", size=60, flip=False):
    rows = [
        (text, ("Bad", "Good")[label != flip], domain)
        for domain in generated.DOMAINS
        for text, label in list(zip(*generated.reviews(domain, part), strict=True))[:size]
    ]
    return write(path, [("text", "label", "domain"), *rows])


def fit(out, *flags):
    train.main([*map(str, flags), "--out", str(out)])
    return json.loads((out / "results.json").read_text())


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def weights(folder):
    (path,) = folder.glob("*.safetensors")
    return path.read_bytes()


@pytest.fixture
def quick(recipe):
    recipe(epochs=2, epoch_steps=(3, 200))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    fit(out, "--sample")
    return out


@pytest.fixture
def label(model, capsys, monkeypatch):
    def label(*flags, stdin="", folder=model):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        predict.main([str(folder), *map(str, flags)])
        return capsys.readouterr()

    return label


def parsed(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.mark.slow
def test_the_model_learns_the_sample_where_a_pooled_baseline_cannot(model):
    results = json.loads((model / "results.json").read_text())
    assert min(results["average"], results["macro_f1"]) > 90
    assert 65 < results["baselines"]["pooled"]["accuracy"] < 88 < results["baseline"]
    assert list(results["domains"]) == list(generated.DOMAINS)
    endings = sorted(path.suffix for path in model.iterdir())
    assert endings == [".html", ".json", ".json", ".safetensors"]


def test_two_lines_of_python_label_texts_by_domain(model):
    loaded = load_model(model)
    labels, probabilities = loaded.predict(["it runs fast"] * 2, domain=["phones", "Batteries "])
    assert labels == ["positive", "negative"]
    assert probabilities.sum(1).tolist() == pytest.approx([1, 1])
    assert probabilities[0, loaded.labels.index("positive")] > 0.7
    assert loaded.predict([])[0] == []


def test_a_new_domain_uses_the_shared_features_with_one_notice(label, tmp_path):
    texts = [("the toaster is awful", "negative"), ("the kettle is great", "positive")] * 700
    rows = [(text, truth, f"new {i % 3}") for i, (text, truth) in enumerate(texts)]
    table = write(tmp_path / "new.csv", [("text", "label", "domain"), *rows])
    out, err = label(table, "--out", tmp_path / "out.csv")
    assert "'new 0', 'new 1', 'new 2'" in err
    assert err.count("never saw") == 1 and out == "accuracy 100.00% on 1400 labelled rows\n"


def test_every_row_is_written_in_order_with_its_columns(label, tmp_path):
    rows = [
        ("7", 'so "great",\nreally', "cars", "old"),
        ("-1", "", "cars", ""),
        ("2", "awful", "", ""),
    ]
    table = write(tmp_path / "new.csv", [("id", "Text", "domain", "prediction"), *rows])
    written = parsed(label(table, "--probabilities").out)
    assert [tuple(row.values())[:4] for row in written] == rows
    added = "input_prediction prediction confidence probability_negative probability_positive"
    assert list(written[0])[3:] == added.split()
    assert [written[0]["prediction"], written[2]["prediction"]] == ["positive", "negative"]
    assert written[0]["confidence"] == written[0]["probability_positive"]


def test_plain_lines_on_standard_input_keep_their_places(label):
    for domain, expected in (("phones", "positive"), ("batteries", "negative")):
        rows = parsed(label("--as-domain", domain, stdin='it runs fast\r\n\n"a, b\n').out)
        assert [row["text"] for row in rows] == ["it runs fast", "", '"a, b']
        assert rows[0]["prediction"] == expected


def test_rows_are_written_before_the_input_has_all_been_read(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(predict, "CHUNK", 100)
    table = write(tmp_path / "new.csv", [["text", "id"], *[["great", 1]] * 300, ["a", "b", "c"]])
    with pytest.raises(SystemExit):
        predict.main([str(model), str(table)])
    assert len(parsed(capsys.readouterr().out)) == 300


@pytest.mark.parametrize("cell", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=A1", "- a point"])
def test_a_formula_stays_text(cell):
    assert as_cell(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["-1", "+0.5", "-1e-3", "-1,5", "a=b", "-", ""])
def test_a_number_is_left_alone(cell):
    assert as_cell(cell) == cell


def test_json_lines_output_is_exact(label, tmp_path):
    row = {"text": "=great \ud83d 😀", "domain": "cars", "more": {"a": [1, None]}, "n": 10**20}
    (tmp_path / "new.jsonl").write_text(json.dumps(row))
    label(tmp_path / "new.jsonl", "--out", tmp_path / "out.jsonl")
    written = json.loads((tmp_path / "out.jsonl").read_bytes())
    assert written.pop("confidence") > 0.5 and written == row | {"prediction": "positive"}


def test_a_failed_prediction_keeps_the_earlier_output(model, tmp_path, refusal):
    table = write(tmp_path / "new.csv", [["text", "id"], ["a", "b", "c"]])
    (tmp_path / "out.csv").write_text("earlier")
    assert "line 2" in refusal(predict.main, model, table, "--out", tmp_path / "out.csv")
    assert "is the input" in refusal(predict.main, model, table, "--out", table)
    assert (tmp_path / "out.csv").read_text() == "earlier" and len(files(tmp_path)) == 2


def test_prediction_remembers_the_columns_of_a_file_without_a_header(quick, label, tmp_path):
    pairs = zip(*generated.reviews("cars", "test"), strict=True)
    table = write(tmp_path / "cars.csv", [(verdict, text) for text, verdict in pairs])
    fit(tmp_path / "m", table, "--no-header", "--text", 2, "--label", 1)
    out, err = label(table, folder=tmp_path / "m")
    assert len(parsed(out)) == 300 and "on 300 labelled rows" in err and "never saw" not in err
    assert "no header, as in training" in err and "text from '2'" in err
    with_header = write(tmp_path / "new.csv", [["text"], ["great"]])
    assert [row["text"] for row in parsed(label(with_header, folder=tmp_path / "m").out)] == [
        "great"
    ]


def test_unspaced_text_uneven_classes_and_tiny_or_unlabelled_domains(tmp_path, capsys):
    rng, cues = random.Random(0), {"好": "很满意", "差": "太失望", "中": "还可以"}

    def text(verdict):
        return "".join(rng.choices("我这个的了手机电池东西买来用", k=8)) + cues[verdict] + "。"

    verdicts = rng.choices("好差中", [8, 1, 1], k=400)
    rows = [(text(v), v, f"d{i % 10}") for i, v in enumerate(verdicts)]
    rows += [(text("好"), "好", "tiny"), (text("差"), "差", "tiny"), ("唯一", "lone", "tiny")]
    rows += [(text("中"), "", "unlabelled") for _ in range(20)]
    table = write(tmp_path / "t.csv", [("text", "label", "domain"), *rows])
    results = fit(tmp_path / "m", table)
    assert results["all_rows"]["macro_f1"] > 90
    assert load_model(tmp_path / "m").predict([text("差")], "unlabelled")[0] == ["差"]
    assert "never saw" not in capsys.readouterr().err


@pytest.mark.slow
def test_test_labels_change_no_weight_but_unlabelled_rows_do(quick, tmp_path):
    table = reviews(tmp_path / "t.csv")
    scores = []
    for flip in (False, True):
        test = reviews(tmp_path / "test.csv", "test", 20, flip)
        scores.append(fit(tmp_path / str(flip), table, "--test", test)["all_rows"])
    assert weights(tmp_path / "False") == weights(tmp_path / "True")
    assert scores[0]["rows"] == 60
    assert scores[0]["accuracy"] == pytest.approx(100 - scores[1]["accuracy"], abs=1e-3)

    fit(tmp_path / "alpha", table, "--test", test, "--alpha", 0)
    extra = write(tmp_path / "extra.csv", [["text"], ["something else altogether"]])
    fit(tmp_path / "more", table, extra, "--test", test)
    assert len({weights(tmp_path / name) for name in ("True", "alpha", "more")}) == 3


@pytest.mark.slow
def test_an_interrupted_overwrite_keeps_the_model_and_then_resumes(
    quick, tmp_path, refusal, capsys
):
    table, out = reviews(tmp_path / "t.csv"), tmp_path / "model"
    fit(out, table, "--seed", 1)
    before = files(out)
    assert str(tmp_path).encode() not in b"".join(before.values())
    assert "--overwrite" in refusal(train.main, table, "--out", out)

    save = checkpoints.Folder.save_checkpoint

    def interrupted(*args):
        save(*args)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(checkpoints.Folder, "save_checkpoint", interrupted)
        fit(out, table, "--overwrite", "--network")
    other = reviews(tmp_path / "other.csv", size=61)
    assert "data_hash was" in refusal(train.main, other, "--out", out, "--overwrite")
    assert files(out) == before

    fit(out, table.rename(tmp_path / "moved.csv"), "--overwrite")
    assert "resuming after epoch 1" in capsys.readouterr().err
    fit(tmp_path / "whole", tmp_path / "moved.csv", "--network")
    assert weights(out) == weights(tmp_path / "whole") and not (out / "resume").exists()


def test_overwrite_spares_results_that_belong_to_no_model(tmp_path, refusal):
    (tmp_path / "results.json").write_text("mine")
    assert "no model" in refusal(train.main, "--sample", "--out", tmp_path, "--overwrite")
    assert files(tmp_path) == {"results.json": b"mine"}


def test_a_crash_while_saving_leaves_the_old_model_whole(model, tmp_path, monkeypatch):
    out = shutil.copytree(VERSION_1, tmp_path / "model")
    before = load_model(out).predict(["great"], "cars")[1]
    monkeypatch.setattr("mdat.model.folder.write_json", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        load_model(model).save(out)
    assert (load_model(out).predict(["great"], "cars")[1] == before).all()


def edit_manifest(**changes):
    def edit(folder):
        manifest = json.loads((folder / "model.json").read_text())
        (folder / "model.json").write_text(json.dumps(manifest | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (edit_manifest(format=4), "newer mdat"),
        (edit_manifest(labels=["one"]), "do not match"),
        (edit_manifest(network={}), "damaged"),
        (edit_manifest(columns=None), "damaged"),
        (edit_manifest(columns={"text": 1}), "'columns' in"),
        (edit_manifest(labels=[None, []]), "'labels' in"),
        (edit_manifest(domains=[1, 2, 3]), "'domains' in"),
        (edit_manifest(unlabelled_domains=[{}]), "'unlabelled_domains' in"),
        (edit_manifest(encoder=7), "damaged"),
        (edit_manifest(format="1"), "damaged"),
        (edit_manifest(format=2), "damaged"),
        (edit_manifest(weights="../elsewhere"), "missing"),
        (lambda folder: (folder / "model.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "model.json").unlink(), "no finished model"),
        (lambda folder: next(folder.glob("*.safetensors")).unlink(), "missing"),
        (lambda folder: next(folder.glob("*.safetensors")).write_bytes(b"cut"), "checksum"),
    ],
)
def test_a_damaged_or_newer_folder_gets_its_cause(damage, cause, tmp_path):
    folder = shutil.copytree(VERSION_1, tmp_path / "model")
    damage(folder)
    with pytest.raises(UserError, match=cause):
        load_model(folder)


def test_a_version_1_folder_still_gives_its_predictions():
    texts = ["it runs fast", "it runs fast", "The CAR is awful!", "the screen is great 好 😀", ""]
    domains = ["phones", "batteries", "cars", None, "cars"]
    labels, probabilities = load_model(VERSION_1).predict(texts, domains)
    assert labels[:4] == ["positive", "negative", "negative", "positive"]
    when_saved = [0.9993, 0.00044, 0.01954, 0.7764, 0.26684]
    assert probabilities[:, 1].tolist() == pytest.approx(when_saved, abs=1e-4)


@pytest.mark.slow
def test_the_accuracy_measurement_runs_on_the_sample(quick, tmp_path):
    your_data.main(["accuracy", "--sample", "--trials", "2", "--out", str(tmp_path)])
    results = json.loads((tmp_path / "results.json").read_text())
    a, b = (run["average"] for run in results["runs"])
    assert results["average"] == pytest.approx((a + b) / 2, abs=0.01)


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(SystemExit, match="2"):
        fit(tmp_path, "--sample", "--encoder", "any")
    assert "requirements-encoder.txt" in capsys.readouterr().err


@pytest.mark.slow
def test_an_encoder_is_cached_resumed_and_saved_with_the_model(tmp_path, monkeypatch):
    pytest.importorskip("sentence_transformers")
    from mdat.encoder import encode

    monkeypatch.setenv("MDAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("mdat.encoder.feature_cache.SAVE_EVERY", 64)
    real, encoded = encode.Encoder.encode, []

    def counted(encoder, texts):
        encoded.append(list(texts))
        if len(encoded) == 2:
            raise KeyboardInterrupt
        return real(encoder, texts)

    monkeypatch.setattr(encode.Encoder, "encode", counted)
    name = "sentence-transformers/all-MiniLM-L6-v2"
    flags = reviews(tmp_path / "t.csv"), "--encoder", name
    with pytest.raises(SystemExit, match="130"):
        fit(tmp_path / "model", *flags)
    fit(tmp_path / "model", *flags)
    assert not set(encoded[0]) & {text for part in encoded[1:] for text in part}

    moved = (tmp_path / "model").rename(tmp_path / "moved")
    assert {path.suffix for path in moved.rglob("*")} <= {
        "",
        ".html",
        ".json",
        ".safetensors",
        ".txt",
    }
    loaded = load_model(moved)
    assert f"encoder-{loaded.encoder.fingerprint()}" in {path.name for path in moved.iterdir()}
    # No n-gram of these words was in training: only the encoder can tell them apart.
    assert loaded.predict(["fantastic, superb", "horrid, rubbish"])[0] == ["Good", "Bad"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_cuda_predicts_on_a_cpu(tmp_path):
    assert fit(tmp_path, "--sample", "--network", "--gpu", 0)["hardware"]["gpu"]
    assert load_model(tmp_path).predict(["it runs fast"], "phones")[0] == ["positive"]
