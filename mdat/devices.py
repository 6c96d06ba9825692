"""Chooses the device that `--gpu` asks for, or says why the CPU runs in its place."""

import re
import warnings
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from mdat import ranks
from mdat.errors import UserError, notice


def choose_device(gpu: int | None) -> torch.device:
    """Under torchrun, a machine's ranks take its GPUs in turn, from `gpu` or from the first."""
    rank = ranks.local_rank()
    with warnings.catch_warnings(action="ignore"):  # of an old driver, which our notice names
        available = (gpu is not None or rank is not None) and torch.cuda.is_available()
    if rank is not None and available:
        usable = range(gpu or 0, torch.cuda.device_count())
        gpu = usable[rank % len(usable)] if usable else gpu
    if gpu is None:
        return torch.device("cpu")
    if not available and torch.backends.mps.is_built():
        return _apple_gpu(gpu)
    if available and gpu >= torch.cuda.device_count():
        raise UserError(f"--gpu {gpu}: the CUDA devices are 0 to {torch.cuda.device_count() - 1}")
    if cause := _too_old(gpu) if available else _why_no_cuda():
        notice(
            f"--gpu {gpu}: CUDA is not available, so this runs on the CPU. {cause} "
            "(docs/install.md)."
        )
        return torch.device("cpu")
    torch.cuda.set_device(gpu)  # or CUDA would also take memory on GPU 0
    return torch.device("cuda", gpu)


def _apple_gpu(gpu: int) -> torch.device:
    if not torch.backends.mps.is_available():
        cause: str | None = f"torch {torch.__version__} does not support this Mac or its macOS"
    elif gpu:
        raise UserError(f"--gpu {gpu}: a Mac's GPU is 0")
    else:
        cause = _failing_operator(torch.device("mps"))
    if cause:
        notice(f"--gpu {gpu}: MPS cannot be used, so this runs on the CPU: {cause}.")
    return torch.device("cpu" if cause else "mps")


def _failing_operator(device: torch.device) -> str | None:
    """Tries a step's less common operators, and their gradients, against the CPU's results."""

    def adam(x: Tensor, _: Tensor) -> Tensor:
        x.grad = x.detach().clone()
        torch.optim.Adam([x], 0.1, fused=True).step()
        return x

    trials: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "embedding_bag's sum": lambda x, i: F.embedding_bag(
            i, x, i[:2], mode="sum", per_sample_weights=i.float()
        ),
        "embedding_bag's maximum": lambda x, i: F.embedding_bag(i, x, i[:2], mode="max"),
        "a grouped conv1d": lambda x, i: F.conv1d(x, x.view(2, 2, 3), groups=2),
        "index_copy": lambda x, i: x[i.index_copy(0, i, i)],
        "searchsorted": lambda x, i: x[torch.searchsorted(i.sort().values, i)],
        "fused Adam": adam,
    }

    def outcome(name: str, on: torch.device) -> Tensor:
        x = torch.arange(12.0).cos().view(4, 3).to(on).requires_grad_()
        result = trials[name](x, torch.tensor([0, 3, 1, 2], device=on))
        (gradient,) = torch.autograd.grad(result.square().sum(), x)
        return torch.cat([result.detach().flatten(), gradient.flatten()]).cpu()

    for name in trials:
        try:
            found = outcome(name, device)
        except (RuntimeError, TypeError) as error:  # NotImplementedError is the first kind
            reason = re.split(r"\.\s|\n", str(error))[0]
            return f"{name} fails there ({reason})"
        if not torch.allclose(found, outcome(name, torch.device("cpu")), atol=1e-4):
            return f"{name} gives other results there than on the CPU"
    return None


def _why_no_cuda() -> str:
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is a build for CPUs only: an NVIDIA GPU needs another"
    try:
        torch.cuda.init()
    except RuntimeError as error:
        if "driver on your system is too old" in str(error):
            least = " (580 or later)" if str(torch.version.cuda).startswith("13.") else ""
            return (
                f"The NVIDIA driver is too old for torch's CUDA {torch.version.cuda}: update it"
                f"{least}, or install a build for an older CUDA"
            )
        return re.split(r"\.\s|\n", str(error))[0]  # no driver, or no visible GPU
    return "torch finds no GPU"


def _too_old(gpu: int) -> str | None:
    """CUDA counts a GPU as available even if this build of torch has no code for it."""
    built = torch.cuda.get_arch_list() if torch.version.cuda else []
    if not built:
        return None
    oldest = min(int(re.sub(r"\D", "", name)) for name in built)
    with warnings.catch_warnings(action="ignore"):
        major, minor = torch.cuda.get_device_capability(gpu)
    if 10 * major + minor >= oldest:
        return None
    return (
        f"torch's CUDA {torch.version.cuda} build has dropped GPUs of compute capability "
        f"{major}.{minor}, such as this one: install a build for an older CUDA"
    )
