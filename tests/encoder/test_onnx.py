"""An encoder as an ONNX graph, on a tiny random transformer."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from released import format2
from test_tuned import DOMAINS, LABELS, TEXTS

import mdat
from mdat.cli import export
from mdat.encoder.reader import BATCH_TOKENS, Reader
from mdat.errors import UserError

for package in ("sentence_transformers", "onnxruntime", "onnxscript"):
    pytest.importorskip(package)

FROZEN = format2.HERE / "encoder"  # which has both kinds of prompt
ODD = [*format2.TEXTS, "it \ud800", "mine  is\nawful " * 50]


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    export.main([str(FROZEN), "--out", str(out := tmp_path_factory.mktemp("light"))])
    return out


@pytest.mark.slow
def test_a_frozen_encoders_copy_answers_alike_pickles_explains_and_learns(light):
    before, after = mdat.load(FROZEN), pickle.loads(pickle.dumps(mdat.load(light)))
    assert np.allclose(*(m.predict_proba(ODD, "cars") for m in (before, after)), atol=1e-4)
    assert after.explain("it is great", "cars").label == "good"
    more = after.updated(["it leaks", "mine hums"], ["bad", "good"], domains="kettles")
    assert more.predict(["it leaks", "mine hums"], "kettles").tolist() == ["bad", "good"]
    (graph,) = light.rglob("*.onnx")
    assert b".py" not in graph.read_bytes() and len([*light.rglob("*.safetensors")]) == 1


@pytest.mark.slow
def test_a_tuned_quantised_copy_answers_without_torch(tmp_path):
    encoder = str(format2.tiny_encoder(tmp_path / "tiny"))
    model = mdat.Classifier(encoder=encoder, fine_tune=True).fit(TEXTS, LABELS, domains=DOMAINS)
    model.save(tmp_path / "model")
    export.main([str(tmp_path / "model"), "--int8", "--out", str(out := tmp_path / "light")])
    found = (m.predict_proba(TEXTS, DOMAINS) for m in (model, mdat.load(out)))
    assert np.allclose(*found, atol=0.02)
    code = f"import sys, predict; predict.main([{str(out)!r}, '--as-domain', 'batteries'])\n"
    code += "assert not {'torch', 'transformers', 'sklearn', 'scipy', 'onnx'} & {*sys.modules}"
    options = {"cwd": Path(__file__).parents[2], "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", code], input="it runs fast\n", **options)
    assert done.returncode == 0 and "bad" in done.stdout, done.stderr


@pytest.mark.slow
def test_what_cannot_be_exported_or_opened_gets_one_line(light, tmp_path, refusal, monkeypatch):
    assert "exported already" in refusal(export.main, light, "--out", tmp_path)
    assert "no encoder" in refusal(export.main, format2.HERE / "linear", "--out", tmp_path)
    assert "a network" in refusal(export.main, format2.HERE / "table-cnn", "--out", tmp_path)
    assert "--overwrite" in refusal(export.main, FROZEN, "--out", light)
    assert "the model itself" in refusal(export.main, light, "--out", light, "--overwrite")
    next(shutil.copytree(light, tmp_path / "cut").rglob("*.onnx")).write_bytes(b"cut")
    with pytest.raises(UserError, match="damaged"):
        mdat.load(tmp_path / "cut")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UserError, match="pip install onnxruntime"):
        mdat.load(light)


def test_batches_hold_every_text_once_with_bounded_padding_and_size():
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({"?": 0, "a": 1}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    lengths = [*np.random.RandomState(0).randint(0, 40, 100), *[100] * 50]
    batches = [*Reader(tokenizer, "").batches(["a " * length for length in lengths], 10)]
    assert sorted(place for batch in batches for place in batch.places) == [*range(150)]
    for places, ids, mask in batches:
        assert ids.sum(1).tolist() == mask.sum(1).tolist() == [lengths[p] for p in places]
        assert ids.size <= BATCH_TOKENS and (1 - mask).sum() <= 10
