"""An encoder as an ONNX graph, on tiny random transformers."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from released import format2, format3

import mdat
from mdat.cli import export as command
from mdat.encoder.exported import ABOUT, GRAPH, WEIGHTS, ExportedEncoder
from mdat.errors import UserError

for package in ("sentence_transformers", "onnxruntime", "onnxscript"):
    pytest.importorskip(package)

from mdat.encoder.encode import Encoder  # noqa: E402
from mdat.encoder.export import export  # noqa: E402

pytestmark = pytest.mark.slow
FROZEN = format2.HERE / "encoder"  # which has both kinds of prompt
ODD = [*format2.TEXTS, "it \ud800", "IT  is\nawful " * 50 + "so great"]


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    command.main([str(FROZEN), "--out", str(out := tmp_path_factory.mktemp("light"))])
    return out


@pytest.fixture(scope="module")
def quantised(tmp_path_factory):
    out = tmp_path_factory.mktemp("quantised")
    command.main([str(format3.HERE / "tuned"), "--int8", "--out", str(out)])
    return out


def test_a_frozen_encoders_copy_answers_alike_pickles_explains_and_learns(light):
    before, after = mdat.load(FROZEN), pickle.loads(pickle.dumps(mdat.load(light)))
    assert np.allclose(*(m.predict_proba(ODD, "cars") for m in (before, after)), atol=1e-4)
    assert after.explain("it is great", "cars").label == "good"
    more = after.updated(["it leaks", "mine hums"], ["bad", "good"], domains="kettles")
    assert more.predict(["it leaks", "mine hums"], "kettles").tolist() == ["bad", "good"]
    (graph,) = light.rglob(GRAPH)
    assert b".py" not in graph.read_bytes() and len([*light.rglob("*.safetensors")]) == 1
    assert (graph.parent / WEIGHTS).stat().st_size  # as a large encoder's must be


def test_a_quantised_copy_answers_without_torch(quantised):
    models = mdat.load(format3.HERE / "tuned"), mdat.load(quantised)
    assert np.allclose(*(model.predict_proba(ODD, "cars") for model in models), atol=0.05)
    code = f"import sys, predict; predict.main([{str(quantised)!r}, '--as-domain', 'batteries'])\n"
    code += "assert not {'torch', 'transformers', 'sklearn', 'scipy', 'onnx'} & {*sys.modules}"
    options = {"cwd": Path(__file__).parents[2], "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", code], input="it runs fast\n", **options)
    assert done.returncode == 0 and "bad" in done.stdout, done.stderr


def test_a_quantised_row_does_not_depend_on_its_batch_and_its_sums_cannot_overflow(quantised):
    import onnx

    (graph,) = quantised.rglob(GRAPH)
    loaded, texts = ExportedEncoder.read(graph.parent, ""), [*ODD, "so so", "is it", "it is"]
    assert np.array_equal(loaded.encode(texts), np.vstack([loaded.encode([t]) for t in texts]))
    weights = map(onnx.numpy_helper.to_array, onnx.load(graph).graph.initializer)
    largest = max(abs(each.astype(int)).max() for each in weights if each.dtype == np.int8)
    assert 0 < 2 * 255 * largest < 2**15  # two products are summed in 16 bits


def test_a_graph_that_answers_otherwise_where_it_is_opened_is_refused(quantised):
    files = ExportedEncoder.read(next(quantised.rglob(GRAPH)).parent, "query: ").files
    about = json.loads(files[ABOUT])
    about["probes"][""].reverse()
    with pytest.raises(UserError, match="other vectors here"):
        ExportedEncoder(files | {ABOUT: json.dumps(about).encode()}, "query: ")


def test_an_export_lowers_and_cuts_as_its_encoder_does(make_encoder):
    odd = dict(module={"do_lower_case": True}, tokenizer={"truncation_side": "left"})
    loaded = Encoder(make_encoder(truncate_dim=5, **odd), "cpu")
    np.testing.assert_allclose(export(loaded).encode(ODD), loaded.encode(ODD), atol=1e-4)


def test_an_encoder_whose_vectors_the_graph_cannot_give_is_not_exported(make_encoder):
    prompt = {"prompts": {"query": "query : "}, "default_prompt_name": "query"}
    with pytest.raises(UserError, match="serve the model with torch"):
        export(Encoder(make_encoder(pooling={"include_prompt": False}, **prompt), "cpu"))


def test_what_cannot_be_exported_or_opened_gets_one_line(light, tmp_path, refusal, monkeypatch):
    assert "exported already" in refusal(command.main, light, "--out", tmp_path)
    assert "no encoder" in refusal(command.main, format2.HERE / "linear", "--out", tmp_path)
    assert "a network" in refusal(command.main, format2.HERE / "table-cnn", "--out", tmp_path)
    assert "--overwrite" in refusal(command.main, FROZEN, "--out", light)
    assert "the model itself" in refusal(command.main, light, "--out", light, "--overwrite")
    next(shutil.copytree(light, tmp_path / "cut").rglob(WEIGHTS)).write_bytes(b"cut")
    with pytest.raises(UserError, match="damaged"):
        mdat.load(tmp_path / "cut")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UserError, match="pip install onnxruntime"):
        mdat.load(light)
