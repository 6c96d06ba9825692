"""The three scripts' loops: what each half-step does, and what training may see."""

import itertools
from dataclasses import replace

import pytest
import torch

import msuda
import train_amazon
import train_fdu
from mdat import data
from mdat.checkpoints import load_weights
from mdat.fast import optimizers
from mdat.models import SharedPrivateMLP
from mdat.paper.run import Run

ONE_RUN = {train_amazon: ["--folds", 0], train_fdu: [], msuda: ["--target", "cars"]}
each_script = pytest.mark.parametrize("script", ONE_RUN, ids=lambda script: script.__name__)


def weights(out):
    (path,) = out.glob("*.pt")
    return torch.cat([p.flatten() for p in load_weights(path)[0].state_dict().values()])


@each_script
@pytest.mark.parametrize("form", ["paper", "centroid"])
def test_each_half_step_moves_only_its_own_parameters_the_right_way(
    script, form, small, monkeypatch
):
    """Follows the script's first step, with the gradients worked out again on the side."""
    seen, parts = [], {}
    function = "margin_discrepancy" if form == "paper" else "centroid_discrepancy"

    def keep(name):
        original = getattr(script, name)

        def wrapper(*args):
            parts[name] = original(*args)
            return parts[name]

        monkeypatch.setattr(script, name, wrapper)

    def steps(run, size, model, auxiliary, *_):
        parts.update(model=model, auxiliary=auxiliary)
        run.step = 1000
        yield 0.5, next(data.Batches(run.dataset, size, 0, run.device)(range(1)))
        raise StopAsyncIteration  # any exception that the script does not handle

    def watch(name, mover, other, objective):
        def step(optimizer, value):
            moving, still = list(parts[mover].parameters()), list(parts[other].parameters())
            slopes = torch.autograd.grad(objective(), moving, retain_graph=True)
            before = [p.detach().clone() for p in moving + still]
            getattr(optimizers, name)(optimizer, value)
            moves = [p.detach() - old for p, old in zip(moving + still, before, strict=True)]
            assert not any(move.any() for move in moves[len(moving) :])
            for move, slope in zip(moves, slopes, strict=False):
                clear = slope.to_dense().abs() > 1e-6  # Adam's first step is the slope's sign
                assert torch.equal(move[clear].sign(), slope.to_dense()[clear].sign())
            seen.append(name)

        monkeypatch.setattr(script, name, step)

    keep(function)
    keep("classification_loss")
    weight = 0.5 * 0.046211716  # alpha, times the ramp after 1,000 steps
    watch(
        "descend",
        "model",
        "auxiliary",
        lambda: -parts["classification_loss"] - weight * parts[function],
    )
    watch("ascend", "auxiliary", "model", lambda: parts[function])
    monkeypatch.setattr(Run, "steps", steps)
    with pytest.raises(StopAsyncIteration):
        script.main(["--sample", "--discrepancy", form])
    assert seen == ["descend", "ascend"]


@each_script
def test_scrambling_test_and_target_labels_changes_no_weight(
    script, tiny, run_script, tmp_path, monkeypatch
):
    honest = run_script(script, tmp_path / "honest", *ONE_RUN[script])

    def flipped(splits, only=None):
        return {
            domain: replace(split, labels=1 - split.labels) if only in (None, domain) else split
            for domain, split in splits.items()
        }

    def flip_test(dataset):
        return replace(dataset, test=flipped(dataset.test))

    def flip_amazon(reviews):
        labelled = flipped(reviews.labelled, "cars") if script is msuda else reviews.labelled
        return replace(reviews, labelled=labelled, large=flipped(reviews.large))

    load_amazon, load_fdu, fold = data.load_amazon, data.load_fdu, data.AmazonReviews.fold
    monkeypatch.setattr(data, "load_amazon", lambda *args: flip_amazon(load_amazon(*args)))
    monkeypatch.setattr(data, "load_fdu", lambda *args: flip_test(load_fdu(*args)))
    monkeypatch.setattr(data.AmazonReviews, "fold", lambda *args: flip_test(fold(*args)))
    scrambled = run_script(script, tmp_path / "scrambled", *ONE_RUN[script])

    assert torch.equal(weights(tmp_path / "honest"), weights(tmp_path / "scrambled"))
    assert scrambled["runs"][0]["curves"] == honest["runs"][0]["curves"]
    assert scrambled["average"] == pytest.approx(100 - honest["average"], abs=1e-3)


def test_every_training_flag_changes_the_weights(tiny, run_script, tmp_path):
    choices = [[], ["--seed", 1], ["--alpha", 2], ["--beta", 1], ["--no-ramp"]]
    choices += [["--discrepancy", "centroid"], ["--dense-adam"]]
    choices += [["--lr", 1e-3], ["--batch-size", 48]]
    common = "--folds", 0, "--epochs", 1, "--domains", "phones", "cars", "--batch-size", 4
    found = []
    for number, flags in enumerate(choices):
        run_script(train_amazon, tmp_path / str(number), *common, *flags)
        found.append(weights(tmp_path / str(number)))
    assert not any(torch.equal(a, b) for a, b in itertools.combinations(found, 2))


@pytest.mark.slow
def test_private_extractors_beat_a_pooled_model_on_the_sample(run_script, tmp_path, monkeypatch):
    monkeypatch.setattr(train_amazon, "HIDDEN", (64, 32))
    monkeypatch.setattr(train_amazon, "LEARNING_RATE", 8e-3)
    monkeypatch.setattr("mdat.paper.run.draw_curves", lambda *_: None)
    flags = "--folds", 0, "--epochs", 3, "--batch-size", 48
    private = run_script(train_amazon, tmp_path / "private", *flags)["average"]
    pooled_model = lambda _, *args, **named: SharedPrivateMLP([], *args, **named)  # noqa: E731
    monkeypatch.setattr(train_amazon, "SharedPrivateMLP", pooled_model)
    pooled = run_script(train_amazon, tmp_path / "pooled", *flags)["average"]
    assert 70 < pooled < 85 and private > 92  # guessing 40% of the rows caps pooling near 80


def test_embeddings_of_any_dimension_are_used(tiny, run_script, tmp_path, refusal):
    file = tmp_path / "glove.txt"
    file.write_text("great 1 2 3\nawful -1 0 2\n")
    run_script(train_fdu, tmp_path / "out", "--embeddings", file)
    model, vocabulary = load_weights(tmp_path / "out" / "seed-0.pt")
    assert model.vectors.shape == (len(vocabulary), 3)

    file.write_text("great 1 2 3\nawful -1 0 7\n")
    flags = "--sample", "--epochs", 2, "--out", tmp_path / "out", "--embeddings", file
    assert "vectors was" in refusal(train_fdu.main, *flags)


def test_a_loss_that_is_not_finite_stops_the_run(small, tmp_path, refusal):
    message = refusal(train_amazon.main, "--sample", "--beta", 1e39, "--out", tmp_path)
    assert "not finite in epoch 1" in message
    assert not list(tmp_path.glob("*.pt")) and not (tmp_path / "results.json").exists()
