"""Differences between two methods, paired over the runs that they share."""

from collections.abc import Sequence
from statistics import fmean, stdev

from scipy import stats

from mdat.paper.results import Record

Runs = Sequence[Record]
NOTE = "Changes are paired over runs, or over the domains of a single run; [95% interval]."


def score(entry: Record) -> float:
    """A run's or a domain's test accuracy; under --dev-only, its development accuracy."""
    return entry["dev_accuracy"] if entry["accuracy"] is None else entry["accuracy"]


def differences(runs: Runs, others: Runs) -> list[float]:
    """One for each fold or target and seed that both have; one for each domain, if that is one."""
    named = {run["name"]: run for run in others}
    pairs = [(run, named[run["name"]]) for run in runs if run["name"] in named]
    if len(pairs) == 1 and pairs[0][0]["domains"]:
        ours, theirs = (run["domains"] for run in pairs[0])
        pairs = [(ours[domain], theirs[domain]) for domain in ours]
    return [score(ours) - score(theirs) for ours, theirs in pairs]


def interval(values: Sequence[float]) -> tuple[float, float]:
    """Student's 95% interval for the mean of two or more values."""
    half = stats.t.ppf(0.975, len(values) - 1) * stdev(values) / len(values) ** 0.5
    return fmean(values) - half, fmean(values) + half


def change(runs: Runs, others: Runs) -> str:
    """The mean of `runs` less `others`, with its interval."""
    values = differences(runs, others)
    if runs is others or not values:
        return "-"
    bounds = " [{:+.2f}, {:+.2f}]".format(*interval(values)) if len(values) > 1 else ""
    return f"{fmean(values):+.2f}{bounds}"
