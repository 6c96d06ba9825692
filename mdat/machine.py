"""Sets the process up for speed, and describes what a run ran on. It does not import torch."""

import ctypes
import math
import os
import platform
import re
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_info

if TYPE_CHECKING:
    import torch


def choose_device(gpu: int | None) -> "torch.device":
    from mdat import devices

    return devices.choose_device(gpu)


def tune_process() -> None:
    """Two settings that hold for the whole process, so only a command should call this."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory. Otherwise every step returns its buffers to the system and faults
        # them in again. The codes are M_TRIM_THRESHOLD and M_MMAP_THRESHOLD.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-1, 1 << 29)
        mallopt(-3, 1 << 25)


def provenance(device: "torch.device | str | None" = None) -> dict[str, object]:
    """What a result file says about where it was made."""
    return {"versions": versions(), "hardware": hardware(device or "cpu")}


def hardware(device: "torch.device | str") -> dict[str, object]:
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


def versions() -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for package in ("torch", "numpy", "gensim"):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            found[package] = None
    return found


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
