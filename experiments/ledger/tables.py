"""The ledger as lines of text, from the runs of each cause."""

from collections.abc import Callable, Mapping
from statistics import fmean

import numpy as np

from experiments.cited import PUBLISHED
from experiments.ledger.causes import CAUSES, OURS, PUBLISHED_AS, TITLES
from experiments.paired import Runs, change, score
from experiments.study import Results
from mdat.paper.results import Record

ON_TEST = "† Chooses with test labels, so it sets no default."


def chosen_on_test(run: Record, each_domain: bool) -> Record:
    """The run, had test accuracy picked its epoch: one for all domains, or one for each."""
    curves = np.array([run["curves"][f"test {domain}"] for domain in run["domains"]], float)
    kept = curves.max(1) if each_domain else curves[:, curves.mean(0).argmax()]
    domains = {domain: {"accuracy": one} for domain, one in zip(run["domains"], kept, strict=True)}
    return run | {"accuracy": kept.mean(), "domains": domains}


def unaveraged(run: Record) -> Record:
    """The run under --no-averaging, which trains the same and keeps other weights."""
    dev, test = (run["curves"][f"unaveraged {rows}"] for rows in ("dev", "test"))
    return run | {"accuracy": test[dev.index(max(dev))], "dev_accuracy": max(dev), "domains": {}}


def joint(results: Results, cite: bool) -> list[list[str]]:
    """The causes together. One set of runs is read by four rules for choosing the epoch."""
    head = "last epoch", "best on development rows", "best on test †", "each domain's best †"
    lines = [["benchmark", "method", "runs", *head, "cited"]]
    for benchmark, methods in results.items():
        for name, runs in methods.items():
            last = [fmean(run["curves"][f"test {d}"][-1] for d in run["domains"]) for run in runs]
            once, each = ([score(chosen_on_test(r, each)) for r in runs] for each in (False, True))
            figures = (f"{fmean(own):.2f}" for own in (last, [*map(score, runs)], once, each))
            cited = PUBLISHED[benchmark].get(PUBLISHED_AS.get(name, ""), "-") if cite else "-"
            method = name.removeprefix("joint-")
            lines.append([benchmark, method, str(len(runs)), *figures, str(cited)])
    return lines


def ledger(results: Results) -> list[list[str]]:
    """Each cause's change from the script, with the number of its runs; a column a benchmark."""
    columns = {benchmark: _changes(runs) for benchmark, runs in results.items()}
    met = dict.fromkeys(title for column in columns.values() for title in column)
    titles = sorted(met, key=lambda title: "†" in title)
    return [["", *columns], *([t, *(c.get(t, "-") for c in columns.values())] for t in titles)]


def _changes(runs: Mapping[str, Runs]) -> dict[str, str]:
    ours = runs[OURS.name]
    pairs = {TITLES[name]: (own, ours) for name, own in runs.items() if name != OURS.name}
    if "unaveraged dev" in ours[0]["curves"]:
        pairs["no averaging of the weights"] = [*map(unaveraged, ours)], ours
        once, each = ([chosen_on_test(run, each) for run in ours] for each in (False, True))
        pairs["best epoch on test †"] = once, ours
        if len(ours[0]["domains"]) > 1:
            pairs["then, each domain's best epoch on test †"] = each, once
    cells = {title: f"{change(*pair)} ({len(pair[0])})" for title, pair in pairs.items()}
    return {
        "the script, with `--ramp-steps 0`": f"{fmean(map(score, ours)):.2f} ({len(ours)})"
    } | cells


def choices(columns: Mapping[str, tuple[Mapping[str, Runs], str]]) -> list[list[str]]:
    """What a default may be chosen on. A column is each cause's runs, and the score to read."""

    def cell(name: str, runs: Mapping[str, Runs], key: str) -> str:
        def mean(own: Runs, view: Callable[[Record], Record] = dict) -> str:
            return f"{fmean(view(run)[key] for run in own):.2f}"

        if name == "unaveraged":
            return mean(runs[OURS.name], unaveraged)
        return mean(runs[name]) if name in runs else "-"

    causes = dict.fromkeys(method.name for own in CAUSES.values() for method in own)
    titles = {
        OURS.name: "the script, with `--ramp-steps 0`",
        "unaveraged": "no averaging of the weights",
    }
    titles |= {name: TITLES[name] for name in causes if name not in ("other-folds", "all-rows")}
    lines = ([title, *(cell(name, *c) for c in columns.values())] for name, title in titles.items())
    return [["", *columns], *(line for line in lines if set(line[1:]) != {"-"})]
