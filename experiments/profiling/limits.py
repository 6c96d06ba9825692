"""How near a step is to the machine's limits, how it grows, and what a script takes to start."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.utils.flop_counter import FlopCounterMode

from experiments.profiling.timing import WARM_UP, Clock, Steps, uncompiled
from mdat import machine
from mdat.data import Dataset, Split
from mdat.paper.results import Record
from mdat.rows import BLANK, Rows

FACTOR = 10
BASE_DOMAINS = 2  # growth starts from this many, so that ten times the MLPs fit in a few GB
ADAM_PASSES = 8  # the gradient is written and read; a weight and two moments, read and written
START_STEPS = 10


def peaks(device: torch.device, size: int) -> Record:
    """The best of a few square products, and of a few sums of arrays too large for the caches."""
    square, long = (
        torch.randn(size, size, device=device),
        torch.ones(2, 16 * size**2, device=device),
    )

    def fastest(do: Callable[[], object]) -> float:
        clock, found = Clock(device), []
        for _ in range(3):
            for _ in clock.timed(range(WARM_UP + 2)):
                do()
            found.append(clock.seconds)
        return min(found)

    return {
        "gflops": 2 * size**3 / fastest(lambda: square @ square) / 1e9,
        "gb_a_second": 3 * long[0].nbytes / fastest(lambda: long[0].add_(long[1])) / 1e9,
    }


def work(steps: Steps) -> Record:
    """A step's matrix arithmetic, and the memory that Adam alone must move, as means."""
    updated: dict[tuple[int, torch.Tensor], int] = {}
    batches, threads = steps.batches[-3:], torch.get_num_threads()
    done = []

    def counted() -> Iterator[Any]:
        for batch in batches:
            yield batch
            done.append(batch)

    def count(optimizer: torch.optim.Optimizer, *_: object) -> None:
        for weight in optimizer.param_groups[0]["params"]:
            if (gradient := weight.grad) is not None:
                values = gradient.coalesce().values() if gradient.is_sparse else gradient
                updated[len(done), weight] = values.nbytes

    torch.set_num_threads(1)  # the counter sees only its own thread, and only torch's operators
    try:
        counter = FlopCounterMode(display=False)
        with uncompiled(), counter, register_optimizer_step_pre_hook(count):
            steps.train(counted())
    finally:
        torch.set_num_threads(threads)
    return {
        "gflop": counter.get_total_flops() / len(batches) / 1e9,
        "gb": ADAM_PASSES * sum(updated.values()) / len(batches) / 1e9,
    }


def grown(dataset: Dataset, what: str | None) -> Dataset:
    """The first BASE_DOMAINS domains, with FACTOR times the "length", "vocabulary" or "domains"."""

    def grow(rows: Rows) -> Rows:
        if what == "length":  # every row is joined with others
            joined = rows.take(np.random.RandomState(0).randint(len(rows), size=FACTOR * len(rows)))
            return replace(joined, offsets=joined.offsets[::FACTOR])
        if what == "vocabulary":  # every word has FACTOR spellings, and a row keeps to one
            spelt = rows.ids * FACTOR + rows.owners() % FACTOR
            return replace(rows, ids=spelt.masked_fill(rows.ids == BLANK, BLANK))
        return rows

    spellings = FACTOR if what == "vocabulary" else 1
    copies = range(FACTOR if what == "domains" else 1)
    names = {f"{d} {copy}": d for d in list(dataset.train)[:BASE_DOMAINS] for copy in copies}
    return replace(
        dataset,
        train={
            n: Split(grow(dataset.train[d].rows), dataset.train[d].labels) for n, d in names.items()
        },
        unlabelled={name: grow(dataset.unlabelled[d]) for name, d in names.items()},
        inputs=dataset.inputs * spellings,
        vocabulary=dataset.vocabulary * spellings,
    )


def growth(steps: Steps, count: int) -> Record:
    """How many times longer a step takes."""
    base, *others = (
        Steps(steps.script, grown(steps.dataset, what), count, steps.device).ours()
        for what in (None, "length", "vocabulary", "domains")
    )
    return dict(zip(("length", "vocabulary", "domains"), (x / base for x in others), strict=True))


def start_up(script: str, flags: Sequence[str]) -> Record:
    """In a new process: the seconds to the script's first step, and its memory a few steps on.

    Call this first: a new process counts its parent's peak memory as its own.
    """
    for _ in range(2):  # the first one downloads the data, and warms the caches
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            found = pool.submit(_first_steps, script, flags, time.time()).result()
    return found


def _first_steps(script: str, flags: Sequence[str], launched: float) -> Record:
    times: dict[torch.optim.Optimizer, list[float]] = {}

    def stepped(optimizer: torch.optim.Optimizer, *_: object) -> None:
        times.setdefault(optimizer, []).append(time.time())
        if len(times[optimizer]) > START_STEPS:
            raise StopAsyncIteration  # any exception that the script does not handle

    with tempfile.TemporaryDirectory() as scratch, suppress(StopAsyncIteration):
        # Every other word gets a random vector. Trained ones take minutes to make but none to read.
        Path(scratch, "vectors").write_text("the" + " 1 2" * 50)
        own = [f"--embeddings={scratch}/vectors"] if script == "train_fdu" else []
        with register_optimizer_step_post_hook(stepped):
            import_module(script).main([*flags, *own])
    found: Record = {
        "first_step_seconds": max(own[0] for own in times.values()) - launched,
        "peak_memory_mb": machine.peak_memory_mb(),
    }
    if torch.cuda.is_initialized():
        devices = range(torch.cuda.device_count())
        found["peak_gpu_memory_mb"] = max(map(torch.cuda.max_memory_allocated, devices)) / 1e6
    return found
