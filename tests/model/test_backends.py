"""A new kind of model needs one class, and one line to register it."""

import csv
import json
from dataclasses import dataclass

import numpy as np
import pytest

import mdat
import predict
from mdat.cli.table import Options, run_table
from mdat.errors import UserError
from mdat.model.folder import Stored
from mdat.model.model import Model
from mdat.paper.trials import Plan
from mdat.saved_model import BACKENDS
from mdat.table.columns import Layout
from mdat.table.reading import Sources


@dataclass
class ByLength:
    """Names the class whose texts are nearest in length. It is its own learner."""

    means: np.ndarray | None = None
    kind, settings, needs_dev, prompted = "by-length", {}, False, False

    def fit(self, table, rows, context=None):
        lengths, labels = [len(text) for text in table.inputs(rows)], table.label_of[rows]
        backend = ByLength(np.bincount(labels, lengths) / np.bincount(labels))
        return Model(backend, table.labels, table.domains, [], table.columns, table.header)

    def probabilities(self, texts, slots, cached):
        return np.eye(len(self.means))[[abs(self.means - len(text)).argmin() for text in texts]]

    def stored(self):
        return Stored({"means": self.means})

    @staticmethod
    def restore(stored):
        return ByLength(stored.arrays["means"])


def test_a_toy_backend_trains_saves_loads_and_predicts(tmp_path, monkeypatch):
    monkeypatch.setitem(BACKENDS, "by-length", f"{__name__}:ByLength")
    table, out, answers = tmp_path / "t.csv", tmp_path / "model", tmp_path / "answers.csv"
    rows = [f"no {n},short\nfar too many words {n},long\n" for n in range(20)]
    table.write_text("text,label\n" + "".join(rows))
    outcome = run_table(ByLength(), Sources([table], Layout()), Plan(out=out), Options())
    assert outcome.results["average"] == 100
    assert json.loads((out / "model.json").read_text())["kind"] == "by-length"
    assert mdat.load(out).predict(["hm", "this one goes on and on"]).tolist() == ["short", "long"]
    predict.main([str(out), str(table), "--out", str(answers)])
    with answers.open(encoding="utf-8-sig", newline="") as file:
        assert [row["prediction"] for row in csv.DictReader(file)] == ["short", "long"] * 20

    monkeypatch.delitem(BACKENDS, "by-length")
    with pytest.raises(UserError, match="'by-length', from a newer mdat"):
        mdat.load(out)
