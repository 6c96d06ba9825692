"""CMSC, MT-CNN, MT-DNN and ASP-MTL keep to the definitions in docs/comparing.md."""

from dataclasses import replace
from functools import partial
from math import log, log10

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import ElasticNet
from sklearn.svm import LinearSVC
from torch import nn

from experiments.methods import asp_mtl, cmsc, multitask
from mdat import data, train_fdu
from mdat.fast.layers import embed
from mdat.paper import generated
from mdat.paper.run import Run
from mdat.rows import BLANK, Rows

LOSSES = cmsc.squared, cmsc.hinge, cmsc.log
TEXT = Rows.from_lists([[3, 1, 4, 1, 5], [], [2, BLANK, 6], [5]])


def sample_run():
    settings = replace(train_fdu.settings(), epochs=1)
    return Run(data.load_fdu(generated.DOMAINS, sample=True), settings, 0)


def problem(domains, rows=30, features=5):
    """Each domain's inputs and signs, and the same as an objective's `signed`."""
    random = np.random.RandomState(0)
    inputs = random.binomial(1, 0.5, (domains, rows, features))
    signs = np.sign(inputs[..., 0] - inputs[..., 1] + random.normal(0, 0.5, (domains, rows)))
    return inputs, signs, sparse.block_diag(inputs * signs[..., None], "csr")


def test_cmscs_losses_at_margins_of_minus_one_zero_and_two():
    expected = [4, 1, 1], [1.975, 0.975, 0], [log(1 + np.e), log(2), log(1 + np.e**-2)]
    for loss, values in zip(LOSSES, expected, strict=True):
        assert loss(np.array([-1.0, 0, 2]))[0] == pytest.approx(values)


def test_polarities_are_log_ratios_and_opposed_domains_are_not_similar():
    inputs = sparse.csr_matrix([[1, 0], [1, 1], [0, 1]])
    assert cmsc.polarities(inputs, np.array([1, 1, 0])) == pytest.approx([log10(1.5), log10(0.5)])
    found = cmsc.similarities(np.array([[3.0, 4], [2, 0], [-1, 0]]))
    np.testing.assert_allclose(found, [[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]])


@pytest.mark.parametrize("loss", LOSSES)
def test_cmscs_objective_is_the_sum_of_its_terms_and_has_their_gradient(loss):
    (inputs, signs, signed), random = problem(3), np.random.RandomState(1)
    knowledge, weights = random.normal(0.5, 1, (3, 5)), random.normal(0, 0.5, (4, 5))
    objective = cmsc.Objective(loss, signed, knowledge, beta=0.7, alpha=0.3, l2=0.2)
    (w, *own), graph = weights, cmsc.similarities(knowledge)
    expected = 0.2 * (weights**2).sum()
    for m in range(3):
        expected += loss(signs[m] * (inputs[m] @ (w + own[m])))[0].sum()
        expected -= 0.3 * knowledge[m] @ (w + own[m])
        expected += 0.7 * sum(graph[m, n] * ((own[m] - own[n]) ** 2).sum() for n in range(3))
    value, gradient = objective(weights)
    assert value == pytest.approx(expected)
    nudges = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    slopes = [(objective(weights + n)[0] - objective(weights - n)[0]) / 2e-6 for n in nudges]
    np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-5)


@pytest.mark.parametrize(
    ("loss", "l1", "peer"),
    [
        # scikit-learn divides the squared errors by twice the 60 rows.
        (cmsc.squared, 6, ElasticNet(14 / 120, l1_ratio=6 / 14, fit_intercept=False, tol=1e-9)),
        (cmsc.hinge, 0, LinearSVC(C=1 / 8, loss="hinge", fit_intercept=False, random_state=0)),
    ],
)
def test_cmsc_without_its_graph_is_a_linear_model_on_shared_and_own_copies(loss, l1, peer):
    inputs, signs, signed = problem(2)
    found = cmsc.minimise(cmsc.Objective(loss, signed, np.ones((2, 5)), 0, 0, l2=4), l1)
    copies = np.hstack([np.vstack(inputs), sparse.block_diag(inputs).toarray()])
    expected = peer.fit(copies, signs.ravel()).coef_.ravel()
    assert np.linalg.norm(found.ravel() - expected) < 0.06 * np.linalg.norm(expected)


def test_cmsc_adds_a_known_domains_correction_and_reads_presence():
    model = cmsc.Collaborative(["a", "b"], 2)
    model.weights.copy_(torch.tensor([[1, 0], [0, 0], [-3, 0]]))
    rows = Rows.from_lists([[0]], [[7]])
    positive = [model.predict(rows, domain)[0, 1].item() for domain in ("a", "b", "new")]
    assert positive == pytest.approx(torch.tensor([1.0, -2, 1]).sigmoid().tolist())


def test_overlap_is_the_squared_norm_of_each_domains_product():
    shared = torch.tensor([[[1.0, 0], [0, 2]], [[1, 1], [1, 1]]])
    private = torch.tensor([[[1.0, 1], [0, 3]], [[2, 5], [-2, -5]]])
    assert asp_mtl.overlap(shared, private) == 1 + 1 + 36 + 0


def test_last_states_are_those_of_each_row_alone(monkeypatch):
    monkeypatch.setattr(asp_mtl, "GROUP", 3)
    lstm, vectors = nn.LSTM(4, 3), torch.randn(7, 4)
    rows = [3, 1, 4, 1, 5], [BLANK], [2, BLANK, 6], [5]
    expected = torch.cat([lstm(vectors[row])[1][0] for row in rows])
    torch.testing.assert_close(asp_mtl.last_states(lstm, embed(TEXT, vectors)), expected)


def test_asp_mtls_shared_lstm_opposes_its_discriminator(tiny, monkeypatch):
    def gradients(adversarial):
        found = []
        monkeypatch.setattr(asp_mtl, "descend", lambda _, loss: found.append(loss))
        torch.manual_seed(0)
        run = sample_run()
        batch = next(run.steps(8, nn.Identity()))
        monkeypatch.setattr(run, "steps", lambda *_: [batch])
        model = asp_mtl.train(run, adversarial, orthogonal=0.01, units=4)
        found[0].backward()
        return torch.cat([model.shared.bias_ih_l0.grad, model.discriminator.bias.grad])

    without = gradients(0)
    opposed = gradients(1) - without
    monkeypatch.setattr(asp_mtl, "reverse_gradient", lambda features: features)
    helping = gradients(1) - without
    assert helping.abs().min() > 0
    torch.testing.assert_close(opposed, torch.cat([-helping[:16], helping[16:]]))


@pytest.mark.parametrize(
    "network",
    [multitask.MTCNN, multitask.MTDNN, partial(asp_mtl.AdversarialSharedPrivate, units=4)],
)
def test_all_weights_but_the_word_vectors_start_within_a_tenth_of_zero(network, small):
    run = sample_run()
    weights = network(run).state_dict()
    vectors = run.settings.vectors(run.dataset.corpus(), run.dataset.vocabulary)
    assert torch.equal(weights.pop("vectors"), vectors)
    assert not weights.pop("own_vectors", torch.zeros(1)).any()
    drawn = torch.cat([weight.flatten() for weight in weights.values()])
    assert drawn.abs().max() <= 0.1
    assert drawn.abs().mean().item() == pytest.approx(0.05, rel=0.05)


def test_mt_cnn_reads_the_shared_and_the_domains_vector_of_each_word(small):
    model = multitask.MTCNN(sample_run()).eval()
    own = model.own_vectors.data.normal_().unflatten(0, (len(model.domains), -1))
    own[:, BLANK] = 0
    expected = [
        model.cnns[m](embed(part, torch.cat([model.vectors, own[m]], 1))).relu()
        for m, part in zip((2, 1), TEXT.split([1, 3]), strict=True)
    ]
    found = model.features(TEXT, {model.domains[2]: 1, model.domains[1]: 3})
    torch.testing.assert_close(found, torch.cat(expected))


def test_mt_dnn_ignores_the_order_of_words_and_unknown_ones(small):
    model = multitask.MTDNN(sample_run())
    first, second, other = model.features(Rows.from_lists([[1, 2], [2, BLANK, 1], [1]]), {})
    assert torch.equal(first, second) and not torch.equal(first, other)


@pytest.mark.parametrize(
    ("network", "shared"),
    [
        (multitask.MTCNN, {"vectors", "own_vectors"}),  # the second has rows for each domain
        (multitask.MTDNN, {"vectors", "shared"}),
        (partial(asp_mtl.AdversarialSharedPrivate, units=4), {"vectors", "shared"}),
    ],
)
def test_two_domains_have_only_the_shared_layers_in_common(network, shared, small):
    model = network(sample_run())

    def used(domain):
        model.zero_grad()
        model(TEXT, {domain: len(TEXT)}).sum().backward()
        return {name for name, weight in model.named_parameters() if weight.grad is not None}

    assert {
        name.split(".")[0] for name in used(model.domains[0]) & used(model.domains[1])
    } == shared
