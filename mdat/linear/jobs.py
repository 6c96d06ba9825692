"""Independent pieces of a fit, on the workers that `joblib.parallel_config` has chosen."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel, parallel_config
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import ThreadpoolController

from mdat.errors import UserError

T = TypeVar("T")


def workers(count: int | None) -> AbstractContextManager:
    """Within this, a fit has `count` processes: -1 for every core, or None for joblib's choice."""
    return nullcontext() if count is None else parallel_config(n_jobs=count)


def spread(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Each task's result, in order. Tasks are drawn as workers come free, so few are in memory."""
    tasks = iter(tasks)
    first = [*islice(tasks, 2 if effective_n_jobs(None) > 1 else 0)]
    if len(first) < 2:
        yield from map(_on_one_thread, chain(first, tasks))
        return
    pool = Parallel()  # which suits multiprocessing's, whose workers end with their parent
    if parallel.get_active_backend()[0].supports_return_generator:
        pool = Parallel(return_as="generator", initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield from pool(map(delayed(_in_worker), chain(first, tasks)))
    except BrokenExecutor:
        raise UserError("a worker was killed, perhaps for lack of memory: use fewer jobs") from None


@contextmanager
def beside(task: Callable[[], T], apart: bool) -> Iterator[Callable[[], T]]:
    """Gives the way to the task's result. With `apart`, another process starts on it now."""
    if not apart:
        yield task
        return
    pool = ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield pool.submit(_on_one_thread, task).result
    finally:
        pool.shutdown(kill_workers=True)


def _end_with(parent: int) -> None:
    """A killed parent cannot stop its workers, so each one watches for that."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _in_worker(task: Callable[[], T]) -> T:
    with parallel_config(backend="sequential", n_jobs=1):  # for the tasks within this one
        return _on_one_thread(task)


def _on_one_thread(task: Callable[[], T]) -> T:
    """BLAS rounds differently on more threads, and workers get fewer than this process has."""
    with _libraries().limit(limits=1):
        return task()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
