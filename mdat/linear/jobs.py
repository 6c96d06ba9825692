"""Independent pieces of a fit, on the workers that `joblib.parallel_config` has chosen."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


def workers(count: int | None) -> AbstractContextManager:
    """Within this, a fit has `count` processes: -1 for every core, or None for joblib's choice."""
    return nullcontext() if count is None else parallel_config(n_jobs=count)


def spread(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Each task's result, in order. Tasks are drawn as workers come free, so few are in memory."""
    tasks = iter(tasks)
    first = [*islice(tasks, 2 if effective_n_jobs(None) > 1 else 0)]
    if len(first) < 2:
        return map(_on_one_thread, chain(first, tasks))
    return Parallel(return_as="generator")(map(delayed(_in_worker), chain(first, tasks)))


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
