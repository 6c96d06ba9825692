"""Averages over runs, and the accuracy table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from mdat.align import align
from mdat.paper.published import PAPER

HEADINGS = {
    "source_only_accuracy": "source only",
    "accuracy": "test",
    "unrepeated_accuracy": "unrepeated",
    "linear_accuracy": "linear",
    "commonest_accuracy": "commonest class",
    "dev_accuracy": "development",
}


def summarise(runs: Sequence[dict[str, Any]], domains: Sequence[str]) -> dict[str, Any]:
    """Each score's mean and standard deviation over runs, by domain and for their average."""
    scored = [domain for domain in domains if any(domain in run["domains"] for run in runs)]
    summary: dict[str, Any] = {}
    by_domain: dict[str, dict] = {domain: {} for domain in scored}
    for score in HEADINGS:
        if not any(score in scores for run in runs for scores in run["domains"].values()):
            continue
        # A trial scores every domain once: one run, or in adaptation one run per target.
        trials: dict[tuple, dict[str, float]] = defaultdict(dict)
        for run in runs:
            for domain, scores in run["domains"].items():
                if scores[score] is not None:
                    trials[run["seed"], run.get("fold")][domain] = scores[score]
        prefix, means = score.removesuffix("accuracy"), []
        for domain in scored:
            values = [trial[domain] for trial in trials.values() if domain in trial]
            means += [fmean(values)] if values else []
            by_domain[domain] |= {score: _mean(values), f"{prefix}spread": _spread(values)}
        whole = [fmean(trial.values()) for trial in trials.values() if len(trial) == len(means)]
        summary |= {f"{prefix}average": _mean(means), f"{prefix}spread": _spread(whole)}
    return summary | {"domains": by_domain}


def table(summary: Mapping[str, Any], paper: Mapping[str, float], source: str = "paper") -> str:
    """Our test accuracy beside the paper's; development accuracy where there is no test score."""
    tested = summary["average"] is not None
    overall = average(summary)
    scores = [s for s in HEADINGS if s in overall and (s != "dev_accuracy") == tested]
    cited = dict(paper) if tested else {}
    if not set(cited) <= {*summary["domains"], "average"}:
        del cited["average"]  # it is over other domains than ours

    headings = HEADINGS | ({"accuracy": "ours"} if "source_only_accuracy" in scores else {})
    lines = [["domain", *(headings[score] for score in scores)]]
    if cited:
        lines[0] += [source, "gap"]
    for name, values in (summary["domains"] | {"average": overall}).items():
        line = [name, *(cell(values, score) for score in scores)]
        if name in cited:
            line += [f"{cited[name]:.2f}", f"{values['accuracy'] - cited[name]:+.2f}"]
        lines.append(line + ["-"] * (len(lines[0]) - len(line)))
    return align(lines)


def benchmark_table(
    settings: Mapping[str, Any], runs: Sequence[dict], domains: Sequence[str], benchmark: str
) -> str:
    """`benchmark` is one of the paper's, or a script's name and then "table"."""
    source = "the benchmark" if benchmark in PAPER else "your data"
    source = "generated sample data" if settings["sample"] else source
    summary = summarise(runs, domains)
    names = ", ".join(run["name"] for run in runs)
    script = settings["experiment"].removesuffix(" table")
    head = f"{script} on {source}: accuracy in percent, over {names}\n"
    if summary["average"] is None and "target" in runs[0]:
        head += "Each target's figure is that of its sources' development rows.\n"
    return head + table(summary, {} if settings["sample"] else PAPER.get(benchmark, {}))


def average(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The averages, under the keys that a domain's scores have."""
    return {key.replace("average", "accuracy"): value for key, value in summary.items()}


def cell(values: Mapping[str, Any], score: str) -> str:
    mean, spread = values[score], values[score.replace("accuracy", "spread")]
    if mean is None:
        return "-"
    return f"{mean:.2f}" if spread is None else f"{mean:.2f} +- {spread:.2f}"


def _mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 4) if values else None


def _spread(values: Sequence[float]) -> float | None:
    return round(stdev(values), 4) if len(values) > 1 else None
