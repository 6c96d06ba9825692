"""A model's folder is not lost to a race or a crash, and damage to it is named."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from released import format2, format3

import mdat
from mdat.errors import UserError

TEXTS = ["it is great", "it is awful", "mine is great", "mine is awful"]
VERSION_1 = format2.HERE.parents[1] / "model-v1"


@pytest.fixture(scope="module")
def models():
    return [mdat.Classifier().fit(TEXTS, [f"good{n}", f"bad{n}"] * 2) for n in range(3)]


def names(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def test_saves_and_loads_at_once_always_find_a_whole_model(models, tmp_path):
    models[0].save(tmp_path)

    def work(number):
        if number % 2:
            models[number % 3].save(tmp_path)
        return mdat.load(tmp_path).predict(["great"])[0]

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(60))) <= {"good0", "good1", "good2"}
    assert len(names(tmp_path)) == 2


def test_a_crash_while_saving_leaves_the_old_model_whole(models, tmp_path, monkeypatch):
    models[0].save(tmp_path)
    monkeypatch.setattr("mdat.model.folder.write_json", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        mdat.load(VERSION_1).save(tmp_path)
    assert np.array_equal(mdat.load(tmp_path).predict_proba(TEXTS), models[0].predict_proba(TEXTS))


def test_a_replaced_models_scores_are_set_aside_and_its_pages_go(models, tmp_path):
    out = shutil.copytree(format3.HERE / "linear", tmp_path / "model")
    shutil.copy(out / "report.html", out / "replaced-model-report.html")
    scores = (out / "results.json").read_bytes()
    models[0].save(out)
    assert names(out)[:-1] == ["model.json", "replaced-model-results.json"]
    assert (out / "replaced-model-results.json").read_bytes() == scores

    (out / "results.json").write_text("its scores")
    (out / "report.html").write_text("my own page")
    models[0].save(out)
    assert (out / "results.json").exists()
    models[1].save(out)
    assert (out / "report.html").read_text() == "my own page"


def edit_manifest(**changes):
    def edit(folder):
        manifest = json.loads((folder / "model.json").read_text())
        (folder / "model.json").write_text(json.dumps(manifest | changes))

    return edit


def test_swapped_labels_are_noticed_but_another_layout_is_no_damage(models, tmp_path):
    models[0].save(tmp_path)
    edit_manifest()(tmp_path)
    assert mdat.load(tmp_path).predict(["great"]).tolist() == ["good0"]
    edit_manifest(labels=models[0].model_.labels[::-1])(tmp_path)
    with pytest.raises(UserError, match="has been changed"):
        mdat.load(tmp_path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (edit_manifest(format=5), "newer mdat"),
        (edit_manifest(kind="forest"), "'forest', from a newer mdat"),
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
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_damaged_or_newer_folder_gets_its_cause(damage, cause, tmp_path):
    folder = shutil.copytree(VERSION_1, tmp_path / "model")
    damage(folder)
    with pytest.raises(UserError, match=cause):
        mdat.load(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompts", "default", "expected"),
    [
        ({}, None, "query: "),  # as its name asks
        ({"query": "query: "}, "query", "query: "),
        ({"query": "query: ", "classification": "mine "}, "query", "mine "),
    ],
)
def test_an_encoder_gets_one_prompt(prompts, default, expected, tmp_path):
    pytest.importorskip("sentence_transformers")
    from mdat.encoder.encode import Encoder

    plain = Encoder(str(format2.tiny_encoder(tmp_path / "plain")), "cpu")
    name = format2.tiny_encoder(tmp_path / "e5-small", prompts=prompts, default_prompt_name=default)
    mdat.Classifier(encoder=name).fit(TEXTS, [1, 0] * 2).save(tmp_path / "model")
    saved = mdat.load(tmp_path / "model").model_.backend.encoder
    assert np.allclose(saved.encode(["great"]), plain.encode([f"{expected}great"]), atol=1e-6)
    assert saved.fingerprint() != plain.fingerprint()  # which is the cache's key


@pytest.mark.slow
def test_an_encoder_without_its_tokenizer_is_refused_and_a_save_mends_it(tmp_path):
    pytest.importorskip("sentence_transformers")
    old, new = shutil.copytree(format2.HERE / "encoder", tmp_path / "old"), tmp_path / "new"
    model = mdat.load(old)
    model.save(new)
    for folder, cause in ((old, "lacks its tokenizer"), (new, "tokenizer.json is missing")):
        for file in folder.glob("encoder-*/tokenizer*"):
            file.unlink()
        with pytest.raises(UserError, match=cause):
            mdat.load(folder)
        model.save(folder)
        assert np.allclose(mdat.load(folder).predict_proba(TEXTS), model.predict_proba(TEXTS))
