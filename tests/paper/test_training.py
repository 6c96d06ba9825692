"""The three scripts' loops: what each half-step does, and what training may see."""

import itertools
import json
from dataclasses import replace
from functools import partial
from math import tanh
from unittest import mock

import pytest
import torch

from mdat import data, msuda, train_amazon, train_fdu
from mdat.checkpoints import load_weights
from mdat.fast import optimizers
from mdat.losses import UNLABELLED, margin_discrepancy
from mdat.models import SharedPrivateMLP
from mdat.paper.bayes import Regression
from mdat.paper.run import Run
from mdat.paper.teacher import taught
from mdat.rows import Rows

each_script = pytest.mark.parametrize(
    "script", [train_amazon, train_fdu, msuda], ids=lambda script: script.__name__
)


def weights(out):
    (path,) = out.glob("*.pt")
    return torch.cat([p.flatten() for p in load_weights(path)[0].state_dict().values()])


@each_script
@pytest.mark.parametrize("form", ["paper", "centroid"])
def test_each_half_step_moves_only_its_own_parameters_the_right_way(
    script, form, small, one_run, monkeypatch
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

    def epochs(run, model, auxiliary, *_):
        parts.update(model=model, auxiliary=auxiliary)
        yield 0

    def batches(run, _):
        yield 1000, next(data.Batches(run.dataset, 8, 0, run.device)(range(1)))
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
    monkeypatch.setattr(Run, "epochs", epochs)
    monkeypatch.setattr(Run, "batches", batches)
    with pytest.raises(StopAsyncIteration):
        script.main(["--sample", "--discrepancy", form, *one_run[script]])
    assert seen == ["descend", "ascend"]


@pytest.mark.slow
@each_script
@pytest.mark.parametrize("more", [[], ["--semi-supervised"]])
def test_scrambling_test_and_target_labels_changes_no_weight(
    script, more, tiny, one_run, run_script, tmp_path, monkeypatch
):
    honest = run_script(script, tmp_path / "honest", *one_run[script], *more)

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
    scrambled = run_script(script, tmp_path / "scrambled", *one_run[script], *more)

    assert torch.equal(weights(tmp_path / "honest"), weights(tmp_path / "scrambled"))
    assert scrambled["runs"][0]["curves"] == honest["runs"][0]["curves"]
    assert scrambled["average"] == pytest.approx(100 - honest["average"], abs=1e-3)


@pytest.mark.slow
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
    monkeypatch.setattr("mdat.paper.report.find_spec", lambda _: None)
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


@each_script
def test_j_d_can_be_replaced(script, tiny, one_run, tmp_path, monkeypatch):
    def mine(*given):
        return 0 * margin_discrepancy(*given) - 7

    flags = ["--sample", "--epochs", "1", "--out", str(tmp_path), *one_run[script]]
    monkeypatch.delattr(script, "margin_discrepancy")
    script.main(flags, partial(script.train, discrepancy=mine))
    (run,) = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert run["curves"]["j_d"] == [-7] and "discrepancy" not in run["curves"]


def test_the_weight_that_j_d_gets_is_logged_and_stated(tiny, run_script, tmp_path, capsys):
    (run,) = run_script(train_amazon, tmp_path / "a", "--folds", 0, "--ramp-steps", 10)["runs"]
    ramped = [0.5 * 0.1 * tanh(step / 2) for step in range(4)]
    means = [sum(ramped[:2]) / 2, sum(ramped[2:]) / 2]
    assert run["curves"]["j_d_weight"] == pytest.approx(means, abs=1e-4)
    assert f"reached {means[1]:.4f}" in capsys.readouterr().out
    run_script(train_amazon, tmp_path / "b", "--folds", 0, "--no-ramp")
    assert "reached 0.5000" in capsys.readouterr().out


def test_the_short_form_of_the_loop_trains_as_the_long_one(tiny):
    dataset, found = data.load_amazon(["cars"], sample=True).fold(0), []
    for short in (False, True):
        run = Run(dataset, replace(train_amazon.settings(), epochs=2, alpha=0), 0)
        if not short:
            found.append(train_amazon.train(run).state_dict())
            continue
        model = train_amazon.network(run.settings, dataset)
        auxiliary, optimizer = model.auxiliary(), optimizers.Adam(model.parameters(), 1e-4)
        for _, batch in run.steps(32, model, optimizer):
            features = model.features(batch.rows, batch.sizes)
            j_c = train_amazon.classification_loss(model.classifier(features), batch.labels)
            auxiliary(features), auxiliary(features)  # for their random numbers
            optimizers.descend(optimizer, j_c)
        found.append(model.state_dict())
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("name", ["msuda", "fdu"])
def test_teachers_guess_only_unlabelled_rows_and_impose_no_class_shares(name, small):
    def saying(*answer):
        return mock.Mock(domains=[], predict=lambda r, _: torch.tensor(answer).repeat(len(r), 1))

    (dataset,) = data.load_benchmark(name, ["cars"], ["phones", "cars"], None, True)
    batches = [*data.Batches(dataset, 8, 0, torch.device("cpu"))(range(12))]
    found = taught(saying(0.0, 1.0), saying(1.0, 0.0), 2, batches)
    guesses, bare = torch.stack([b.guesses for b in found]), batches[0].labels == UNLABELLED
    assert not guesses[:, ~bare].any()
    assert torch.allclose(guesses[:, bare], torch.tensor([0.9, 0.1]))  # 3 to 1, squared

    def words(batches, places):
        rows = [batch.rows.take(places.nonzero()[:, 0].numpy()) for batch in batches]
        return sum(int((r.ids if r.counts is None else r.counts).count_nonzero()) for r in rows)

    assert words(found, ~bare) == words(batches, ~bare)
    kept = words(found, bare) / words(batches, bare)
    assert kept == (pytest.approx(0.5, abs=0.05) if name == "msuda" else 1)


@pytest.mark.parametrize("bags", [True, False])
def test_the_linear_teacher_reads_pairs_in_text_and_survives_rows_that_it_cannot_read(bags):
    def rows(*ids):
        return Rows.from_lists(ids, [[1] * len(row) for row in ids] if bags else None)

    train = data.Split(rows(*[[1, 2], [2, 1], [3]] * 10), torch.tensor([0, 1, 2] * 10))
    linear = Regression({"a": train}, classes=4)
    for domain in ("a", "never seen"):
        found = linear.predict(rows([1, 2], [2, 1], [3], [], [99]), domain)
        assert found[2].argmax() == 2 and (found[3:] == 0.25).all()
        assert torch.equal(*found[:2]) if bags else found[:2].argmax(1).tolist() == [0, 1]


def test_semi_supervised_adds_its_term_from_the_second_epoch(tiny, run_script, tmp_path, refusal):
    plain, semi = (
        run_script(msuda, tmp_path / str(len(more)), "--target", "cars", *more)["runs"][0]["curves"]
        for more in ([], ["--semi-supervised"])
    )
    assert semi["j_u"][0] is None and semi["j_u"][1] > 0 and "j_u" not in plain
    assert semi["j_c"][0] == plain["j_c"][0] and semi["j_c"][1] != plain["j_c"][1]
    assert "two --epochs" in refusal(msuda.main, "--sample", "--semi-supervised", "--epochs", 1)
