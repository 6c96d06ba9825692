"""Each fast layer against its plain definition in float64, in C and in torch's operators."""

import shutil
from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.testing import assert_close

from mdat.fast import build, layers
from mdat.rows import Rows

WORDS = 30
documents = st.lists(st.lists(st.integers(0, WORDS - 1), max_size=40), min_size=1, max_size=5)
sizes = (
    st.lists(st.integers(1, 12), min_size=1, max_size=3),
    st.integers(1, 40),
    st.integers(1, 130),
)
BUILDS = ["DEFAULT", *build.INSTRUCTIONS]
OWN = torch.backends.cpu.get_cpu_capability()  # its build serves every other test too


@pytest.fixture(scope="module", params=BUILDS)
def in_c(request):
    """Each build that this CPU can run."""
    if not shutil.which("cc") or BUILDS.index(request.param) > (
        BUILDS.index(OWN) if OWN in BUILDS else 0
    ):
        pytest.skip(f"needs a C compiler, and {request.param}")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MDAT_COMPILE", raising=False)
        patch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: request.param)
        built = build.kernels.__wrapped__()
        for module in (build, layers):
            patch.setattr(module, "kernels", lambda: built)
        yield


def with_gradients(outputs, *inputs):
    direction = torch.arange(outputs.numel()).view_as(outputs).cos()
    return outputs, *(g.to_dense() for g in torch.autograd.grad(outputs, inputs, direction))


def convolved(documents, widths, kernels, dimension, dtype, plain=False):
    torch.manual_seed(0)
    vectors = torch.randn(WORDS, dimension) * (torch.arange(WORDS) > 0)[:, None]
    weight = torch.randn(sum(widths), kernels, dimension) / 30
    vectors, weight = (x.to(dtype).requires_grad_() for x in (vectors, weight))
    rows = Rows.from_lists(documents)
    if plain:
        best = layers.plain_convolve_max(replace(rows, vectors=vectors), weight, widths)
    else:
        best = layers.convolve_max(layers.embed(rows, vectors), weight, widths)
    return with_gradients(best, vectors, weight)


@given(st.tuples(documents, *sizes))
@example(([[], [5], [0], [7] * 33, list(range(WORDS))], [3, 4, 5], 20, 10))
@example(([[], []], [1], 1, 1))
def test_the_convolution_in_operators_equals_the_plain_one(case):
    assert_close(convolved(*case, torch.float64), convolved(*case, torch.float64, plain=True))


@pytest.mark.slow
@given(st.tuples(documents, *sizes), st.integers(1, 3))
@example(([[], [5], [0], [7] * 33, list(range(WORDS))], [3, 4, 5], 200, 100), 3)
@example(([[], []], [1], 1, 1), 1)
def test_the_convolution_in_c_equals_the_plain_one_and_repeats(in_c, case, threads):
    plain = convolved(*case, torch.float64, plain=True)
    torch.set_num_threads(threads)
    try:
        with mock.patch("torch.embedding_bag", None):  # which the other way needs
            ours, again = (convolved(*case, torch.float32) for _ in "12")
    finally:
        torch.set_num_threads(1)
    assert_close(ours, plain, check_dtype=False, atol=1e-5, rtol=1e-5)
    assert_close(ours, again, atol=0, rtol=0)


@pytest.mark.slow
def test_a_nan_in_any_window_reaches_the_output(in_c):
    vectors = torch.tensor([[0.0], [1.0], [torch.nan]])
    rows = replace(Rows.from_lists([[1, 2, 1], [1]]), vectors=vectors)
    best = layers.convolve_max(rows, torch.ones(1, 1, 1), [1])
    assert_close(best, torch.tensor([[torch.nan], [1]]), equal_nan=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("token", "shape", "error"),
    [(3, (2, 4, 5), IndexError), (-1, (2, 4, 5), IndexError), (1, (2, 4, 6), ValueError)],
)
def test_what_c_would_read_out_of_bounds_is_refused(in_c, token, shape, error):
    rows = replace(Rows.from_lists([[token]]), vectors=torch.zeros(3, 5))
    with pytest.raises(error):
        layers.convolve_max(rows, torch.zeros(shape), [2])


def test_the_gpus_way_of_embedding_reads_the_same_vectors(monkeypatch):
    rows, vectors = Rows.from_lists([[3, 0, 3], [], [1]]), torch.randn(4, 2)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    embedded = layers.embed(rows, vectors)
    assert len(embedded.vectors) == 5 and torch.equal(embedded.vectors[0], vectors[0])
    assert torch.equal(embedded.vectors[embedded.ids], vectors[rows.ids])


@given(documents, st.booleans())
@example([[], []], True)
def test_the_layer_for_bags_equals_the_plain_one(documents, sparse):
    rows = Rows.from_lists(documents, [[i % 4 for i in range(len(d))] for d in documents])
    weight = torch.randn(WORDS, 7, requires_grad=True)
    ours, plain = (
        layers.bag_linear(rows, weight, 0, sparse),
        layers.plain_bag_linear(rows, weight, 0),
    )
    assert_close(with_gradients(ours, weight), with_gradients(plain, weight), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_drop_is_dropout(share):
    values = torch.full((4000,), 3.0, requires_grad=True)
    found = layers.drop(values, share)
    assert (found == 0).float().mean() == pytest.approx(share, abs=0.03)
    assert_close(found.detach().unique(), torch.dropout(values.detach(), share, True).unique())
    assert_close(3 * torch.autograd.grad(found.sum(), values)[0], found)


@pytest.mark.parametrize("layer", [layers.bag_linear, layers.plain_bag_linear])
def test_dropout_hides_a_share_of_the_features_and_scales_the_rest(layer):
    outputs = layer(Rows.from_lists([[1]] * 2000, [[3]] * 2000), torch.ones(2, 1), 0.25)
    assert outputs.unique().tolist() == [0, 4] and outputs.mean() == pytest.approx(3, abs=0.15)
