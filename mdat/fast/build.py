"""Builds C files on first use, keeps the build in the cache, and calls this folder's.

With no compiler, or with MDAT_COMPILE=0, torch's operators do the same work more slowly.
"""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mdat.errors import notice
from mdat.storage import atomic_write, cache_folder

FLAGS = "-O2 -ftree-vectorize -shared -fPIC -fno-math-errno -ffp-contract=fast"
# By what torch finds in this CPU. Not -march=native: different machines may share one cache.
INSTRUCTIONS = {"AVX2": "-mavx2 -mfma", "AVX512": "-mavx512f -mfma -mprefer-vector-width=512"}


def built(sources: list[Path], instructions: str = "") -> ctypes.CDLL | None:
    """None if there is no compiler, or it fails. Processes that build at once do no harm."""
    flags = f"{FLAGS} {instructions}".split()
    system = sys.platform, platform.machine(), platform.libc_ver()
    key = _digest(repr([system, flags, *map(Path.read_bytes, sources)]).encode())
    folder = (cache_folder() / "kernels").absolute()
    with suppress(OSError):
        # A build's name holds its checksum: loading a damaged library can kill the process.
        for path in sorted(folder.glob(f"{key}-*.so")):
            if path.stem.endswith(_digest(path.read_bytes())):
                return ctypes.CDLL(str(path))
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if sys.platform == "win32" or not shutil.which(compiler[0]):
        return None
    whole = "".join(f'#include "{source.name}"\n' for source in sources if source.suffix == ".c")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            made = Path(scratch, "kernels.so")
            command = [*compiler, *flags, f"-I{sources[0].parent}", f"-o{made}", "-xc", "-", "-lm"]
            subprocess.run(command, input=whole, capture_output=True, errors="replace", check=True)
            content = made.read_bytes()
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(path := folder / f"{key}-{_digest(content)}.so") as file:
            file.write(content)
        return ctypes.CDLL(str(path))
    except (OSError, subprocess.CalledProcessError) as error:
        said = (getattr(error, "stderr", "").strip() or str(error)).splitlines()
        cause = next((line for line in said if "error" in line), said[0])
        notice(f"Note: the C kernels did not build, so this is slower: {cause}")
        return None


def compiled(*tensors: Any) -> bool:
    """Whether the kernels are there, and can take these tensors."""
    fit = all(tensor.is_cpu and str(tensor.dtype) == "torch.float32" for tensor in tensors)
    return fit and os.environ.get("MDAT_COMPILE") != "0" and kernels() is not None


def launch(kernel: str, jobs: int, threads: int, *fields: Any) -> None:
    """Do a kernel's jobs. The fields of its struct are integers, and contiguous arrays."""
    struct = np.array([*map(_value, fields)], np.int64)
    kernels().run(kernels()[kernel], struct.ctypes.data, jobs, kernels().parallel, threads)


@cache
def kernels() -> Any:
    """This folder's library, whose `width` is how many numbers it works on at once."""
    import torch  # the linear model, which has none, uses `built` too

    instructions = INSTRUCTIONS.get(torch.backends.cpu.get_cpu_capability(), "")
    found: Any = built(sorted(Path(__file__).parent.glob("*.[ch]")), instructions)
    if found:
        address, integer = ctypes.c_void_p, ctypes.c_int64
        found.run.argtypes = address, address, integer, address, integer
        found.width = ctypes.c_int64.in_dll(found, "lanes").value
        found.parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return found


def _value(field: Any) -> int:
    if isinstance(field, np.ndarray):
        return field.ctypes.data
    return field.data_ptr() if hasattr(field, "data_ptr") else field


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
