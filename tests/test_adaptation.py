"""The study of where the discrepancy helps on text, on the sample."""

import json
from dataclasses import replace

import torch

from experiments import adaptation
from mdat.corpora import generated


class Lengths:
    """Stands in for the encoder."""

    def __init__(self, *_):
        pass

    def encode_cached(self, texts):
        return torch.tensor([[len(text), text.count("e"), -3.0] for text in texts])


def test_every_method_runs_on_both_features_for_each_target(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(generated, "ROWS", {"train": 40, "test": 5})
    monkeypatch.setattr(generated, "DOMAINS", generated.DOMAINS[:2])
    monkeypatch.setattr("mdat.paper.table.EPOCH_ROWS", 1)
    monkeypatch.setattr(adaptation, "Encoder", Lengths)
    monkeypatch.setattr(adaptation, "SETTINGS", replace(adaptation.SETTINGS, hidden=(4,), epochs=1))
    adaptation.main(["--sample", "--out", str(tmp_path)])
    folders = [json.loads(file.read_text()) for file in tmp_path.rglob("results.json")]
    curves = {str(run["curves"]) for folder in folders for run in folder["runs"]}
    assert len(curves) == 2 * len(adaptation.METHODS) * 2  # features, methods and targets
    assert "generated" in capsys.readouterr().out
