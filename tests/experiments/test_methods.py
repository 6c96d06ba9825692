"""What every method must do, and each one's losses, by hand."""

from math import log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from experiments.baselines import STUDIES
from experiments.methods import cral, dacl, dann, linear, man, mbf, readings
from experiments.methods.catalogue import Method, methods
from experiments.methods.networks import domain_game, halves
from experiments.study import SCRIPTS, Study
from mdat import data
from mdat.flags import Plan
from mdat.losses import UNLABELLED
from mdat.paper.folder import Folder, read
from mdat.rows import Batch

CPU = torch.device("cpu")
PARTS = {"amazon": [0], "msuda": ["cars"], "fdu": []}
OWN_LOOPS = {
    name: b
    for b in ("fdu", "amazon", "msuda")
    for name, m in methods(b).items()
    if m.train and name not in STUDIES["weights"].split()
}
CASES = [(benchmark, name) for name, benchmark in OWN_LOOPS.items() if "joint" not in name]
CASES += [("fdu", "linear"), ("fdu", "after-cral")]


def one_run(benchmark, method, out=None, epochs=2):
    study = Study(Plan(out=out, device=CPU, sample=True), PARTS, epochs=epochs, keep_weights=True)
    (trial,) = study.run({(benchmark, "it"): method})[benchmark, "it"]
    return trial.result()


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    monkeypatch.setattr("experiments.study.probe", lambda features: 0)


@pytest.mark.slow
@pytest.mark.parametrize(("benchmark", "name"), CASES)
def test_a_stopped_method_resumes_to_the_same_result(benchmark, name, tiny, tmp_path):
    def outcome(out):
        run = one_run(benchmark, methods(benchmark)[name], tmp_path / out)
        del run["seconds"], run["peak_memory_mb"]
        return run, read(tmp_path / out / benchmark / f"it/{run['name']}.pt", "weights")["weights"]

    def then_stop(save):
        def stop(*args):
            save(*args)
            raise KeyboardInterrupt

        return stop

    run, weights = outcome("whole")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for save in ("save_checkpoint", "save_weights"):  # some methods have no epochs
            patch.setattr(Folder, save, then_stop(getattr(Folder, save)))
        outcome("cut")
    resumed, its_weights = outcome("cut")
    assert resumed == run
    torch.testing.assert_close(its_weights, weights, rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mdat", *(name for b, name in CASES if b == "msuda")])
def test_no_method_learns_from_the_targets_labels(name, tiny, monkeypatch):
    honest, load = one_run("msuda", methods("msuda")[name], epochs=1), data.load_amazon

    def flipped(*args):
        reviews = load(*args)
        for splits in (reviews.labelled, reviews.large):
            splits["cars"] = data.Split(splits["cars"].rows, 1 - splits["cars"].labels)
        return reviews

    monkeypatch.setattr(data, "load_amazon", flipped)
    scrambled = one_run("msuda", methods("msuda")[name], epochs=1)
    assert scrambled.get("curves") == honest.get("curves")
    assert scrambled["accuracy"] == pytest.approx(100 - honest["accuracy"], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "weight", "curve"), [(mbf, "frobenius", "frobenius"), (cral, "diversity", "apart")]
)
def test_a_rivals_reward_rises_with_its_weight(module, weight, curve, tiny):
    def last(value):
        settings = module.SETTINGS | {weight: value, "learning_rate": 0.003}
        return one_run("msuda", Method(module.train, settings))["curves"][curve][-1]

    assert last(10.0) > last(0.0)


def test_cral_descends_its_term_on_unlabelled_rows_with_its_weight(tiny, monkeypatch):
    def standing_still(weight):
        losses = []
        monkeypatch.setattr(cral, "descend", lambda _, loss: losses.append(loss.item()))
        run = one_run("msuda", Method(cral.train, cral.SETTINGS | {"unlabelled": weight}), None, 1)
        return sum(losses) / len(losses), run["curves"]["unlabelled"][0]

    (without, _), (loss, term) = standing_still(0.0), standing_still(2.0)
    assert term > 1 and loss - without == pytest.approx(2 * term, abs=1e-3)


def test_dacls_classifiers_ascend_their_distance_and_its_extractor_descends_it(tiny, monkeypatch):
    def gradients(disagreement):
        found = []

        def first_step(optimizer, loss):
            if not found:
                found.extend(torch.autograd.grad(loss, optimizer.param_groups[0]["params"]))

        monkeypatch.setattr(dacl, "descend", first_step)
        one_run(
            "msuda", Method(dacl.train, dacl.SETTINGS | {"disagreement": disagreement}), None, 1
        )
        return torch.cat([found[1], found[9]])  # the extractor's first bias, and C's last

    without = gradients(0.0)
    opposed = gradients(1.0) - without
    monkeypatch.setattr(dacl, "reverse_gradient", lambda features: features)
    descended = gradients(-1.0) - without  # all of them descend the distance
    assert descended[:16].any() and descended[16:].any()
    torch.testing.assert_close(opposed, torch.cat([descended[:16], -descended[16:]]))


def test_the_batch_norms_are_one_for_sure_answers_and_less_for_doubts():
    logits = torch.tensor([[50.0, 0], [0, 50], [0, 0], [0, 0]])
    assert mbf.batch_norms(logits, 2).item() == pytest.approx(1 + 0.5**0.5)


@given(st.integers(0, 1000))
def test_virtual_adversarial_noise_on_a_linear_head_follows_its_weights(seed):
    torch.manual_seed(seed)
    head, features = nn.Linear(6, 2).double(), torch.randn(1, 6).double()
    normal = nn.functional.normalize(head.weight[:1] - head.weight[1:])
    own, step = head(features).log_softmax(1), cral.RADIUS * features.norm() * normal
    moved = (head(features + sign * step).log_softmax(1) for sign in (1, -1))
    divergences = [(own.exp() * (own - other)).sum().item() for other in moved]
    found = cral.virtual_adversarial(head, features, torch.zeros(1)).item()
    assert any(found == pytest.approx(divergence) for divergence in divergences)


def test_the_features_ascend_the_critics_loss_times_the_weight():
    scores = torch.zeros(2, 2, requires_grad=True)
    loss = domain_game(nn.Identity(), scores, Batch(None, {}, None, torch.tensor([0, 1])), 0.1)
    loss.backward()
    assert loss.item() == pytest.approx(2 * log(2))
    torch.testing.assert_close(scores.grad, torch.tensor([[0.05, -0.05], [-0.05, 0.05]]))


@pytest.mark.parametrize("benchmark", ["amazon", "msuda"])
def test_the_readings_loop_is_the_scripts(benchmark, tiny, monkeypatch):
    monkeypatch.setattr(SCRIPTS[benchmark], "ALPHA", 500.0)  # so that a few steps show the ramp
    clocked = Method(None, {"ramp_steps": SCRIPTS[benchmark].settings().ramp_steps})
    pairs = (Method(readings.train), Method()), (methods(benchmark)["mdd-clock"], clocked)
    (copy, script), (mdd, default) = ([one_run(benchmark, m)["curves"] for m in p] for p in pairs)
    assert copy.items() <= script.items() and mdd.items() <= default.items() and copy != mdd


def test_halves_part_the_labelled_rows_from_the_unlabelled(small):
    dataset = data.load_amazon(["phones", "cars"], sample=True).adaptation("phones")
    batch = next(data.Batches(dataset, 4, 0, CPU)(range(1)))
    labelled, unlabelled = halves(batch, 4)
    assert (labelled.sizes, unlabelled.sizes) == ({"cars": 4}, {"cars": 4, "phones": 4})
    assert (labelled.labels >= 0).all() and (unlabelled.labels == UNLABELLED).all()
    assert torch.equal(torch.cat([labelled.rows.ids, unlabelled.rows.ids]), batch.rows.ids)


def test_mans_normalisation_sees_one_domain_at_a_time():
    rows = torch.randn(8, 3)
    first, second = man.DomainNorm(3, 8)(torch.cat([rows, 5 * rows + 7])).split(8)
    torch.testing.assert_close(first, second, atol=1e-4, rtol=0)


def test_the_adversaries_losses_by_hand():
    scores, signs = torch.tensor([[3.0, 1.0], [-2.0, 5.0]]), torch.tensor([[1.0, -1], [-1, 1]])
    squares = 0.25**2 + 1.25**2, 1.0 + 0.0  # the shares are 0.75, 0.25 and 0, 1
    assert man.squared_loss(scores, signs).item() == pytest.approx(sum(squares) / 2)
    odds = torch.tensor([[3.0, 1.0], [1.0, 1.0]]).log()
    loss = dann.discrimination(torch.nn.Identity(), odds[:1], odds[1:])
    assert loss.item() == pytest.approx(-log(0.75) - log(0.5))
    assert dann.soft_maximum(torch.tensor([1.0, 1.0]), 10).item() == pytest.approx(1 + log(2) / 10)


def test_the_denoising_layer_is_least_squares_over_every_corruption():
    inputs = np.random.default_rng(0).normal(size=(20, 3)) + 1
    masks = [[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)]
    weights = np.sqrt([np.prod(np.where(mask, 0.7, 0.3)) for mask in masks]).repeat(20)[:, None]
    noisy = np.vstack([np.hstack([inputs * mask, np.ones((20, 1))]) for mask in masks])
    expected = np.linalg.lstsq(weights * noisy, weights * np.tile(inputs, (8, 1)), rcond=None)[0]
    np.testing.assert_allclose(linear.denoising_layer(inputs, 0.3), expected, atol=1e-4)


def test_the_bounded_reading_is_eq_24_without_logarithms():
    auxiliary = torch.tensor([[0.75, 0.25], [0.5, 0.5], [0.1, 0.9]]).log()
    logits, domains = torch.tensor([[1.0, 0], [0, 1], [1, 0]]), torch.tensor([0, 0, 1])
    found = readings.bounded_discrepancy(auxiliary, logits, domains, 4)
    assert found.item() == pytest.approx((3.25 + 2.5) / 2 + 1.3)
