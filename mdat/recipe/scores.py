"""Accuracy and macro-F1 by domain, for a model and its baseline."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from mdat.align import align

SCORES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "baseline": "baseline",
    "baseline_macro_f1": "its macro-F1",
}


def macro_f1(truth: np.ndarray, guess: np.ndarray) -> float:
    """In percent, over the classes that are present or predicted."""
    from sklearn.metrics import f1_score  # slow to import

    return float(100 * f1_score(truth, guess, average="macro"))


def compare(
    truth: np.ndarray,
    ours: np.ndarray,
    baseline: np.ndarray,
    domains: np.ndarray,
    names: Sequence[str],
) -> dict[str, Any]:
    """The scores by domain, their mean with equal weights, and the scores of all rows together."""

    def scores(rows: np.ndarray) -> dict[str, float]:
        values = []
        for guess in (ours[rows], baseline[rows]):
            values += [100 * float(np.mean(guess == truth[rows])), macro_f1(truth[rows], guess)]
        return {"rows": len(rows)} | {s: round(v, 4) for s, v in zip(SCORES, values, strict=True)}

    by_domain = {names[d]: scores(np.flatnonzero(domains == d)) for d in np.unique(domains)}
    means = {s: round(fmean(domain[s] for domain in by_domain.values()), 4) for s in SCORES}
    together = scores(np.arange(len(truth)))
    return {"average": means.pop("accuracy"), **means, "domains": by_domain, "all_rows": together}


def table(results: dict[str, Any], names: Sequence[str]) -> str:
    rows = [(name, results["domains"].get(name, {"rows": 0})) for name in names]
    if len(results["domains"]) > 1:
        rows.append(("average", results | {"accuracy": results["average"], "rows": ""}))
        rows.append(("all rows", results["all_rows"]))
    lines = [["domain", "rows", *SCORES.values()]]
    for name, values in rows:
        cells = [f"{values[score]:.2f}" if score in values else "-" for score in SCORES]
        lines.append([name, str(values["rows"]), *cells])
    return align(lines)
