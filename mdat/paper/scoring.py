"""A run's accuracy, and its entry in results.json."""

import re
import zlib
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np

from mdat.data import Split
from mdat.paper.results import Record


def variant_name(variant: Mapping[str, object]) -> str:
    """It names files, so a user's domain keeps its letters and digits, and else gets a hash."""
    name = "-".join(f"{key}-{value}" for key, value in variant.items())
    safe = re.sub(r"[^\w-]", "_", name)[:50]
    return name if safe == name else f"{safe}-{zlib.crc32(ascii(name).encode()):08x}"


def run_record(
    variant: Mapping[str, object],
    history: Record,
    dev: Mapping[str, float],
    test: Mapping[str, Record | None],
) -> Record:
    """A run's entry in `results.json`. `test` has None for a domain that was not scored."""
    domains = {
        # A target has no development rows: the sources' average chose its epoch.
        domain: {"dev_accuracy": dev.get(domain, history["dev_accuracy"])}
        | (scores or {"accuracy": None})
        for domain, scores in test.items()
    }
    tested = [scores["accuracy"] for scores in domains.values() if scores["accuracy"] is not None]
    accuracy = round(fmean(tested), 4) if tested else None
    return {**variant, "accuracy": accuracy, "domains": domains, **history}


def score(model: Any, domain: str, split: Split) -> Record:
    """`model` is anything with the `predict` of `SharedPrivate`."""
    correct = model.predict(split.rows, domain).argmax(1).cpu() == split.labels
    unrepeated = None if split.unrepeated is None else split.unrepeated.numpy()
    return accuracies(correct.numpy(), unrepeated)


def accuracies(correct: np.ndarray, unrepeated: np.ndarray | None = None) -> Record:
    """Accuracy in percent; where repeats are marked, also on the rows that are none."""
    subsets = {"accuracy": correct}
    if unrepeated is not None:
        subsets["unrepeated_accuracy"] = correct[unrepeated]
    return {
        name: round(100 * int(hits.sum()) / len(hits), 4) if len(hits) else None
        for name, hits in subsets.items()
    }
