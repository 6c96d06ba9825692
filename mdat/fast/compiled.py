"""Calls this folder's C files.

With no compiler, or with MDAT_COMPILE=0, torch's operators do the same work more slowly.
"""

import ctypes
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mdat.fast import build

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
    instructions = INSTRUCTIONS.get(torch.backends.cpu.get_cpu_capability(), "")
    found = build.built(sorted(Path(__file__).parent.glob("*.[ch]")), instructions)
    if found:
        address, integer = ctypes.c_void_p, ctypes.c_int64
        found.run.argtypes, found.run.restype = (address, address, integer, address, integer), None
    return found


@cache
def _torchs_threads() -> object:
    """None, and so one thread, for a torch that was built without OpenMP."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
