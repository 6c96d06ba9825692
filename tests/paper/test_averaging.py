"""The running average of the weights, which is what the paper's scripts keep."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mdat import train_amazon
from mdat.checkpoints import load_weights
from mdat.paper.run import Average

FOLD = "--folds", 0, "--domains", "cars"


def weights(out, fold=0):
    return load_weights(out / f"fold-{fold}-seed-0.pt")[0].state_dict()


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(-9, 9)), min_size=1, max_size=8))
def test_a_stretch_of_steps_counts_as_the_integral_of_t_squared(looks):
    model, step, total = nn.Linear(1, 1), 0, 0
    average = Average(model)
    for gap, value in looks:
        nn.init.constant_(model.weight, value)
        total += value * ((step + gap) ** 3 - step**3)
        step += gap
        average.update(step)
    assert average.weights["weight"].item() == pytest.approx(total / step**3, abs=1e-4)


def test_averaging_changes_what_is_kept_and_not_the_training(tiny, run_script, tmp_path):
    with_it = run_script(train_amazon, tmp_path / "with", *FOLD)
    without = run_script(train_amazon, tmp_path / "without", *FOLD, "--no-averaging")
    assert with_it["settings"] == without["settings"] | {"averaging": True}
    for loss in ("j_c", "j_d"):
        assert with_it["runs"][0]["curves"][loss] == without["runs"][0]["curves"][loss]


def test_the_kept_weights_are_the_average(small, run_script, tmp_path, monkeypatch):
    looks, update = [], Average.update

    def watch(average, steps):
        looks.append((steps, average.model.classifier[1].bias.detach().clone()))
        update(average, steps)

    monkeypatch.setattr(Average, "update", watch)
    monkeypatch.setattr("mdat.paper.run.INTERVAL", 3)
    monkeypatch.setattr("mdat.data.Dataset.steps_per_epoch", lambda *_: 5)
    run_script(train_amazon, tmp_path, *FOLD, "--epochs", 1, "--lr", 0.01)
    (first, early), (last, late) = looks
    assert (first, last) == (2, 5)
    expected = (8 * early + 117 * late) / 125
    torch.testing.assert_close(weights(tmp_path)["classifier.1.bias"], expected)
    assert not torch.allclose(expected, late)
