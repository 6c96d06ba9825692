"""A new kind of model needs one class, and one line to register it."""

import csv
import json
from dataclasses import dataclass
from string import ascii_lowercase

import numpy as np

import mdat
import predict
from mdat.cli.training import Options, run_table
from mdat.model.folder import Stored
from mdat.model.model import Model
from mdat.saved_model import BACKENDS
from mdat.table.columns import Layout
from mdat.table.reading import Sources


@dataclass
class ByLength:
    """Names the class whose texts are nearest in length. It is its own learner."""

    means: np.ndarray | None = None
    kind, settings = "by-length", {}

    def fit(self, table, rows, context=None):
        lengths, labels = [len(text) for text in table.inputs(rows)], table.label_of[rows]
        backend = ByLength(np.bincount(labels, lengths) / np.bincount(labels))
        return Model(backend, table.labels, table.domains, [], table.columns, table.header)

    def scores(self, texts, slots, cached):
        return -abs(np.array([len(text) for text in texts])[:, None] - self.means)

    def stored(self):
        return Stored({"means": self.means})

    @staticmethod
    def restore(stored):
        return ByLength(stored.arrays["means"])


def test_a_toy_backend_trains_saves_loads_and_predicts(tmp_path, monkeypatch):
    monkeypatch.setitem(BACKENDS, "by-length", f"{__name__}:ByLength")
    table, out, answers = tmp_path / "t.csv", tmp_path / "model", tmp_path / "answers.csv"
    rows = [f"no {n * 3},short\nfar too many words {n * 3},long\n" for n in ascii_lowercase]
    table.write_text("text,label\n" + "".join(rows))
    outcome = run_table(ByLength(), Sources([table], Layout()), Options(out, baselines=False))
    assert outcome.results["average"] == 100
    assert json.loads((out / "model.json").read_text())["kind"] == "by-length"
    assert mdat.load(out).predict(["hm", "this one goes on and on"]).tolist() == ["short", "long"]
    predict.main([str(out), str(table), "--out", str(answers)])
    with answers.open(encoding="utf-8-sig", newline="") as file:
        assert [row["prediction"] for row in csv.DictReader(file)] == ["short", "long"] * 26
