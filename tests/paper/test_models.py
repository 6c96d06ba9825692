"""The fast path against plain PyTorch, and what a prediction may depend on.

Models in float64 run on torch's operators. test_compiled.py has the C kernels.
"""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.testing import assert_close

from mdat.fast import stacked, uncompiled
from mdat.fast.threads import spread
from mdat.models import SharedPrivateCNN, SharedPrivateMLP
from mdat.rows import Rows

WORDS = 30
documents = st.lists(st.lists(st.integers(0, WORDS - 1), max_size=40), min_size=2, max_size=9)


def build(kind, documents):
    """A small model in float64 with dropout off, and the documents as its rows."""
    torch.manual_seed(0)
    if kind == "cnn":
        vectors = torch.randn(WORDS, 6) * (torch.arange(WORDS) > 0)[:, None]
        model = SharedPrivateCNN("ab", vectors, (3, 4, 5), 7, 8, 4, 0.4)
        rows = Rows.from_lists(documents)
    else:
        model = SharedPrivateMLP("ab", WORDS, (12, 9), 8, 4, 0.4, sparse=kind == "sparse mlp")
        rows = Rows.from_lists(documents, [[i % 4 for i in range(len(d))] for d in documents])
        rows = replace(rows, counts=rows.counts.double())
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data.uniform_(-0.1, 0.3)
    return model.double().eval(), rows


def assert_equals_plain(kind, documents):
    fast, rows = build(kind, documents)
    sizes = {"b": len(rows) // 2, "a": len(rows) - len(rows) // 2}
    plain = deepcopy(fast).plain()
    ours = fast(rows, sizes)
    with pytest.MonkeyPatch.context() as patch:
        for layer in ("bag_linear", "convolve_max", "through"):
            patch.delattr(f"models.{layer}")
        theirs = plain(rows, sizes)
    assert_close(ours, theirs)

    direction = torch.randn_like(ours)
    ours.backward(direction)
    theirs.backward(direction)
    for one, other in zip(fast.parameters(), plain.parameters(), strict=True):
        assert_close(one.grad.to_dense(), other.grad)


@pytest.mark.parametrize("kind", ["cnn", "mlp", "sparse mlp"])
@given(documents)
@example([[], []])
@example([[5], [], [0], [7] * 33])
def test_outputs_and_gradients_equal_the_plain_versions(kind, documents):
    assert_equals_plain(kind, documents)


def test_a_document_longer_than_a_block_equals_the_plain_version():
    long = np.random.default_rng(0).integers(WORDS, size=2 * uncompiled.BLOCK + 5).tolist()
    assert_equals_plain("cnn", [[1, 2], long, [3], long[:100]])


@pytest.mark.parametrize("kind", ["cnn", "mlp"])
@given(documents)
@example([[5], [], [0], [7] * 33])
@pytest.mark.slow
def test_the_gpus_stacked_calls_equal_the_plain_version_on_a_cpu(kind, documents):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stacked, "suits", lambda _: True)
        assert_equals_plain(kind, documents)


@pytest.mark.parametrize("kind", ["cnn", "sparse mlp"])
def test_several_threads_equal_the_plain_version_and_leave_torchs_count_alone(kind):
    torch.set_num_threads(3)
    try:
        assert_equals_plain(kind, [[5, 6, 7, 8], [], [0], [7] * 33, [1, 2]])
        assert torch.get_num_threads() == 3
        assert spread(torch.get_num_threads, [()] * 6) == [1] * 6
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize("kind", ["cnn", "mlp"])
@given(documents)
@example([[], [4], [9] * 40])
def test_a_prediction_does_not_depend_on_the_other_rows(kind, documents):
    model, rows = build(kind, documents)
    together = model.train().predict(rows, "a")
    alone = [model.predict(rows.span(r, r + 1), "a") for r in range(len(rows))]
    assert together.isfinite().all()
    assert_close(together, torch.cat(alone))


@given(documents)
@example([[], [4] * 40, [], [9] * 11, [1, 2]])
def test_the_gpus_batches_by_tokens_give_the_cpus_figures(documents):
    model, rows = build("cnn", documents)
    sizes = {"b": 1, "a": len(rows) - 1}
    expected = model(rows, sizes)
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(stacked, "suits", lambda _: True)
        patch.setattr(stacked, "PREDICT_TOKENS", 24)
        assert_close(model(rows, sizes), expected)


def test_prediction_covers_every_row_of_a_large_or_empty_set():
    model, rows = build("cnn", [[i % WORDS, i % 7] for i in range(600)])
    assert_close(model.predict(rows, "b"), model(rows, {"b": 600}).softmax(1).float())
    assert model.predict(Rows.from_lists([]), "b").shape == (0, 2)


def test_a_domain_with_no_extractor_has_a_zero_private_vector():
    model, rows = build("mlp", [[1, 2, 3], [1, 2, 3]])
    known, unknown = model.features(rows, {"a": 1, "target": 1})
    assert_close(known[:8], unknown[:8])
    assert known[8:].any() and not unknown[8:].any()


def test_training_drops_whole_words_and_whole_private_vectors():
    vectors = torch.randn(WORDS, 6) * (torch.arange(WORDS) > 0)[:, None]
    model = SharedPrivateCNN(
        "a", vectors, (3,), 7, 8, 4, 0.0, word_dropout=0.2, private_dropout=0.4
    )
    model.private[0].layers[-1].bias.data.fill_(1)
    blank = model.eval().features(Rows.from_lists([[0]]), {"a": 1})[0, :8]
    features = model.train().features(Rows.from_lists([[5]] * 2000), {"a": 2000})
    unread = (features[:, :8] - blank).abs().amax(1) < 1e-6
    assert unread.float().mean().item() == pytest.approx(0.2, abs=0.03)
    assert (features[:, 8:] == 0).all(1).float().mean().item() == pytest.approx(0.4, abs=0.03)


def test_the_mlp_has_the_papers_size():
    model = SharedPrivateMLP([], 5000, (1000, 500), 128, 64, 0.4)
    count = lambda module: sum(p.numel() for p in module.parameters())  # noqa: E731
    assert count(model.shared) == 5001 * 1000 + 1001 * 500 + 501 * 128
    assert count(model.classifier) == count(model.auxiliary())
