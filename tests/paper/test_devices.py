"""The CUDA path: on meta tensors everywhere, and on a GPU where there is one."""

from dataclasses import replace
from itertools import cycle

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import msuda
import train
import train_amazon
import train_fdu
from experiments import gpu
from experiments.profiling import launches
from experiments.profiling.timing import Steps
from mdat import data, devices, machine
from mdat.checkpoints import load_weights
from mdat.fast import stacked
from mdat.models import SharedPrivateCNN, SharedPrivateMLP
from mdat.paper import generated
from mdat.paper.epochs import Epochs
from mdat.paper.run import Run
from mdat.rows import Rows, upload

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
each_script = pytest.mark.parametrize(
    "script", [train_amazon, train_fdu, msuda], ids=lambda script: script.__name__
)


@pytest.fixture
def embeddings(tmp_path):
    """Flags that spare the FDU script gensim."""
    (tmp_path / "vectors").write_text("great 1 2 3\nawful -1 0 2\n")
    return {train_fdu: ["--embeddings", str(tmp_path / "vectors")], train_amazon: [], msuda: []}


@pytest.fixture(autouse=True)
def no_mac(monkeypatch):
    """So that the tests that pretend to have CUDA also pass on a Mac."""
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: False)


class OneDevice(TorchDispatchMode):
    """Fails on any operator that mixes devices, which is stricter than CUDA.

    So does float64 on the device, which MPS lacks.
    """

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        assert len({t.device for t in tensors if t.dim()}) <= 1, operator
        assert not any(t.is_meta and t.dtype == torch.float64 for t in tensors), operator
        return operator(*args, **(kwargs or {}))


@each_script
@pytest.mark.parametrize("form", ["paper", "centroid"])
def test_a_step_stays_on_the_device_and_never_reads_from_it(
    script, form, small, embeddings, monkeypatch
):
    """A meta tensor has no values, so any wait for a result would raise."""
    predictions = []

    def end_epoch(run, model, *_):
        assert all(losses.is_meta for losses in run._losses)
        domain, split = next(iter(run.dataset.dev.items()))
        predictions.append(model.predict(split.rows, domain))
        raise StopAsyncIteration  # any exception that the script does not handle

    monkeypatch.setattr(machine, "choose_device", lambda _: torch.device("meta"))
    monkeypatch.setattr(data.Dataset, "steps_per_epoch", lambda *_: 1)
    monkeypatch.setattr(Run, "_end_epoch", end_epoch)
    with OneDevice(), pytest.raises(StopAsyncIteration):
        script.main(["--sample", "--discrepancy", form, *embeddings[script]])
    assert predictions[0].is_meta


def sample_steps(script):
    name = script.__name__.removeprefix("train_")
    (dataset,) = data.load_benchmark(name, [0], generated.DOMAINS, None, sample=True)
    return Steps(script, dataset, 1, launches.CPU)


@pytest.mark.parametrize("script", [train_fdu, train_amazon])
def test_a_step_with_fused_adam_never_waits_and_makes_few_calls(script, small):
    found = launches.calls(sample_steps(script))
    assert found["waits"] == 0 and 0 < found["uploads"] <= 10 and 0 < found["operators"] <= 300


def test_the_counter_tells_operators_uploads_and_waits_apart():
    with launches.counting() as counts:
        x = upload(torch.ones(2) + 1, launches.META)
        (x.view(1, 2) * 2).sum()
        x.copy_(torch.ones(2))
        torch.ones(()).to("meta")
        torch.tensor([1.0], device="meta")
    assert counts == {"operators": 2, "uploads": 1, "waits": 3}


def test_the_convolution_gets_few_shapes(monkeypatch):
    lengths, convolve = set(), torch.nn.functional.conv1d

    def watched(text, weight, groups):
        lengths.add(text.shape[-1])
        return convolve(text, weight, groups=groups)

    monkeypatch.setattr(torch.nn.functional, "conv1d", watched)
    for tokens in [*range(0, 2048, 97), 1024, 1025]:
        rows = replace(Rows.from_lists([[1] * tokens]), vectors=torch.zeros(2, 1))
        stacked.convolve_max([rows], [torch.zeros(1, 1, 1)], [1])
    assert lengths == {1024, 2048}


def test_prediction_convolves_a_bounded_number_of_tokens_at_once(monkeypatch):
    lengths, convolve = [], torch.nn.functional.conv1d

    def watched(text, weight, groups):
        lengths.append(groups * text.shape[-1])
        return convolve(text, weight, groups=groups)

    monkeypatch.setattr(torch.nn.functional, "conv1d", watched)
    model = SharedPrivateCNN("a", torch.zeros(8, 100), (3,), 200, 128, 64, 0.4).to("meta")
    assert model.predict(Rows.from_lists([[1] * 5000] * 100), "a").shape == (100, 2)
    assert max(lengths) <= 100_000 and len(lengths) <= 20


def test_a_seeds_whole_training_has_few_shapes(small, monkeypatch):
    steps = sample_steps(train_fdu)
    assert launches.convolution_shapes(steps) <= 4
    monkeypatch.setattr(stacked, "LENGTH_STEP", 1)
    assert launches.convolution_shapes(steps) > 40


@pytest.fixture
def pretended_gpu(small, monkeypatch):
    """The first two steps of both scripts. The check's second device takes the GPU's path."""
    outcome, turns = gpu.outcome, cycle([False, True])

    def on_either_path(*arguments):
        with monkeypatch.context() as patch:
            stack = next(turns)
            patch.setattr(stacked, "suits", lambda _: stack)
            return outcome(*arguments)

    monkeypatch.setattr(gpu, "outcome", on_either_path)
    return {"fdu": sample_steps(train_fdu), "amazon": sample_steps(train_amazon)}


@pytest.mark.slow
def test_the_gpu_check_passes_the_gpus_path_and_times_it(pretended_gpu, capsys):
    gpu.check_and_time(pretended_gpu, 1)
    out = capsys.readouterr().out
    assert "Adam's updates" in out and "times faster" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [lambda x: x * 1.01, lambda x: 2 * x - x.detach(), lambda x: x * torch.nan]
)
def test_the_gpu_check_fails_on_wrong_values_or_gradients(fault, pretended_gpu, monkeypatch):
    right = stacked.convolve_max
    monkeypatch.setattr(stacked, "convolve_max", lambda *given: fault(right(*given)))
    with pytest.raises(SystemExit, match="1"):
        gpu.check_and_time(pretended_gpu, 1)


def test_the_gpu_check_needs_a_gpu(monkeypatch, refusal):
    monkeypatch.setattr(machine, "choose_device", lambda _: launches.CPU)
    assert "no GPU" in refusal(gpu.main, "--sample")


@pytest.mark.parametrize("kind", ["cnn", "mlp"])
def test_a_gpu_gets_as_many_calls_for_nine_domains_as_for_two(kind):
    def operators(domains):
        documents = [[1, 2, 3], [4]] * len(domains)
        if kind == "cnn":
            model = SharedPrivateCNN(domains, torch.zeros(8, 6), (3, 4), 7, 8, 4, 0.4)
        else:
            model = SharedPrivateMLP(domains, 8, (12, 9), 8, 4, 0.4)
        rows = Rows.from_lists(documents, None if kind == "cnn" else documents)
        heads = model.to("meta").auxiliary(heads=len(domains))
        with launches.counting() as counts:
            features = model.features(rows.to(model.device), dict.fromkeys(domains, 2))
            loss = model.classifier(features).sum() + heads(features).sum()
            gradients = torch.autograd.grad(loss, [*model.parameters(), *heads.parameters()])
        assert all(gradient.is_contiguous() for gradient in gradients)
        return counts

    assert operators("ab") == operators("abcdefghi")


@pytest.mark.parametrize(
    ("built", "error", "cause"),
    [
        (False, "", "a build for CPUs only"),
        (True, "The NVIDIA driver on your system is too old (found version 12040).", "580 or"),
        (True, "Found no NVIDIA driver on your system. Please check", "no NVIDIA driver"),
        (True, "No CUDA GPUs are available", "No CUDA GPUs"),
    ],
)
def test_without_cuda_one_line_says_why_and_the_cpu_is_used(
    monkeypatch, capsys, built, error, cause
):
    def init():
        raise RuntimeError(error)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "init", init)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.version, "cuda", "13.0" if built else None)
    assert machine.choose_device(3) == torch.device("cpu")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("--gpu 3: CUDA is not available, so this runs on the CPU.")
    assert cause in line


def test_the_chosen_gpu_becomes_the_current_one_unless_torch_has_dropped_it(monkeypatch, capsys):
    current, capabilities = [], [(7, 0), (7, 5)]  # a V100 and a T4
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_100", "sm_75", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    assert [str(machine.choose_device(index)) for index in (0, 1)] == ["cpu", "cuda:1"]
    assert current == [1] and "compute capability 7.0" in capsys.readouterr().err


@pytest.fixture
def mac(monkeypatch):
    """A Mac whose GPU, as far as the trial of its operators goes, is the CPU."""
    trial = devices._failing_operator
    monkeypatch.setattr(devices, "_failing_operator", lambda _: trial(torch.device("cpu")))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for name in ("is_built", "is_available"):
        monkeypatch.setattr(torch.backends.mps, name, lambda: True)


def test_a_mac_uses_mps_only_when_asked(mac, capsys, refusal):
    assert [machine.choose_device(index).type for index in (None, 0)] == ["cpu", "mps"]
    assert not capsys.readouterr().err and "MPS" in machine.hardware(torch.device("mps"))["gpu"]
    assert "GPU is 0" in refusal(train_fdu.main, "--sample", "--gpu", 1)


def missing(*_, **__):
    raise NotImplementedError("The operator is not currently implemented for MPS. If you want")


@pytest.mark.parametrize(
    ("name", "stand_in", "cause"),
    [
        ("backends.mps.is_available", lambda: False, "does not support this Mac"),
        ("searchsorted", missing, "searchsorted fails there (The operator is not currently"),
        ("nn.functional.conv1d", lambda x, *_, **__: x * torch.rand(3), "conv1d gives other"),
    ],
)
def test_a_mac_that_cannot_use_mps_says_why(mac, name, stand_in, cause, monkeypatch, capsys):
    monkeypatch.setattr(f"torch.{name}", stand_in)
    assert machine.choose_device(0) == torch.device("cpu")
    (line,) = capsys.readouterr().err.splitlines()
    assert "runs on the CPU" in line and cause in line


def test_with_cuda_a_wrong_index_is_an_error(monkeypatch, refusal):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert "0 to 1" in refusal(train_fdu.main, "--sample", "--gpu", 2)


@needs_cuda
@pytest.mark.parametrize("kind", ["cnn", "mlp"])
def test_cuda_gives_the_cpus_outputs_and_gradients(kind, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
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
    script, small, embeddings, run_script, tmp_path
):
    results = run_script(script, tmp_path / "out", "--gpu", 0, *embeddings[script])
    assert results["hardware"]["gpu"]
    assert (
        load_weights(tmp_path / "out" / f"{results['runs'][0]['name']}.pt")[0].device.type == "cpu"
    )


def test_the_step_for_users_tables_stays_on_the_device_too(monkeypatch, recipe):
    def end_epoch(run, *_):
        assert all(losses.is_meta for losses in run._losses)
        raise StopAsyncIteration

    monkeypatch.setattr(machine, "choose_device", lambda _: torch.device("meta"))
    monkeypatch.setattr(Epochs, "_end_epoch", end_epoch)
    monkeypatch.setattr(generated, "ROWS", {"train": 20, "unlabel": 5})
    recipe(epoch_steps=(1, 200))
    with OneDevice(), pytest.raises(StopAsyncIteration):
        train.main(["--sample", "--network"])
