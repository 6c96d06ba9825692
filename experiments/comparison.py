"""The tables that set methods side by side: means, paired differences and cited figures."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy import stats

from mdat import data
from mdat.paper import report
from mdat.paper.folder import Record

Runs = Sequence[Record]
Figures = Mapping[str, Sequence[float]]  # by method: each domain's accuracy, then the average
Lines = list[list[str]]
PAIRED = "Changes are paired over shared runs, or over the domains of a single run; [95% interval]."
WIDEST = 6  # domains that a brief table gives a column each
RULES = "last epoch", "best on development rows", "best on test †", "each domain's best on test †"


def score(entry: Record) -> float:
    """A run's or a domain's test accuracy; under --dev-only, its development accuracy."""
    return entry["dev_accuracy"] if entry["accuracy"] is None else entry["accuracy"]


def change(runs: Runs, others: Runs) -> str:
    """The mean of `runs` less `others`, over the runs that both have, with Student's interval."""
    named = {run["name"]: run for run in others}
    pairs = [(run, named[run["name"]]) for run in runs if run["name"] in named]
    if runs is others or not pairs:
        return "-"
    if len(pairs) == 1 and pairs[0][0]["domains"]:
        ours, theirs = (run["domains"] for run in pairs[0])
        pairs = [(ours[domain], theirs[domain]) for domain in ours]
    gaps = [score(ours) - score(theirs) for ours, theirs in pairs]
    if len(gaps) == 1:
        return f"{gaps[0]:+.2f}"
    mean, half = fmean(gaps), stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)
    return f"{mean:+.2f} [{mean - half:+.2f}, {mean + half:+.2f}]"


def cited_beside(settings: Record, runs: Runs) -> Figures:
    """The published figures; none, unless these are test scores on the whole of a benchmark."""
    cited = tomllib.loads(Path(__file__).with_name("cited.toml").read_text("utf-8"))
    benchmark = cited["data"].get(settings.get("data_hash"))
    parts = {run.get("fold", run.get("target")) for run in runs}
    if benchmark == "amazon" and parts == {*data.AMAZON_DOMAINS}:
        benchmark = "msuda"
    if not benchmark or settings["dev_only"] or (benchmark == "amazon" and len(parts) < data.FOLDS):
        return {}
    return cited[benchmark] | {"MDAT": [*report.published("mdat")[benchmark].values()]}


def compare(methods: Mapping[str, Runs], reference: str, cited: Figures) -> Lines:
    """A line for each method, with its change from `reference`, and then one for each cited."""
    met = [*dict.fromkeys(d for runs in methods.values() for run in runs for d in run["domains"])]
    domains = sorted(met, key=data.AMAZON_DOMAINS.index) if cited and len(met) == 4 else met
    lines = [["method", *domains, "average", f"change from {reference}", "runs"]]
    for name, runs in methods.items():
        summary = report.summarise(runs, domains)
        key = "dev_accuracy" if summary["average"] is None else "accuracy"
        means = (*summary["domains"].values(), report.average(summary))
        cells = [report.cell(each, key) for each in means]
        lines.append([name, *cells, change(runs, methods[reference]), str(len(runs))])
    for name, figures in cited.items():
        lines.append([f"{name} (cited)", *(f"{figure:.2f}" for figure in figures), "-", "-"])
    return lines


def brief(methods: Mapping[str, Runs], reference: str, cited: Figures) -> Lines:
    """The same with no spreads, and with the domain probe and a method's own cited average."""
    others = {name: figures for name, figures in cited.items() if name.lower() not in methods}
    lines = [[c.partition(" +-")[0] for c in line] for line in compare(methods, reference, others)]
    for line in lines if len(lines[0][1:-3]) > WIDEST else ():
        line[1:-3] = ["worst domain" if line is lines[0] else min(line[1:-3], key=float)]
    probed = {name: [run.get("probe", 0) for run in runs] for name, runs in methods.items()}
    probes = {name: f"{np.mean(own):.1f}" for name, own in probed.items() if all(own)}
    averages = {name.lower(): f"{cited[name][-1]:.2f}" for name in cited.keys() - others.keys()}
    for title, cells in {"probe": probes, "cited": averages}.items():
        for line in lines if cells else ():
            line.append(title if line is lines[0] else cells.get(line[0], "-"))
    return lines


def reread(run: Record, rule: str) -> Record:
    """A `Watched` run, had another rule chosen its epoch."""
    if rule == "no averaging":  # which trains the same, and keeps other weights
        dev, test = (run["curves"][f"unaveraged {rows}"] for rows in ("dev", "test"))
        return run | {"accuracy": test[np.argmax(dev)], "dev_accuracy": max(dev), "domains": {}}
    curves = np.array([run["curves"][f"test {domain}"] for domain in run["domains"]], float)
    epochs = -1, run["epoch"] - 1, curves.mean(0).argmax(), curves.argmax(1)
    kept = curves[np.arange(len(curves)), epochs[RULES.index(rule)]]
    domains = {domain: {"accuracy": one} for domain, one in zip(run["domains"], kept, strict=True)}
    return run | {"accuracy": kept.mean(), "domains": domains}


def by_rule(methods: Mapping[str, Runs]) -> Lines:
    """Each `Watched` method's test accuracy under each rule for choosing the epoch."""
    lines = [["method", *RULES, "runs"]]
    for name, runs in methods.items():
        if any(curve.startswith("test ") for curve in runs[0].get("curves", ())):
            means = (fmean(reread(run, rule)["accuracy"] for run in runs) for rule in RULES)
            lines.append([name, *(f"{mean:.2f}" for mean in means), str(len(runs))])
    return lines
