"""Chooses the device, sets the process up for speed, and describes what a run ran on."""

import ctypes
import math
import os
import platform
import re
import sys
import warnings
from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING

from mdat import ranks
from mdat.errors import UserError, notice

if TYPE_CHECKING:
    import torch


def choose_device(gpu: int | None) -> "torch.device":
    """That of `--gpu`. Under torchrun, a machine's ranks take its GPUs in turn, from that one."""
    import torch

    with warnings.catch_warnings(action="ignore"):  # of an old driver, which our notice names
        cuda = (gpu is not None or ranks.count() > 1) and torch.cuda.is_available()
    if gpu is None and not cuda:
        return torch.device("cpu")
    mac, first = not cuda and torch.backends.mps.is_built(), gpu or 0
    count = torch.cuda.device_count() if cuda else 1
    if (cuda or mac) and first >= count:
        raise UserError(f"--gpu {gpu}: the GPUs here are 0 to {count - 1}")
    number = first + ranks.local_rank() % max(count - first, 1)
    device = torch.device("mps") if mac else torch.device("cuda", number)
    try:
        _try(device)
    except (RuntimeError, AssertionError) as error:  # the second is from a build without CUDA
        cause = re.split(r"\.\s|\n", str(error))[0]
        notice(f"--gpu {first} cannot be used, so this runs on the CPU: {cause} (docs/install.md).")
        return torch.device("cpu")
    if cuda:
        torch.cuda.set_device(device)  # or CUDA would also take memory on GPU 0
    return device


def _try(device: "torch.device") -> None:
    """A GPU counts as available even if torch has no code for it, or lacks a step's operators."""
    import torch

    index = torch.arange(2, device=device)
    table = torch.eye(2, device=device, requires_grad=True)
    sums = torch.embedding_bag(table, index, index, per_sample_weights=index.float())[0]
    sums.gather(0, torch.embedding_bag(sums.detach(), index, index, mode=2)[3]).sum().backward()


def tune_process() -> None:
    """Settings that hold for the whole process, so only a command should call this."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory. Otherwise every step returns its buffers to the system and faults
        # them in again. The codes are M_TRIM_THRESHOLD and M_MMAP_THRESHOLD.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-1, 1 << 29)
        mallopt(-3, 1 << 25)
        if torch:  # M_MMAP_MAX, for a CNN's buffers, which pass the largest threshold
            mallopt(-4, 0)


def provenance(device: "torch.device | str | None" = None) -> dict[str, object]:
    """What a result file says about where it was made."""
    return {"versions": versions(), "hardware": hardware(device or "cpu")}


def hardware(device: "torch.device | str") -> dict[str, object]:
    from threadpoolctl import threadpool_info  # which an install for serving lacks

    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    threads, gpu = max((pool["num_threads"] for pool in threadpool_info()), default=1), None
    if torch := sys.modules.get("torch"):
        threads, kind = torch.get_num_threads(), torch.device(device).type
        if kind != "cpu":
            gpu = torch.cuda.get_device_name(device) if kind == "cuda" else "Apple's GPU (MPS)"
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": name[1] if name else platform.processor(),
        "cores": os.cpu_count(),
        "threads": threads,
        "gpu": gpu,
    }


def versions() -> dict[str, object]:
    found = {n: next(iter(distributions(name=n)), None) for n in ("torch", "numpy", "gensim")}
    return {"python": platform.python_version()} | {k: v and v.version for k, v in found.items()}


def peak_memory_mb() -> int | None:
    """The most main memory that this process has held so far; unknown on Windows."""
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)


def memory_limit() -> float:
    """The bytes that the machine, its container and `ulimit -v` allow; unknown on Windows."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and container.read_text().strip().isdigit():
        limits.append(int(container.read_text()))
    return min(limit for limit in limits if limit > 0)
