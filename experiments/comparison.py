"""The table that sets methods side by side on one benchmark."""

from collections.abc import Mapping
from statistics import fmean

from experiments.cited import CITED, PUBLISHED
from experiments.paired import Runs, change, score


def compare(
    benchmark: str, methods: Mapping[str, Runs], reference: str, cite: bool = True
) -> list[list[str]]:
    """A line for each method, with its change from `reference`; FDU-MTL's domains are left out."""
    every = [run for runs in methods.values() for run in runs]
    domains = [] if benchmark == "fdu" else [*dict.fromkeys(d for r in every for d in r["domains"])]
    published = PUBLISHED[benchmark] if cite else {}
    lines = [["method", *domains, "average", f"change from {reference}", "runs", "cited"]]
    for name, runs in methods.items():
        scores = [[score(r["domains"][d]) for r in runs if d in r["domains"]] for d in domains]
        means = [*scores, [score(run) for run in runs]]
        line = [name, *(f"{fmean(values):.2f}" if values else "-" for values in means)]
        line += [change(runs, methods.get(reference, [])), str(len(runs))]
        lines.append([*line, str(published.get(name, "-"))])
    return lines if cite else [line[:-1] for line in lines]


def cited_lines(benchmark: str) -> list[list[str]]:
    """`compare`'s lines for the methods that we do not run."""
    return [
        [
            f"{name} (cited)",
            *(f"{value:.2f}" for value in values[:-1]),
            "-",
            "-",
            "-",
            str(values[-1]),
        ]
        for name, values in CITED[benchmark].items()
    ]
