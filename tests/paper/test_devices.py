"""The GPU's path: on meta tensors everywhere, and on a GPU where there is one."""

from importlib import import_module

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mdat import machine, msuda, train_amazon, train_fdu
from mdat.checkpoints import load_weights
from mdat.models import SharedPrivateCNN, SharedPrivateMLP
from mdat.paper.run import Run
from mdat.rows import Rows

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
each_script = pytest.mark.parametrize(
    "script", [train_amazon, train_fdu, msuda], ids=lambda script: script.__name__
)


class OneDevice(TorchDispatchMode):
    """Fails on any operator that mixes devices, which is stricter than CUDA.

    So does float64 on the device, which MPS lacks.
    """

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        assert len({t.device for t in tensors if t.dim()}) <= 1, operator
        assert not any(t.is_meta and t.dtype == torch.float64 for t in tensors), operator
        return operator(*args, **(kwargs or {}))


@pytest.mark.slow
@each_script
@pytest.mark.parametrize("form", ["paper", "centroid"])
def test_a_step_stays_on_the_device_and_never_reads_from_it(
    script, form, small, one_run, monkeypatch
):
    """A meta tensor has no values, so any wait for a result would raise."""

    def method(run):
        def record(*losses, **others):
            Run.record(run, *losses, **others)
            domain, split = next(iter(run.dataset.dev.items()))
            raise StopAsyncIteration(*losses, run.model.predict(split.rows, domain))

        run.record = record
        return script.train(run)

    monkeypatch.setattr(machine, "choose_device", lambda _: torch.device("meta"))
    adam = import_module("torch.optim.adam")
    monkeypatch.setattr(adam, "_device_dtype_check_for_fused", lambda _: None)
    with OneDevice(), pytest.raises(StopAsyncIteration) as stopped:
        script.main(["--sample", "--discrepancy", form, *one_run[script]], method)
    assert [value.is_meta for value in stopped.value.args] == [True] * 3


@pytest.fixture
def gpus(monkeypatch):
    """Three CUDA devices, of which the first fails its trial; and those that were made current."""
    current, trial = [], machine._try

    def tried(device):
        if device.index == 0:
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging")
        trial(torch.device("cpu"))

    monkeypatch.setattr(machine, "_try", tried)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    return current


def test_the_chosen_gpu_is_used_unless_it_fails_its_trial(gpus, capsys, refusal):
    assert [str(machine.choose_device(gpu)) for gpu in (None, 0, 2)] == ["cpu", "cpu", "cuda:2"]
    (line,) = capsys.readouterr().err.splitlines()
    assert "runs on the CPU: CUDA error: no kernel image is available (" in line
    assert gpus == [torch.device("cuda", 2)]
    assert "0 to 2" in refusal(train_fdu.main, "--sample", "--gpu", 3)


def test_a_machines_ranks_take_its_gpus_in_turn(gpus, monkeypatch):
    monkeypatch.setattr(machine, "_try", str)
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
    monkeypatch.setenv("WORLD_SIZE", "4")
    found = []
    for rank in range(4):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        found.append([machine.choose_device(first).index for first in (None, 1)])
    assert found == [[0, 1], [1, 2], [2, 1], [0, 2]]


@pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_built(), reason="has a GPU")
def test_without_a_gpu_one_line_says_why_and_the_cpu_is_used(capsys):
    assert machine.choose_device(0) == torch.device("cpu")
    (line,) = capsys.readouterr().err.splitlines()
    assert "runs on the CPU" in line and ("CUDA" in line or "NVIDIA" in line)


def test_a_mac_uses_mps_only_when_asked(gpus, monkeypatch, refusal):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: True)
    assert [machine.choose_device(gpu).type for gpu in (None, 0)] == ["cpu", "mps"]
    assert "0 to 0" in refusal(train_fdu.main, "--sample", "--gpu", 1)


@needs_cuda
@pytest.mark.parametrize("kind", ["cnn", "mlp"])
def test_cuda_gives_the_cpus_outputs_and_gradients(kind):
    documents = [[], [3], [1, 2, 0, 4] * 9, [5, 6, 7]]
    if kind == "cnn":
        vectors = torch.randn(8, 6) * (torch.arange(8) > 0)[:, None]
        model = SharedPrivateCNN("ab", vectors, (3, 4, 5), 7, 8, 4, 0.0)
        rows = Rows.from_lists(documents)
    else:
        model = SharedPrivateMLP("ab", 8, (12, 9), 8, 4, 0.0)
        rows = Rows.from_lists(documents, documents)
    found = []
    for device in map(torch.device, ("cpu", "cuda")):
        logits = model.to(device)(rows.to(device), {"a": 2, "b": 2})
        found.append([logits, *torch.autograd.grad(logits.square().sum(), [*model.parameters()])])
    torch.testing.assert_close(*found, check_device=False, atol=1e-4, rtol=1e-4)


@needs_cuda
@each_script
def test_a_script_trains_on_cuda_and_its_weights_load_on_a_cpu(
    script, small, one_run, run_script, tmp_path
):
    results = run_script(script, tmp_path / "out", "--gpu", 0, *one_run[script])
    assert results["hardware"]["gpu"]
    assert (
        load_weights(tmp_path / "out" / f"{results['runs'][0]['name']}.pt")[0].device.type == "cpu"
    )
