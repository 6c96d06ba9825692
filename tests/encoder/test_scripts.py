"""The paper's scripts with `--encoder`, and the study of encoders, on a tiny random transformer."""

import json

import numpy as np
import pytest
import torch

import mdat
from experiments import tuning
from mdat import data, msuda, train_fdu
from mdat.checkpoints import load_weights
from mdat.encoder.encode import Encoder
from mdat.paper.folder import Folder
from mdat.paper.settings import EncoderSettings
from mdat.rows import Rows


def results(out):
    return json.loads((out / "results.json").read_text())


def test_every_batch_has_its_rows_texts(small):
    dataset = data.load_fdu(["cars", "phones"], sample=True)
    (batch,) = data.Batches(dataset, 4, 0, torch.device("cpu"))(range(3, 4))
    for row in batch.rows.split([1] * 16):
        assert [dataset.vocabulary[n] for n in row.ids] == row.texts[0].lower().split()


def test_the_transformer_has_its_own_rate_and_both_warm_up_and_fall(encoder):
    settings = EncoderSettings.over(train_fdu.settings(), encoder)
    network = settings.network(["a"], 2)
    optimizer = torch.optim.Adam(network.parameters(), 1.0)
    set_rates = settings.schedule(network, [optimizer])
    for progress, share in [(0.05, 0.5), (0.1, 1), (0.775, 0.25)]:
        set_rates(progress)
        rates = [group["lr"] for group in optimizer.param_groups]
        assert rates == pytest.approx([share, share * 1e-4 * 384 / 16])
    assert optimizer.param_groups[1]["params"] == [*network.transformer.parameters()]


@pytest.mark.slow
def test_the_script_tunes_resumes_and_predicts_on_a_table(small, encoder, table_file, tmp_path):
    def run(out):
        flags = f"--table {table_file} --encoder {encoder} --epochs 2 --lr 3e-3"
        train_fdu.main([*flags.split(), "--out", str(tmp_path / out)])
        return results(tmp_path / out)

    def interrupted(*given, save=Folder.save_checkpoint):
        save(*given)
        raise KeyboardInterrupt

    whole = run("whole")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Folder, "save_checkpoint", interrupted)
        run("cut")
    assert run("cut")["runs"][0]["curves"] == whole["runs"][0]["curves"]
    assert whole["average"] > 80 and encoder not in json.dumps(whole)
    texts = ["it is great", "it is awful"]
    served = mdat.load(tmp_path / "cut")
    assert served.predict(texts, "phones").tolist() == ["good", "bad"]
    network, _ = load_weights(tmp_path / "whole" / "seed-0.pt")
    found = network.predict(Rows.from_texts(texts), "phones")
    assert np.allclose(found, served.predict_proba(texts, "phones"), atol=1e-6)


@pytest.mark.slow
def test_the_sample_and_an_adaptation_take_an_encoder_and_its_rate(
    small, run_script, encoder, table_file, tmp_path, monkeypatch
):
    monkeypatch.setattr("mdat.data.Dataset.steps_per_epoch", lambda *_: 2)
    found = run_script(train_fdu, tmp_path / "fdu", "--encoder", encoder, "--encoder-lr", 0)
    assert found["settings"]["encoder_rate"] == 0 and found["runs"][0]["model"] == "encoder"
    still = load_weights(tmp_path / "fdu" / "seed-0.pt")[0].transformer.state_dict()
    torch.testing.assert_close(still, Encoder(encoder, "cpu").state_dict(), rtol=0, atol=0)
    flags = f"--table {table_file} --target phones --encoder {encoder} --epochs 2 --semi-supervised"
    msuda.main([*flags.split(), "--discrepancy", "centroid", "--out", str(tmp_path / "a")])
    assert not load_weights(tmp_path / "a" / "target-phones-seed-0.pt")[0].private


def test_flags_that_an_encoder_cannot_use_are_refused(refusal):
    assert "without text" in refusal(msuda.main, "--sample", "--encoder", "e")
    assert "only for --encoder" in refusal(train_fdu.main, "--sample", "--encoder-lr", 1)
    assert "has its own" in refusal(train_fdu.main, "--encoder", "e", "--embeddings", "v.txt")


@pytest.mark.slow
def test_the_study_runs_on_the_sample(small, encoder, tmp_path, capsys):
    tuning.main(f"--sample --tables uci --rows 60 40 --encoders {encoder} --out {tmp_path}".split())
    frozen, tuned = results(tmp_path)["runs"]
    assert frozen["right"] == tuned["right"] and tuned["tuning"] == {"kept": "frozen"}
    assert "+0.0 [" in capsys.readouterr().out
