"""The two promises, against the release of format 1: its names, its flags and its folders."""

import json
import shutil
from pathlib import Path

import pytest
from released import commands

from mdat import data
from mdat.checkpoints import load_weights
from mdat.paper import generated
from mdat.paper.scoring import score

ROOT = Path(__file__).parents[2]
RELEASE = json.loads((commands.HERE / "release.json").read_text())


@pytest.fixture
def shrunk(monkeypatch):
    commands.shrink(monkeypatch.setattr, generated)
    monkeypatch.setattr("mdat.paper.run.draw_curves", lambda *_: None)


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
