"""The study of where the discrepancy helps on text, on the sample."""

import json
from dataclasses import replace

import pytest
import torch

from experiments import adaptation
from mdat.paper import generated
from mdat.table.columns import Layout
from mdat.table.reading import Sources, read_table


class Lengths:
    """Stands in for the encoder."""

    def __init__(self, *_):
        pass

    def encode_cached(self, texts):
        return torch.tensor([[len(text), text.count("e"), -3.0] for text in texts])

    encode = encode_cached


@pytest.mark.slow
def test_every_method_runs_on_both_features_for_each_target(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(generated, "ROWS", {"train": 40, "test": 5})
    monkeypatch.setattr(generated, "DOMAINS", generated.DOMAINS[:2])
    monkeypatch.setattr("mdat.paper.datasets.EPOCH_ROWS", 1)
    monkeypatch.setattr(adaptation, "Encoder", Lengths)
    monkeypatch.setattr("mdat.encoder.encode.training_encoder", Lengths)
    monkeypatch.setattr(adaptation, "SETTINGS", replace(adaptation.SETTINGS, hidden=(4,), epochs=1))
    adaptation.main(["--sample", "--out", str(tmp_path)])
    folders = [json.loads(file.read_text()) for file in tmp_path.rglob("results.json")]
    runs = [run for folder in folders for run in folder["runs"]]
    assert sum("commonest_accuracy" in run for run in runs) == 2 * 2  # train.py's
    curves = {str(run["curves"]) for run in runs if "curves" in run}
    assert len(curves) == 2 * len(adaptation.METHODS) * 2  # features, methods and targets
    assert "generated" in capsys.readouterr().out


def test_the_recipe_never_sees_a_targets_label_or_a_test_row(tmp_path):
    file, test = tmp_path / "train.csv", tmp_path / "test.csv"
    file.write_text("text,label,domain\n" + "t1,x,a\nt2,y,a\nt3,y,a\nt4,x,b\nt5,x,b\n")
    test.write_text("text,label,domain\n" + "t6,x,b\nt7,x,b\nt8,x,b\nt9,y,b\nt0,y,a\n")

    class First:
        def fit(self, texts, labels, domains):
            assert [*zip(texts, labels, strict=True)] == [
                ("t1", 0),
                ("t2", 1),
                ("t3", 1),
                ("t4", None),
                ("t5", None),
            ]

        def predict(self, texts, domain):
            return [0] * len(texts)

    found = adaptation.recipe_result(
        First(), read_table(Sources([file], Layout(), test), print), "b"
    )
    assert (found["accuracy"], found["commonest_accuracy"]) == (75, 25)
