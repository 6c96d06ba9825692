"""Accuracy, macro-F1 and calibration, by domain, for a model and its baseline."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from mdat.align import align

FEW_ROWS = 50
SCORES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "baseline": "baseline",
    "baseline_macro_f1": "its macro-F1",
}
BINS = 10  # of confidence, of equal width


def accuracy(truth: np.ndarray, guess: np.ndarray) -> float:
    return 100 * float(np.mean(truth == guess))


def macro_f1(truth: np.ndarray, guess: np.ndarray) -> float:
    """In percent, over the classes in `truth`: a domain is scored on its own classes."""
    from sklearn.metrics import f1_score  # slow to import

    return float(100 * f1_score(truth, guess, labels=np.unique(truth), average="macro"))


def averages(truth: np.ndarray, guess: np.ndarray, domains: np.ndarray) -> dict[str, float]:
    """Each score's mean over the domains."""
    parts = [(truth[domains == d], guess[domains == d]) for d in np.unique(domains)]
    return {f.__name__: round(fmean(f(*part) for part in parts), 4) for f in (accuracy, macro_f1)}


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The expected calibration error of the highest probability, in points."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == truth
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return round(float(100 * np.abs(np.bincount(bins, confidence - right)).sum() / len(truth)), 4)


def compare(
    truth: np.ndarray,
    ours: np.ndarray,
    baseline: np.ndarray | None,
    domains: np.ndarray,
    names: Sequence[str],
    f1_baseline: np.ndarray | None = None,
) -> dict[str, Any]:
    """The scores by domain, their mean with equal weights, and the scores of all rows together.

    `f1_baseline` stands in for `baseline` in macro-F1. With no baseline, its scores are left out.
    """
    guesses = ours, ours, baseline, baseline if f1_baseline is None else f1_baseline
    measures = zip(SCORES, (accuracy, macro_f1) * 2, guesses, strict=True)
    columns = {name: (measure, guess) for name, measure, guess in measures if guess is not None}

    def scores(rows: np.ndarray) -> dict[str, float]:
        found = {name: round(f(truth[rows], g[rows]), 4) for name, (f, g) in columns.items()}
        return {"rows": len(rows)} | found

    by_domain = {names[d]: scores(np.flatnonzero(domains == d)) for d in np.unique(domains)}
    means = {s: round(fmean(domain[s] for domain in by_domain.values()), 4) for s in columns}
    together = scores(np.arange(len(truth)))
    return {"average": means.pop("accuracy"), **means, "domains": by_domain, "all_rows": together}


def compare_with_best(
    truth: np.ndarray,
    ours: np.ndarray,
    peers: Mapping[str, np.ndarray],
    domains: np.ndarray,
    names: Sequence[str],
) -> dict[str, Any]:
    """`compare`, with the best of the peers for each score, as chosen on these very rows."""
    each = {name: averages(truth, guess, domains) for name, guess in peers.items()}
    best = {s: max(each, key=lambda name: each[name][s]) for s in ("accuracy", "macro_f1")}
    found = compare(truth, ours, peers[best["accuracy"]], domains, names, peers[best["macro_f1"]])
    return found | {"baselines": each, "best_baselines": best}


def table(results: dict[str, Any], names: Sequence[str]) -> str:
    rows = [(name, results["domains"].get(name, {"rows": 0})) for name in names]
    if len(results["domains"]) > 1:
        rows.append(("average", results | {"accuracy": results["average"], "rows": ""}))
        rows.append(("all rows", results["all_rows"]))
    shown = [score for score in SCORES if score in results["all_rows"]]
    lines = [["domain", "rows", *(SCORES[score] for score in shown)]]
    for name, values in rows:
        cells = [f"{values[score]:.2f}" if score in values else "-" for score in shown]
        lines.append([name, str(values["rows"]), *cells])
    return align(lines)


def verdict(results: dict[str, Any]) -> str:
    """Who wins each score of `compare_with_best`, in words."""
    lines = []
    pairs = ("accuracy", "average", "baseline"), ("macro_f1", "macro_f1", "baseline_macro_f1")
    for score, ours, theirs in pairs:
        gap, peer = round(results[ours] - results[theirs], 2), results["best_baselines"][score]
        winner = "mdat beats the best baseline" if gap > 0 else "the baseline beats mdat"
        outcome = f"{winner} by {abs(gap):.2f}" if gap else "mdat ties with the best baseline"
        lines.append(f"In {SCORES[score]}, {outcome} (that baseline: {peer}).")
    if (rows := results["all_rows"]["rows"]) < FEW_ROWS:
        lines.append(f"{rows} scored rows are too few to rely on: see --cross-validate.")
    return "\n".join(lines)
