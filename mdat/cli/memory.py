"""Whether a table fits in memory, judged before it is fitted.

The sizes are rough. They are from the peaks of `experiments.speed`'s generated tables.
"""

import numpy as np

from mdat.linear.settings import DEFAULT
from mdat.table.table import Table

PROCESS = 250e6  # bytes, with its libraries
ROW, CHARACTER = 900, 4  # for each of the whole table's
FITTED_SHORT, FITTED_LONG = 210, 35  # for each character of the part that a process is fitting
BASELINES = 140  # for each character of the whole table


def lack_of_memory(table: Table, baselines: bool, jobs: int, limit: float) -> str:
    """What to change, if `train.py` would need more than `limit` bytes. Else an empty string."""
    lengths = np.fromiter(map(len, table.texts), np.int64)
    rows, characters, part = len(lengths), int(lengths.sum()), DEFAULT.part_rows
    is_long = rows and np.median(lengths) > DEFAULT.long_text
    fitting = characters * (FITTED_LONG if is_long else FITTED_SHORT)
    if rows >= 2 * part:
        fitting //= rows // part

    def needed(baselines: bool, jobs: int) -> float:
        held = PROCESS + ROW * rows + CHARACTER * characters
        busy = fitting if jobs == 1 else jobs * (PROCESS + fitting)
        return held + max(busy, BASELINES * characters if baselines else 0)

    if needed(baselines, jobs) <= limit:
        return ""
    flags = ["--no-baselines"] if baselines and needed(True, 1) > limit else []
    if jobs > 1 and needed(False, jobs) > limit:
        flags.append("--jobs 1")
    cure = f"pass {' '.join(flags)}"
    if needed(False, 1) > limit:
        cure = "train on fewer rows, or on shorter texts"
    return (
        f"this table may need about {needed(baselines, jobs) / 1e9:.1f} GB of memory, "
        f"and this machine has {limit / 1e9:.1f} GB: {cure}"
    )
