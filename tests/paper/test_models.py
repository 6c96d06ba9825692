"""What the models' outputs may depend on. tests/fast holds their layers to the plain ones."""

from dataclasses import replace

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.testing import assert_close

from mdat import models
from mdat.fast import layers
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


@pytest.mark.parametrize("kind", ["cnn", "sparse mlp"])
def test_a_model_equals_its_plain_definition(kind, monkeypatch):
    model, rows = build(kind, [[5, 6, 7, 8], [], [0], [7] * 33, [1, 2]])

    def outcome():
        logits = model(rows, {"b": 2, "a": 3})
        gradients = torch.autograd.grad(logits.sin().sum(), [*model.parameters()])
        return logits, [gradient.to_dense() for gradient in gradients]

    fast = outcome()
    monkeypatch.setattr(models, "convolve_max", layers.plain_convolve_max)
    monkeypatch.setattr(models, "bag_linear", lambda *given: layers.plain_bag_linear(*given[:3]))
    monkeypatch.setattr(models, "embed_each", lambda ps, v: [replace(p, vectors=v) for p in ps])
    assert_close(fast, outcome())


@pytest.mark.parametrize("kind", ["cnn", "mlp"])
def test_an_edit_to_a_forward_takes_effect_in_every_extractor(kind, monkeypatch):
    model, rows = build(kind, [[1, 2], [3]])
    forward = lambda self, rows: torch.ones(len(rows), self.layers[-1].out_features)  # noqa: E731
    monkeypatch.setattr(type(model.shared), "forward", forward)
    assert model.features(rows, {"a": 1, "b": 1}).tolist() == [[1] * 12] * 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cnn", "mlp"])
@given(documents)
@example([[], [4], [9] * 40])
def test_a_prediction_does_not_depend_on_the_other_rows(kind, documents):
    model, rows = build(kind, documents)
    together = model.train().predict(rows, "a")
    alone = [model.predict(rows.span(r, r + 1), "a") for r in range(len(rows))]
    assert together.isfinite().all()
    assert_close(together, torch.cat(alone))


@given(documents, st.integers(1, 4), st.integers(1, 50))
def test_rows_are_scored_in_batches_of_bounded_size(documents, most, entries):
    parts = [*Rows.from_lists(documents).batches(most, entries)]
    assert Rows.join(parts).digest() == Rows.from_lists(documents).digest()
    assert all(len(p) == 1 or (1 < len(p) <= most and len(p.ids) <= entries) for p in parts)


def test_prediction_covers_every_row_of_a_large_or_empty_set():
    model, rows = build("cnn", [[i % WORDS, i % 7] for i in range(600)])
    assert_close(model.predict(rows, "b"), model(rows, {"b": 600}).softmax(1))
    assert model.predict(Rows.from_lists([]), "b").shape == (0, 2)


def test_a_domain_with_no_extractor_has_a_zero_private_vector():
    model, rows = build("mlp", [[1, 2, 3], [1, 2, 3]])
    known, unknown = model.features(rows, {"a": 1, "target": 1})
    assert_close(known[:8], unknown[:8])
    assert known[8:].any() and not unknown[8:].any()


def test_training_drops_whole_words_and_whole_private_vectors(small):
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
