"""The two promises, against the release of format 1: its names, its flags and its folders."""

import json
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch
from released import commands

import data
import train_amazon
from checkpoints import Folder, load_weights
from mdat.corpora import generated
from mdat.runs.scoring import score

ROOT = Path(__file__).parent.parent
RELEASE = json.loads((commands.HERE / "release.json").read_text())


@pytest.fixture
def shrunk(monkeypatch):
    commands.shrink(monkeypatch.setattr, generated)
    monkeypatch.setattr("mdat.runs.run.draw_curves", lambda *_: None)


@pytest.mark.parametrize("module", RELEASE["names"])
def test_every_released_name_takes_its_released_parameters(module):
    commands.check_names(module, RELEASE["names"][module])


@pytest.mark.slow
def test_with_the_editable_installs_two_folders_the_bare_names_work_too(tmp_path):
    code = f"import sys; sys.path += {[str(ROOT), str(ROOT / 'compat')]}\n"
    for module, names in RELEASE["names"].items():
        listed = ", ".join(name for name in names if "." not in name)
        code += f"from {module} import {listed}\n" if listed else f"import {module}\n"
    code += "import mdat.errors, mdat.models, experiments.man, experiments.plain\n"
    code += "assert UserError is mdat.errors.UserError and MLP is mdat.models.MLP"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_every_released_flag_stays(command):
    flags = RELEASE["flags"][command].split()
    assert flags and set(flags) <= set(commands.flags_of(command))


@pytest.mark.parametrize("name", commands.FOLDERS)
@pytest.mark.slow
def test_a_half_finished_folder_goes_on_to_the_releases_figures(name, shrunk, tmp_path, capsys):
    out = shutil.copytree(commands.HERE / name, tmp_path / name)
    commands.run(name, out)
    assert "resuming after epoch 1" in capsys.readouterr().err
    expected = RELEASE["figures"][name]
    assert commands.figures(out) == {k: pytest.approx(v, abs=2e-3) for k, v in expected.items()}


def test_finished_weights_give_their_recorded_scores(shrunk):
    for name, part in (("amazon", 0), ("fdu", None)):
        (run,) = json.loads((commands.HERE / name / "results.json").read_text())["runs"]
        model, _ = load_weights(commands.HERE / name / f"{run['name']}.pt")
        (dataset,) = data.load_benchmark(name, [part], generated.DOMAINS, None, True)
        for domain, split in dataset.test.items():
            assert score(model, domain, split).items() <= run["domains"][domain].items()
    assert (
        load_weights(commands.HERE / "benchmark/target-phones-seed-0.pt")[0].config["classes"] == 2
    )
    model, classes = load_weights(commands.HERE / "images.pt")
    found = model.predict(model.bottleneck[0].weight.detach())[:, 1].tolist()
    assert classes == ["cat", "dog"] and found == pytest.approx(RELEASE["images"], abs=1e-5)


def test_a_released_program_that_passes_flags_around_gets_its_figures(shrunk, tmp_path):
    from mdat.flags import TrainingParser
    from mdat.trials import Run, constants, run_trials

    parser = TrainingParser("", data.AMAZON_DOMAINS, 2, 0.5, 4.0)
    parser.add_dense_adam()
    out = shutil.copytree(commands.HERE / "amazon", tmp_path / "out")
    args = parser.parse(["--sample", "--epochs", "2", "--out", str(out)])
    reviews = data.load_amazon(args.domains, sample=True)
    folds = [reviews.fold(0), reviews.fold(1)]
    run_trials("amazon", train_amazon.train, folds, args, constants(vars(train_amazon)))
    expected = RELEASE["figures"]["amazon"]
    assert commands.figures(out) == {k: pytest.approx(v, abs=2e-3) for k, v in expected.items()}

    flags = Namespace(epochs=1, alpha=0, beta=4, ramp=True, discrepancy="paper", dev_only=True)
    run = Run(folds[0], 0, flags, torch.device("cpu"), Folder(None, {}))
    result = run.result(train_amazon.train(run))
    assert run.args is flags and (result["epoch"], result["accuracy"]) == (1, None)


@pytest.mark.slow
def test_released_programs_still_drive_the_recipe(shrunk, tmp_path):
    import train
    from mdat.benchmarks import run_benchmark
    from mdat.corpus import Corpus
    from mdat.table_run import run_table

    cpu, table = torch.device("cpu"), str(commands.HERE / "table.csv")
    args = train.parse([table, "--epochs", "2", "--out", str(tmp_path / "table")])
    assert Corpus(args).labels == ["yes", "no"]
    run_table(train.train, args, {}, cpu)
    flags = "--sample --benchmark msuda --target cars phones --epochs 2 --out"
    args = train.parse([*flags.split(), str(tmp_path / "benchmark")])
    run_benchmark(train.train, args, {"sample": True}, cpu)
    for name in ("table", "benchmark"):
        found, expected = commands.figures(tmp_path / name), RELEASE["figures"][name]
        assert found == {k: pytest.approx(v, abs=2e-3) for k, v in expected.items()}


def test_the_released_macro_f1_still_counts_a_class_that_is_only_predicted():
    from mdat.scores import macro_f1

    assert macro_f1(np.array([0, 0]), np.array([0, 1])) == pytest.approx(100 * (2 / 3 + 0) / 2)
