"""The rows whose labels look wrong to models that never saw them."""

from pathlib import Path

import numpy as np

from mdat.model.decision import Decision, right
from mdat.model.evaluation import Evaluation
from mdat.table.cells import Labels
from mdat.table.output import write_rows

COLUMNS = "file", "line", "text", "label", "suggestion", "confidence", "domain"


def rank_suspects(
    truth: np.ndarray, probabilities: np.ndarray, decision: Decision
) -> tuple[np.ndarray, np.ndarray]:
    """The places that the model answers otherwise, worst first, and their labels' probability.

    If any wrong label is as easily given as any other, the least probable is the likeliest slip.
    With several labels a row, its least probable yes or no counts.
    """
    known, wrong = probabilities.shape[1], ~right(truth, decision.decide(probabilities))
    if decision.several:  # in either form, a test file may have labels of its own
        own = np.where(truth[:, :known], probabilities, 1 - probabilities).min(1)
        own *= ~truth[:, known:].any(1)
    else:
        own = probabilities[np.arange(len(truth)), truth % known] * (truth < known)
        wrong &= probabilities.max(1) > own
    places = np.flatnonzero(wrong)[np.argsort(own[wrong], kind="stable")]
    return places, own[places]


def write_suspects(path: Path, run: Evaluation) -> list[str]:
    """Returns what to tell the user."""
    table, decision = run.table, run.model.decision
    assert run.opinions
    rows, probabilities = run.opinions()
    truth, columns = decision.targets(table, rows), COLUMNS[: 6 + (len(table.all_domains) > 1)]
    places, own = rank_suspects(truth, probabilities, decision)
    listed, guess = rows[places], decision.decide(probabilities[places])
    names = [decision.names(each, table.all_labels) for each in (truth[places], guess)]
    if decision.several:
        names = [[*map(Labels, each)] for each in names]
    doubts = (1 - own.astype(float)).round(6).tolist()
    each = zip(listed, *names, doubts, table.domain_names(listed), strict=True)
    cells = ((*table.place(row), table.as_written(row), *rest) for row, *rest in each)
    notes = write_rows(path, columns, (dict(zip(columns, row, strict=False)) for row in cells))
    done = f"Wrote {len(places)} suspects of {len(rows)} labelled rows to {path}, worst first."
    return [done, *notes]
