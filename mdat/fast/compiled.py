"""Builds this folder's C files on first use, with the system's compiler, and calls them.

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
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mdat.storage import atomic_write, cache_folder

FLAGS = "-O2 -ftree-vectorize -shared -fPIC -fno-math-errno -ffp-contract=fast"
# By what torch finds in this CPU. Not -march=native: different machines may share one cache.
INSTRUCTIONS = {"AVX2": "-mavx2 -mfma", "AVX512": "-mavx512f -mfma -mprefer-vector-width=512"}
Argument = Tensor | np.ndarray | int | None


def suits(*tensors: Tensor) -> bool:
    """Whether the kernels are there, and can take these tensors."""
    fit = all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)
    return fit and os.environ.get("MDAT_COMPILE") != "0" and library() is not None


def run(kernel: str, jobs: int, *arguments: Argument) -> None:
    """Do a kernel's jobs on torch's threads. The arguments are the fields of its struct."""
    built, fields = library(), struct(arguments)
    assert built is not None
    # All of them, or none: libgomp ends the threads that a smaller team leaves out.
    threads = torch.get_num_threads() if jobs > 1 else 1
    built.run(getattr(built, kernel), fields.ctypes.data, jobs, _torchs_threads(), threads)


def struct(fields: Iterable[Argument]) -> np.ndarray:
    """Integers as they are, and arrays by address: the caller must keep those alive."""

    def value(field: Argument) -> int:
        if isinstance(field, Tensor):
            assert field.is_contiguous()
            return field.data_ptr()
        if isinstance(field, np.ndarray):
            assert field.flags.c_contiguous and field.itemsize == 8
            return field.ctypes.data
        return field or 0

    return np.array([*map(value, fields)], np.int64)


def lanes() -> int:
    """How many numbers the kernels work on at once."""
    built = library()
    assert built is not None
    return ctypes.c_int64.in_dll(built, "lanes").value


@cache
def library() -> ctypes.CDLL | None:
    if sys.platform == "win32":
        return None
    flags = f"{FLAGS} {INSTRUCTIONS.get(torch.backends.cpu.get_cpu_capability(), '')}".split()
    sources = sorted(Path(__file__).parent.glob("*.[ch]"))
    system = sys.platform, platform.machine(), platform.libc_ver()
    key = hashlib.sha256(repr([system, flags, *map(Path.read_bytes, sources)]).encode())
    stem = (cache_folder() / "kernels" / key.hexdigest()[:24]).absolute()
    with suppress(OSError):
        for path in sorted(stem.parent.glob(f"{stem.name}-*.so")):
            if path == _named(stem, path.read_bytes()):
                return _load(path)
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if not shutil.which(compiler[0]):
        return None
    try:
        return _load(_build([*compiler, *flags], sources, stem))
    except (OSError, subprocess.CalledProcessError) as error:
        said = getattr(error, "stderr", "").strip() or str(error)
        cause = next((line for line in said.splitlines() if "error" in line), said.splitlines()[0])
        print(f"Note: the C kernels did not build, so this is slower: {cause}", file=sys.stderr)
        return None


def _named(stem: Path, content: bytes) -> Path:
    """A build's name holds its checksum: loading a damaged library can kill the process."""
    return stem.with_name(f"{stem.name}-{hashlib.sha256(content).hexdigest()[:16]}.so")


def _build(command: list[str], sources: list[Path], stem: Path) -> Path:
    """Processes that build at once each write a whole file."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    whole = "".join(f'#include "{source.name}"\n' for source in sources if source.suffix == ".c")
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "kernels.so")
        command = [*command, f"-I{sources[0].parent}", "-o", str(made), "-x", "c", "-", "-lm"]
        subprocess.run(command, input=whole, capture_output=True, errors="replace", check=True)
        content = made.read_bytes()
    with atomic_write(path := _named(stem, content)) as file:
        file.write(content)
    return path


def _load(path: Path) -> ctypes.CDLL:
    built, address, integer = ctypes.CDLL(str(path)), ctypes.c_void_p, ctypes.c_int64
    built.run.argtypes, built.run.restype = (address, address, integer, address, integer), None
    return built


@cache
def _torchs_threads() -> object:
    """None, and so one thread, for a torch that was built without OpenMP."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
