"""A run's entry in results.json, averages over runs, the accuracy table, and the curves."""

import csv
import io
import tomllib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from mdat import ranks
from mdat.align import align
from mdat.errors import notice
from mdat.storage import atomic_write

HEADINGS = {
    "source_only_accuracy": "source only",
    "accuracy": "test",
    "unrepeated_accuracy": "unrepeated",
    "linear_accuracy": "linear",
    "commonest_accuracy": "commonest class",
    "dev_accuracy": "development",
}


def published(source: str) -> dict[str, Any]:
    """Cited figures: "mdat" has the paper's by benchmark, and "mdd" and "mdd-home" the slides'."""
    return tomllib.loads(Path(__file__).with_name("published.toml").read_text("utf-8"))[source]


def accuracies(correct: np.ndarray, unrepeated: np.ndarray | None = None) -> dict[str, Any]:
    """Accuracy in percent; where repeats are marked, also on the rows that are none."""
    subsets = {"accuracy": correct}
    if unrepeated is not None:
        subsets["unrepeated_accuracy"] = correct[unrepeated]
    return {
        name: round(100 * int(hits.sum()) / len(hits), 4) if len(hits) else None
        for name, hits in subsets.items()
    }


def run_record(
    variant: Mapping[str, object],
    history: dict[str, Any],
    dev: Mapping[str, float],
    test: Mapping[str, dict[str, Any] | None],
) -> dict[str, Any]:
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
    cited = {} if settings["sample"] else published("mdat").get(benchmark, {})
    source = "the benchmark" if cited else "your data"
    source = "generated sample data" if settings["sample"] else source
    summary = summarise(runs, domains)
    names = ", ".join(run["name"] for run in runs)
    script = settings["experiment"].removesuffix(" table")
    head = f"{script} on {source}: accuracy in percent, over {names}\n"
    if summary["average"] is None and "target" in runs[0]:
        head += "Each target's figure is that of its sources' development rows.\n"
    return head + table(summary, cited)


def average(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The averages, under the keys that a domain's scores have."""
    return {key.replace("average", "accuracy"): value for key, value in summary.items()}


def cell(values: Mapping[str, Any], score: str) -> str:
    mean, spread = values[score], values[score.replace("accuracy", "spread")]
    if mean is None:
        return "-"
    return f"{mean:.2f}" if spread is None else f"{mean:.2f} +- {spread:.2f}"


def save_curves(runs: Sequence[Mapping[str, Any]], folder: Path) -> None:
    """As a row for each epoch of each run and, with matplotlib, as a panel for each curve."""
    names = [*dict.fromkeys(name for run in runs for name in run["curves"])]
    rows = csv.DictWriter(text := io.StringIO(), ["run", "epoch", *names])
    rows.writeheader()
    for run in runs:
        for epoch in range(len(run["curves"]["dev_accuracy"])):
            values = {name: curve[epoch] for name, curve in run["curves"].items()}
            rows.writerow(values | {"run": run["name"], "epoch": epoch + 1})
    with atomic_write(folder / "curves.csv") as file:
        file.write(text.getvalue().encode())

    def draw(figure: Any) -> None:
        for axis, name in zip(figure.subplots(1, len(names)), names, strict=True):
            for run in runs:
                values = run["curves"].get(name, [None] * run["epoch"])
                epochs, kept = range(1, len(values) + 1), [run["epoch"] - 1]
                axis.plot(epochs, values, marker="o", markevery=kept, label=run["name"])
            axis.set(title=name, xlabel="epoch")
            axis.locator_params("x", integer=True)
        figure.legend(handles=axis.lines[:15], loc="outside lower center", ncols=5, frameon=False)

    if find_spec("matplotlib"):
        save_figure(folder / "curves.png", (4 * len(names), 4), draw)


def save_figure(file: Path, size: tuple[float, float], draw: Callable[[Any], None]) -> None:
    """`draw` fills a matplotlib figure of this size in inches."""
    if ranks.rank():
        return
    if not find_spec("matplotlib"):
        notice(f"To draw {file}, run `pip install matplotlib` and repeat this command.")
        return
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    draw(figure)
    with atomic_write(file) as binary:
        figure.savefig(binary, format="png", dpi=90)
    notice(f"Drew {file}.")


def _mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 4) if values else None


def _spread(values: Sequence[float]) -> float | None:
    return round(stdev(values), 4) if len(values) > 1 else None
