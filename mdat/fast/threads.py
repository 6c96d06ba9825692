"""Spreads independent pieces of a step over the CPU's cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from os import getpid
from threading import Barrier
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


def spread(function: Callable[..., Result], jobs: Iterable[Iterable[Any]]) -> list[Result]:
    """`function(*job)` for every job, without gradients, on as many threads as torch has.

    A step's operators are too small for torch to split well, so each thread takes whole jobs.
    `function` must draw no random numbers: their order would be left to chance.
    """

    @torch.no_grad()
    def do(job: Iterable[Any]) -> Result:
        return function(*job)

    threads = torch.get_num_threads()
    return list(map(do, jobs) if threads == 1 else _pool(threads, getpid()).map(do, jobs))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so each gets its own pool."""
    everyone = Barrier(threads)

    def start(_: int) -> None:
        torch.get_num_threads()  # a thread's first call resets its count to the process's
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        everyone.wait()

    pool = ThreadPoolExecutor(threads)
    list(pool.map(start, range(threads)))
    torch.set_num_threads(threads)  # the workers also changed the default for new threads
    return pool
