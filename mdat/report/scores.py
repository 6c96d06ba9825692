"""Accuracy, macro-F1 and calibration, by domain, for a model and its baseline."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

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
DRAWS = 500  # of a bootstrap, and of the permutation test


class Lead(NamedTuple):
    """One model's score less another's, in points, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """Whether it is more than chance would explain."""
        return self.low > 1e-9 or self.high < -1e-9

    def as_gain(self) -> str:
        """Of accuracy, by an update."""
        interval = f"95% interval {self.low:+.1f} to {self.high:+.1f}"
        said = f"The gain is {self.value:+.1f} points ({interval})"
        return f"{said}." if self.clear else f"{said}, which is no clear difference."


def accuracy(truth: np.ndarray, guess: np.ndarray | np.integer) -> float:
    return 100 * float(np.mean(truth == guess))


def macro_f1(truth: np.ndarray, guess: np.ndarray) -> float:
    """In percent, over the classes in `truth`: a domain is scored on its own classes."""
    return averages(truth, guess, np.zeros(len(truth), int), digits=12)["macro_f1"]


def averages(
    truth: np.ndarray, guess: np.ndarray, domains: np.ndarray, digits: int = 4
) -> dict[str, float]:
    """Each score's mean over the domains."""
    truth, guess = np.split(np.unique(np.append(truth, guess), return_inverse=True)[1], 2)
    found = weighted_scores(truth, guess, domains)(np.ones(len(truth))).round(digits)
    return dict(zip(("accuracy", "macro_f1"), found.tolist(), strict=True))


def paired_lead(
    truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray, domain: np.ndarray
) -> dict[str, Lead]:
    """The lead of `ours` over `theirs` in "accuracy" and "macro_f1", as means over the domains.

    The interval reaches as far as 95% of the leads that arise when each row's two guesses are
    swapped at random, so a lead is clear when a paired permutation test says so. A bootstrap would
    call a lead of one row clear, if no row went the other way.
    """
    (domain, truth, ours, theirs), counts = distinct_rows(domain, truth, ours, theirs)
    score = weighted_scores(np.tile(truth, 2), np.append(ours, theirs), np.tile(domain, 2))

    def lead(swapped: np.ndarray) -> np.ndarray:
        kept = counts - swapped
        return score(np.append(kept, swapped)) - score(np.append(swapped, kept))

    random = np.random.RandomState(0)
    by_chance = [lead(random.binomial(counts, 0.5)) for _ in range(DRAWS)]
    values = lead(np.zeros_like(counts)).tolist()
    reaches = np.percentile(np.abs(by_chance), 95, axis=0, method="higher").tolist()
    return {
        name: Lead(value, max(value - reach, -100), min(value + reach, 100))
        for name, value, reach in zip(("accuracy", "macro_f1"), values, reaches, strict=True)
    }


def distinct_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns with each distinct row once, and how many rows each of those stands for."""
    kinds, counts = np.unique(np.stack(columns, 1), axis=0, return_counts=True)
    return kinds.T, counts


def weighted_scores(
    truth: np.ndarray, guess: np.ndarray, domain: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from the rows' weights to accuracy and macro-F1, as means over the domains."""
    domain, classes = np.unique(domain, return_inverse=True)[1], max(truth.max(), guess.max()) + 1
    cells, cell = np.unique(domain * classes + truth, return_inverse=True)  # a class in a domain
    owner, right = cells // classes, guess == truth
    named = np.searchsorted(cells, domain * classes + guess).clip(max=len(cells) - 1)
    present = cells[named] == domain * classes + guess  # a domain counts only its own classes

    def score(weights: np.ndarray) -> np.ndarray:
        rows, hits = np.bincount(cell, weights), np.bincount(cell, weights * right)
        f1 = 2 * hits / (rows + np.bincount(named, weights * present, len(cells)))
        accuracies = np.bincount(owner, hits) / np.bincount(owner, rows)
        macro_f1s = np.bincount(owner, f1) / np.bincount(owner)
        return 100 * np.array([accuracies.mean(), macro_f1s.mean()])

    return score


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    return np.minimum(confidence * BINS, BINS - 1).astype(int)


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The expected calibration error of the highest probability, in points."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == truth
    bins = confidence_bins(confidence)
    return round(float(100 * np.abs(np.bincount(bins, confidence - right)).sum() / len(truth)), 4)


def against_commonest(known: np.ndarray, truth: np.ndarray, guess: np.ndarray) -> str | None:
    """A warning, if the guesses are right no more often than the commonest of `known` would be."""
    ours, theirs = accuracy(truth, guess), accuracy(truth, np.bincount(known).argmax())
    if ours > theirs:
        return None
    return (
        f"the model does not beat naming the commonest class: {ours:.0f}% against {theirs:.0f}%, "
        f"on {len(truth)} held-out rows. Label more rows, or check the labels"
    )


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
    leads = {s: paired_lead(truth, ours, peers[name], domains)[s] for s, name in best.items()}
    rounded = {s: {k: round(v, 4) for k, v in lead._asdict().items()} for s, lead in leads.items()}
    return found | {"baselines": each, "best_baselines": best, "leads": rounded}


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
        lead = Lead(**results["leads"][score]) if "leads" in results else Lead(gap, gap, gap)
        if not lead.clear:
            outcome = f"there is no clear difference from the best baseline: {gap:+.2f}"
        elif gap > 0:
            outcome = f"mdat beats the best baseline by {gap:.2f}"
        else:
            outcome = f"the baseline beats mdat by {-gap:.2f}"
        lines.append(f"In {SCORES[score]}, {outcome} (that baseline: {peer}).")
    return "\n".join(lines)
