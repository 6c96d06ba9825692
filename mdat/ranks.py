"""The processes that `torchrun` starts. Without it there is one, whose rank is 0."""

import atexit
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import TypeVar

Item = TypeVar("Item")
MARK = "TORCHELASTIC_RUN_ID"  # only torchrun sets this; other launchers also set RANK
WAIT = timedelta(days=30)  # for the slowest rank; one that dies is noticed at once


def rank() -> int:
    return int(os.environ["RANK"]) if MARK in os.environ else 0


def count() -> int:
    return int(os.environ["WORLD_SIZE"]) if MARK in os.environ else 1


def local_rank() -> int:
    """The process's number on its own machine."""
    return int(os.environ["LOCAL_RANK"]) if MARK in os.environ else 0


def share(items: Sequence[Item]) -> Sequence[Item]:
    """This rank's items."""
    return items[rank() :: count()]


def gather(item: Item) -> list[Item]:
    """Every rank's item, once they have all come this far. It travels by CPU, through gloo."""
    if count() == 1:
        return [item]
    from torch import distributed

    items = [item] * count()
    try:
        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=WAIT)
            atexit.register(distributed.destroy_process_group)
        distributed.all_gather_object(items, item)
    except RuntimeError as error:
        raise ConnectionError(f"rank {rank()} lost the other ranks: {error}") from None
    return items
