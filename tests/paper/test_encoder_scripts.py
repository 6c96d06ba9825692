"""The paper's scripts and their studies with `--encoder`, on a tiny random transformer."""

import json
from functools import partial

import numpy as np
import pytest
import torch
from test_research import interrupt_after_a_checkpoint, results
from test_tuned import encoder, table_file  # noqa: F401 (fixtures)
from torch import nn

import mdat
import msuda
import train_fdu
from experiments import discrepancy, exporting, tuning
from mdat import data
from mdat.checkpoints import load_weights
from mdat.encoder.encode import Encoder
from mdat.encoder.network import SharedPrivateEncoder
from mdat.fast.optimizers import Adam, descend
from mdat.paper.pace import paced
from mdat.rows import Rows

# ruff: noqa: F811


def test_every_batch_has_its_rows_texts(small):
    dataset = data.load_fdu(["cars", "phones"], sample=True)
    (batch,) = data.Batches(dataset, 4, 0, torch.device("cpu"))(range(3, 4))
    for row in batch.rows.split([1] * 16):
        assert [dataset.vocabulary[n] for n in row.ids] == row.texts[0].lower().split()


def test_a_pretrained_part_has_its_own_rate_and_a_frozen_one_stands_still():
    head, body, table = parts = nn.ModuleList(nn.Linear(1, 1) for _ in range(3))
    optimizer, before, rates = Adam(parts.parameters(), 1.0), table.weight.clone(), []
    table.requires_grad_(False)
    for _ in paced([(0.05, None), (0.1, None), (0.775, None)], [optimizer], body, 0.01):
        rates += [group["lr"] for group in optimizer.param_groups]
        descend(optimizer, head(body(table(torch.ones(1)))).sum())
    assert rates == pytest.approx([0.5, 0.005, 1, 0.01, 0.25, 0.0025])
    assert optimizer.param_groups[1]["params"] == [*body.parameters()]
    assert torch.equal(table.weight, before)


def test_a_large_step_has_the_gradients_of_a_small_one(encoder, monkeypatch):
    network = SharedPrivateEncoder(["a"], Encoder(encoder, "cpu"), 4, 2, 0.1).train()

    def gradient():
        torch.manual_seed(0)
        logits = network(Rows.from_texts(["it is great", "mine", "runs fast"]), {"a": 2, "b": 1})
        return torch.autograd.grad(logits.sum(), [*network.transformer.parameters()][5])[0]

    usual = gradient()
    monkeypatch.setattr("mdat.encoder.network.BATCH_TOKENS", 1)
    assert usual.any() and torch.equal(gradient(), usual)


def test_the_script_tunes_resumes_and_predicts_on_a_table(small, encoder, table_file, tmp_path):
    def run(out):
        flags = (
            f"--table {table_file} --encoder {encoder} --epochs 2 --lr 3e-3 --out {tmp_path / out}"
        )
        train_fdu.main(flags.split())
        return results(tmp_path / out)

    whole = run("whole")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        interrupt_after_a_checkpoint(patch)
        run("cut")
    assert run("cut")["runs"][0]["curves"] == whole["runs"][0]["curves"]
    assert whole["average"] > 80 and encoder not in json.dumps(whole)
    texts = ["it is great", "it is awful"]
    served = mdat.load(tmp_path / "cut")
    assert served.predict(texts, "phones").tolist() == ["good", "bad"]
    network, _ = load_weights(tmp_path / "whole" / "seed-0.pt")
    found = network.predict(Rows.from_texts(texts), "phones")
    assert np.allclose(found, served.predict_proba(texts, "phones"), atol=1e-6)


def test_the_sample_and_an_adaptation_take_an_encoder_and_its_rate(
    tiny, run_script, encoder, table_file, tmp_path
):
    found = run_script(train_fdu, tmp_path / "fdu", "--encoder", encoder, "--encoder-lr", 0)
    assert found["settings"]["encoder_rate"] == 0 and found["runs"][0]["model"] == "encoder"
    still = load_weights(tmp_path / "fdu" / "seed-0.pt")[0].transformer.model.state_dict()
    torch.testing.assert_close(still, Encoder(encoder, "cpu").model.state_dict(), rtol=0, atol=0)
    flags = (
        f"--table {table_file} --target phones --encoder {encoder} --epochs 1 --out {tmp_path}/a"
    )
    msuda.main([*flags.split(), "--discrepancy", "centroid"])
    assert not load_weights(tmp_path / "a" / "target-phones-seed-0.pt")[0].private


def test_flags_that_an_encoder_cannot_use_are_refused(refusal):
    assert "without text" in refusal(msuda.main, "--sample", "--encoder", "e")
    assert "only for --encoder" in refusal(train_fdu.main, "--sample", "--encoder-lr", 1)
    assert "has its own" in refusal(train_fdu.main, "--encoder", "e", "--embeddings", "v.txt")


@pytest.mark.slow
def test_the_studies_run_on_the_sample_and_resume(small, encoder, tmp_path, capsys):
    common = ["--sample", "--tables", "uci", "--encoder", encoder, "--out"]
    compare = partial(discrepancy.main, [*common, str(tmp_path), "--rows", "8", "--target", "cars"])
    compare()
    printed = capsys.readouterr().out
    assert printed.count("\ndann ") == 2 and printed.count("\nmdd ") == 1
    compare()
    assert capsys.readouterr().out == printed
    tuning.main([*common, str(tmp_path / "tuning"), "--keep-models", str(tmp_path)])
    assert [run["method"] for run in results(tmp_path / "tuning")["runs"]] == [*tuning.METHODS[:3]]
    pytest.importorskip("onnxscript")
    exporting.main([str(tmp_path / "uci-tuned-seed-0"), *common[:3], f"--out={tmp_path}/onnx"])
    assert results(tmp_path / "onnx")["runs"][0]["forms"]["ONNX"]["agreement"] == 100
