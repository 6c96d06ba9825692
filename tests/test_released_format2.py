"""The two promises, against the release of format 2: its names, its flags and its folders."""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from released import commands, format2

import mdat
import train
from checkpoints import load_weights
from mdat.corpora import generated

RELEASE = json.loads((format2.HERE / "release.json").read_text())
ROWS = ["it is great", "it is awful", "mine is great", "mine is awful"] * 3, [1, 0] * 6


@pytest.mark.parametrize("module", RELEASE["names"])
def test_every_released_name_takes_its_released_parameters(module):
    commands.check_names(module, RELEASE["names"][module])


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_every_released_flag_stays(command):
    assert set(RELEASE["flags"][command].split()) <= set(commands.flags_of(command))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[pytest.mark.slow] if n == "encoder" else [])
        for n in RELEASE["answers"]
    ],
)
def test_a_released_model_gives_its_answers_also_when_saved_again(name, tmp_path):
    if name == "encoder":
        pytest.importorskip("sentence_transformers")
    path = format2.HERE / name
    models = [pickle.loads(path.read_bytes()) if path.is_file() else mdat.load(path)]
    if not name.startswith("table"):
        models[0].save(tmp_path)
        models.append(mdat.load(tmp_path))
    for model in models:
        found = model.predict_proba(format2.TEXTS, format2.DOMAINS)
        assert np.allclose(found, RELEASE["answers"][name], atol=1e-5)


def test_a_released_folder_that_has_no_counts_can_be_updated():
    old = mdat.load(format2.HERE / "linear")
    new = old.updated(["it leaks", "mine hums"], ["bad", "good"], domains="cars")
    assert new.predict(["leaks", "hums", "is awful"], "cars").tolist() == ["bad", "good", "bad"]
    vocabulary = new.model_.backend.ngrams
    assert vocabulary.texts == pytest.approx(108, rel=0.05)
    assert vocabulary.holders.max() == pytest.approx(108, rel=0.05)  # the space before "is" or "r"


def test_a_released_benchmark_folder_takes_more_runs(tmp_path, monkeypatch):
    commands.shrink(monkeypatch.setattr, generated)
    out = shutil.copytree(format2.HERE / "benchmark", tmp_path / "out")
    (before,) = json.loads((out / "results.json").read_text())["runs"]
    train.main(["--sample", "--benchmark", "amazon", "--folds", "0", "1", "--out", str(out)])
    first, second = json.loads((out / "results.json").read_text())["runs"]
    assert first == before and second["fold"] == 1
    assert load_weights(out / "fold-0-seed-0.pt")[0].config["classes"] == 2


def test_a_released_program_fits_and_takes_a_model_apart(tmp_path):
    from mdat.recipe.blend import Blend
    from mdat.recipe.blended import fit_sum
    from mdat.recipe.experts import Expert, Sample, count_experts, fit_experts
    from mdat.recipe.fit import fit
    from mdat.recipe.saved_model import Model, load_model
    from mdat.recipe.settings import DEFAULT

    seen = []
    fitted = fit([*ROWS[0], "what"], [*ROWS[1], None], observe=lambda *found: seen.extend(found))
    model, blend, (sample, held) = fitted.model, fitted.blend, seen
    assert isinstance(model, Model) and np.isnan(fitted.held_out[-1]).all()
    assert "fewer than 50" in fitted.unused["all"] and held.shared.shape == (len(sample), 2, 2)
    plain = Blend(blend.shared, 0, blend.sharing, blend.private, blend.prior, blend.absent)
    assert fit(*ROWS, blend=plain).held_out is None

    names = ["bad", "good"], model.domains, [], model.columns, True
    built = replace(Model(model.network, model.ngrams, model.encoder, *names), header=False)
    built.save(tmp_path)
    assert load_model(tmp_path).predict(["great", "awful"])[0] == ["good", "bad"]

    marks = sample.labels, sample.slots, sample.weights, sample.shape
    again = Sample(sample.ngrams, sample.encoded, *marks)
    bayes, machine = fit_experts(again, DEFAULT.shared, DEFAULT)
    assert count_experts(again, DEFAULT) == 2 and isinstance(bayes, Expert)
    total = Expert(bayes.ngrams, bayes.encoded, bayes.bias) + machine * 2
    expected = fit_sum(again, DEFAULT.shared, [1, 2], DEFAULT).scores(again)
    assert np.allclose(total.scores(again), expected, atol=1e-5)


def test_a_released_program_drives_a_table_with_its_own_trainer(tmp_path):
    from mdat.files.columns import Layout
    from mdat.paper.saved import PaperModel
    from mdat.paper.table import Table
    from mdat.recipe.corpus import Corpus, Tables
    from mdat.recipe.settings import DEFAULT
    from mdat.recipe.table_run import Options, run_table
    from mdat.recipe.trainer import linear_trainer
    from mdat.recipe.update_run import run_update
    from mdat.review.suspects import write_suspects
    from mdat.review.training import review
    from mdat.runs.trials import Plan

    file = format2.write_rows(tmp_path / "t.csv", {"a": {"hums": "good"}, "b": {"hums": "bad"}})
    tables, usual, out, seen = Tables([file], Layout()), linear_trainer(DEFAULT), tmp_path / "m", []
    own = usual._replace(
        train=lambda corpus, *rest: seen.append(corpus) or usual.train(corpus, *rest)
    )
    outcome = run_table(own, tables, Plan(out=out), Options(baselines=False))
    assert seen[0].digest() == Corpus(tables, 0).digest() == outcome.corpus.digest()
    assert outcome.corpus.description()["domains"] == outcome.trained.model.domains == ["a", "b"]
    review(outcome, out, None)
    write_suspects(out / "suspects.csv", outcome.corpus, *outcome.trained.opinions())
    assert {"report.html", "suspects.csv"} < {path.name for path in out.iterdir()}
    run_update(out, tables, DEFAULT, Plan(out=tmp_path / "new"), Options())
    assert mdat.load(tmp_path / "new").predict(["hums"] * 2, ["a", "b"]).tolist() == ["good", "bad"]

    table = Table([file], Layout(), None)
    assert table.dataset(table.usual_targets(), True, 0).digest == table.digest()
    folder = format2.HERE / "table-cnn"
    paper = PaperModel(folder, json.loads((folder / "model.json").read_text()))
    found = paper.predict(format2.TEXTS, format2.DOMAINS)[1]
    assert np.allclose(found, RELEASE["answers"]["table-cnn"], atol=1e-5)


def test_a_released_program_runs_a_benchmark(tmp_path, monkeypatch):
    from mdat.recipe.benchmarks import Choice, linear_method, run_benchmark
    from mdat.recipe.settings import DEFAULT
    from mdat.runs.trials import Plan

    commands.shrink(monkeypatch.setattr, generated)
    run_benchmark(linear_method(DEFAULT), Choice("fdu"), Plan(out=tmp_path / "old", sample=True))
    train.main(["--sample", "--benchmark", "fdu", "--out", str(tmp_path / "new")])
    old, new = (json.loads((tmp_path / n / "results.json").read_text()) for n in ("old", "new"))
    assert old["domains"] == new["domains"] and (tmp_path / "old/seed-0/model.json").exists()
