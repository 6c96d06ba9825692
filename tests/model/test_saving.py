"""A saved model is not lost to a race, and its encoder is the one that it was trained with."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from released import format2

import mdat
from mdat.errors import UserError

TEXTS = ["it is great", "it is awful"] * 3


def test_saves_and_loads_at_once_always_find_a_whole_model(tmp_path):
    models = [mdat.Classifier().fit(TEXTS, [f"good{n}", f"bad{n}"] * 3) for n in range(3)]
    models[0].save(tmp_path)

    def work(number):
        if number % 2:
            models[number % 3].save(tmp_path)
        return mdat.load(tmp_path).predict(["great"])[0]

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(150))) <= {"good0", "good1", "good2"}
    assert len([*tmp_path.iterdir()]) == 2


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
    mdat.Classifier(encoder=name).fit(TEXTS, [1, 0] * 3).save(tmp_path / "model")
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
