"""Folders of runs that releases wrote: they go on where they stopped, and their weights open."""

import json
import shutil
from functools import partial

import pytest
import torch
from released import commands, format3

from mdat import data, msuda, train_amazon, train_fdu
from mdat.checkpoints import load_weights
from mdat.models import MLP, SharedPrivate
from mdat.paper import generated, vectors

SCRIPTS = {"amazon": train_amazon, "fdu": train_fdu, "msuda": msuda}
FIRST = [(commands.HERE, name, commands.FOLDERS[name][1]) for name in SCRIPTS]
THIRD = [(format3.HERE, name, format3.UNFINISHED[name][1]) for name in ("amazon", "fdu")]


@pytest.fixture(autouse=True)
def as_they_were_made(monkeypatch):
    monkeypatch.setenv("MDAT_COMPILE", "0")
    monkeypatch.setattr("mdat.paper.report.find_spec", lambda _: None)
    monkeypatch.setattr(generated, "ROWS", commands.ROWS)
    for module in ("mdat.models", "mdat.fast.layers"):  # so that a seed drops the same values
        monkeypatch.setattr(f"{module}.drop", torch.nn.functional.dropout)
    for script in SCRIPTS.values():
        for name in commands.SIZES.keys() & vars(script):
            monkeypatch.setattr(script, name, commands.SIZES[name])


def copied(here, name, flags, out):
    shutil.copytree(here / name, out)
    return [*(flag.format(here=here) for flag in flags.split()), "--out", str(out)]


@pytest.mark.parametrize(
    ("here", "name", "flags"), FIRST + THIRD, ids=[*SCRIPTS, "amazon-3", "fdu-3"]
)
def test_a_half_finished_folder_ends_as_its_release_ended_it(here, name, flags, tmp_path, capsys):
    flags = copied(here, name, flags, out := tmp_path / "out")
    SCRIPTS[name].main(flags)
    first = capsys.readouterr()
    assert "resuming after epoch 1" in first.err and "epoch 1/2" not in first.err
    expected = json.loads((here / "release.json").read_text())["figures"][name]
    torch.testing.assert_close(commands.figures(out), expected, atol=2e-3, rtol=0)
    SCRIPTS[name].main(flags)  # its settings still hold, now that this release has written to it
    assert capsys.readouterr().out == first.out


def test_it_refuses_another_flag_or_constant(tmp_path, refusal, monkeypatch):
    flags = copied(*FIRST[0], tmp_path / "out")
    assert "ramp_steps was 0" in refusal(train_amazon.main, *flags, "--ramp-steps", 5)
    monkeypatch.setattr(train_amazon, "BETA", 3.0)
    assert "beta was 4" in refusal(train_amazon.main, *flags)


def test_it_refuses_another_network_or_term(tmp_path, refusal):
    def network(s, dataset):
        return SharedPrivate(lambda n: MLP(dataset.inputs, [], n, 0), [], 2, 2, 0, 2)

    flags = copied(*THIRD[0], tmp_path / "out")
    for change in ({"network": network}, {"mine": lambda *given: given[2].mean()}):
        main = partial(train_amazon.main, method=partial(train_amazon.train, **change))
        assert "other code" in refusal(main, *flags, "--folds", 2)


@pytest.mark.slow
def test_it_keeps_its_recipe_for_word2vec(tmp_path, run_script, monkeypatch):
    recipe = dict(vector_size=100, sg=1, window=10, epochs=10, sample=1e-4, seed=0, workers=1)
    with monkeypatch.context() as patch:
        patch.setattr(train_fdu, "WORD2VEC", recipe)
        patch.setattr("mdat.paper.folder.FORMAT", 1)
        stored = run_script(train_fdu, tmp_path)
    del stored["runs"][0]["code_hash"], stored["runs"][0]["curves"]["j_d_weight"]
    (tmp_path / "results.json").write_text(json.dumps(stored))
    monkeypatch.delattr(vectors, "_skip_gram")  # and so its vectors in the cache
    results = run_script(train_fdu, tmp_path, "--trials", 2)
    assert results["settings"]["vectors"] == recipe | {"whitened": True}
    assert len(results["runs"]) == 2


@pytest.mark.parametrize(
    "folder", ["amazon", "fdu", "format-3/amazon", "format-2/benchmark", "format-3/benchmark"]
)
def test_a_finished_runs_weights_score_as_it_recorded(folder):
    (run, *_) = json.loads((commands.HERE / folder / "results.json").read_text())["runs"]
    model, _ = load_weights(commands.HERE / folder / f"{run['name']}.pt")
    name = "fdu" if folder == "fdu" else "amazon"
    (dataset,) = data.load_benchmark(name, [0], generated.DOMAINS, None, True)
    for number, (domain, split) in enumerate(dataset.test.items()):
        found = model.predict(split.rows, number if "benchmark" in folder else domain).argmax(1)
        accuracy = 100 * (torch.as_tensor(found) == split.labels).double().mean().item()
        assert accuracy == pytest.approx(run["domains"][domain]["accuracy"], abs=1e-3)


def test_a_model_of_images_answers_as_it_did():
    model, classes = load_weights(commands.HERE / "images.pt")
    expected = json.loads((commands.HERE / "release.json").read_text())["images"]
    assert classes == ["cat", "dog"]
    assert model.predict(model.bottleneck[0].weight)[:, 1].tolist() == pytest.approx(expected)
