"""The C kernels against plain PyTorch in float64, and what happens where they cannot be built."""

import shutil
import sys
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from mdat.fast import compiled, first_layers, later_layers
from mdat.fast.optimizers import Adam, descend
from mdat.models import CNN, SharedPrivateCNN, in_turn
from mdat.rows import Rows

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("cc"), reason="needs a C compiler"
)
WORDS = 30
document = st.lists(st.integers(0, WORDS - 1), max_size=40)
parts = st.lists(st.lists(document, min_size=1, max_size=4), min_size=1, max_size=3)
find_library = compiled.library.__wrapped__
OWN = torch.backends.cpu.get_cpu_capability()  # its build serves every other test too
BUILDS = [
    pytest.param(name, marks=() if name == OWN else pytest.mark.slow)
    for name in ("DEFAULT", "AVX2", "AVX512")
]


@pytest.fixture(scope="module", params=BUILDS)
def instructions(request):
    """Each build that this CPU can run."""
    order = ["DEFAULT", *compiled.INSTRUCTIONS]
    if order.index(request.param) > (order.index(OWN) if OWN in order else 0):
        pytest.skip(f"needs {request.param}")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MDAT_COMPILE", raising=False)
        patch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: request.param)
        built = find_library()
        assert built is not None
        patch.setattr(compiled, "library", lambda: built)
        patch.delattr(first_layers, "uncompiled")
        yield


def outputs_and_gradients(cnns, vectors, parts, fast):
    vectors = vectors.to(cnns[0].weight.dtype).requires_grad_()
    rows = [replace(Rows.from_lists(part), vectors=vectors) for part in parts]
    for cnn in cnns:
        cnn.eval().fast = fast
    outputs = (CNN.together if fast else in_turn)(cnns, rows)
    direction = torch.arange(outputs.numel()).view_as(outputs).cos()
    to_vectors, *others = torch.autograd.grad(outputs, [vectors, *cnns.parameters()], direction)
    return outputs, to_vectors[1:], *others  # `embed` gives the blank no gradient


@given(
    parts,
    st.lists(st.integers(1, 12), min_size=1, max_size=3),
    st.integers(1, 40),
    st.integers(1, 130),
    st.integers(1, 3),
)
@example([[[], [5], [0], [7] * 33, list(range(WORDS))]], [3, 4, 5], 200, 100, 3)
@example([[[]], [[]]], [1], 1, 1, 1)
@pytest.mark.slow
def test_the_convolution_equals_the_plain_version(
    instructions, parts, widths, kernels, dimension, threads
):
    torch.manual_seed(0)
    cnns = nn.ModuleList(CNN(dimension, widths, kernels, 4, 0.4) for _ in parts)
    vectors = torch.randn(WORDS, dimension) * (torch.arange(WORDS) > 0)[:, None]
    theirs = outputs_and_gradients(deepcopy(cnns).double(), vectors, parts, fast=False)
    torch.set_num_threads(threads)
    try:
        ours, again = (outputs_and_gradients(cnns, vectors, parts, fast=True) for _ in "12")
    finally:
        torch.set_num_threads(1)
    assert_close(ours, theirs, check_dtype=False, atol=1e-5, rtol=1e-5)
    assert_close(ours, again, atol=0, rtol=0)


def test_a_nan_in_any_window_reaches_the_output(instructions):
    vectors = torch.tensor([[0.0], [1.0], [torch.nan]])
    rows = replace(Rows.from_lists([[1, 2, 1], [1]]), vectors=vectors)
    best = first_layers.convolve_max([rows], [torch.ones(1, 1, 1)], [1])
    assert_close(best, torch.tensor([[torch.nan], [1]]), equal_nan=True)


@pytest.mark.parametrize(
    ("token", "shape", "error"),
    [(3, (2, 4, 5), IndexError), (-1, (2, 4, 5), IndexError), (1, (2, 4, 6), ValueError)],
)
def test_what_c_would_read_out_of_bounds_is_refused(instructions, token, shape, error):
    rows = replace(Rows.from_lists([[token]]), vectors=torch.zeros(3, 5))
    with pytest.raises(error):
        first_layers.convolve_max([rows], [torch.zeros(shape)], [2])


@pytest.mark.parametrize("threads", [1, 3])
def test_adam_equals_torchs_dense_and_sparse_ones(instructions, threads, monkeypatch):
    monkeypatch.delattr(Adam, "_torchs_step")
    ours = [nn.Parameter(torch.randn(shape)) for shape in [(), (1,), (5, 37), (9, 37)]]
    theirs = [nn.Parameter(parameter.detach().double()) for parameter in ours]
    stock = torch.optim.Adam(theirs[:3], 0.01), torch.optim.SparseAdam(theirs[3:], 0.01)
    optimizers = Adam(ours, 0.01), *stock
    torch.set_num_threads(threads)
    try:
        for step in range(6):
            gradients = [torch.randn_like(parameter) for parameter in ours]
            gradients[3] = (gradients[3] * (torch.rand(9, 1) < step / 8)).to_sparse(1)
            for one, other, gradient in zip(ours, theirs, gradients, strict=True):
                one.grad, other.grad = gradient, gradient.double()
            if step % 2:  # each parameter counts its own steps
                ours[1].grad = theirs[1].grad = None
            for optimizer in optimizers:
                optimizer.step()
    finally:
        torch.set_num_threads(1)
    assert_close(ours, theirs, check_dtype=False)


@given(
    st.integers(0, 700), st.integers(0, 40), st.sampled_from([0, 0.1, 0.4, 0.5, 1]), st.booleans()
)
@example(623, 16, 0.4, True)  # a pair of random numbers straddles two of the generator's blocks
@example(0, 39, 0.4, True)
def test_later_layers_equal_torchs_and_use_the_same_random_numbers(
    instructions, drawn, rows, dropout, training
):
    layers = nn.Sequential(nn.ReLU(), nn.Dropout(dropout), nn.Linear(24, 5)).train(training)
    inputs, found = torch.randn(rows, 24, requires_grad=True), []
    for run in (layers, partial(later_layers.through, layers)):
        torch.manual_seed(drawn)
        torch.rand(drawn)
        outputs = run(inputs)
        gradients = torch.autograd.grad(outputs.sin().sum(), [inputs, *layers.parameters()])
        found.append([outputs, *gradients, torch.rand(700)])
    assert_close(*found, atol=1e-4, rtol=1e-4)


def test_the_noise_is_left_to_a_torch_that_draws_it_in_another_way(instructions, monkeypatch):
    check, bernoulli = later_layers._same_noise.__wrapped__, torch.Tensor.bernoulli_
    one, other = (torch.Generator().manual_seed(0) for _ in "12")
    fractions = torch.rand(1000, dtype=torch.float64, generator=one)
    assert check() == torch.equal(
        fractions < 0.6, torch.empty(1000).bernoulli_(0.6, generator=other) > 0
    )
    monkeypatch.setattr(torch.Tensor, "bernoulli_", lambda *a, **k: bernoulli(*a, **k).flip(0))
    assert not check()


def test_a_build_is_kept_and_a_damaged_one_is_never_loaded(tmp_path, monkeypatch):
    good = Path(find_library()._name)
    monkeypatch.setenv("CC", "no-such-compiler")
    assert find_library()._name == str(good)
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    monkeypatch.setattr("ctypes.CDLL", lambda path: pytest.fail(f"loaded {path}"))
    (tmp_path / "kernels").mkdir()
    whole = good.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:4096].ljust(len(whole), b"\0")):
        (tmp_path / "kernels" / good.name).write_bytes(damaged)
        assert find_library() is None


@pytest.mark.slow
def test_a_build_that_is_cut_short_is_made_again(tmp_path, monkeypatch):
    good = Path(find_library()._name)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / good.name).write_bytes(good.read_bytes()[:8000])
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    assert Path(find_library()._name).stat().st_size == good.stat().st_size


def test_a_steps_teams_of_threads_have_one_size(monkeypatch):
    """libgomp ends the threads that a smaller team leaves out, and starts them for a larger."""
    monkeypatch.delenv("MDAT_COMPILE", raising=False)
    teams, run = set(), compiled.library().run

    def watched(kernel, fields, jobs, parallel, threads):
        teams.add(threads)
        run(kernel, fields, jobs, None, threads)

    monkeypatch.setattr(compiled.library(), "run", watched)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 24)
    model = SharedPrivateCNN("ab", torch.randn(WORDS, 6), (3, 4), 7, 8, 4, 0.4)
    logits = model(Rows.from_lists([[1, 2, 3], [4]]), {"a": 1, "b": 1})
    descend(Adam(model.parameters(), 0.01), logits.sum())
    assert teams - {1} == {24}  # one thread makes no team


@pytest.mark.parametrize(
    ("variable", "value", "notes"),
    [("MDAT_COMPILE", "0", 0), ("CC", "no-such-compiler", 0), ("CC", "cc --no-such-flag", 1)],
)
def test_without_a_working_compiler_there_are_no_kernels(
    variable, value, notes, tmp_path, monkeypatch, capsys
):
    monkeypatch.delenv("MDAT_COMPILE", raising=False)
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    monkeypatch.setenv(variable, value)
    monkeypatch.setattr(compiled, "library", find_library)
    assert not compiled.suits(torch.zeros(1))
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == notes and all("no-such-flag" in line for line in lines)
