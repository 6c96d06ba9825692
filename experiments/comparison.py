"""The table that sets methods side by side on one benchmark."""

from collections.abc import Mapping
from statistics import fmean

from experiments.cited import CITED, PUBLISHED
from experiments.paired import Runs, change, score
from mdat.data import AMAZON_DOMAINS


def compare(
    benchmark: str, methods: Mapping[str, Runs], reference: str, cite: bool, others: bool = False
) -> list[list[str]]:
    """A line for each method, with its change from `reference`; FDU-MTL's domains are left out.

    `cite` adds published averages, and `others` the methods that we do not run. Those figures are
    over all domains, so a table of a few targets has neither.
    """
    scored = {domain for runs in methods.values() for run in runs for domain in run["domains"]}
    domains = [] if benchmark == "fdu" else sorted(scored)
    cite = cite and tuple(domains) in ((), AMAZON_DOMAINS)
    moved = f"change from {reference}"
    columns = ["method", *domains, "average"]
    columns += [moved, "runs"] if reference in methods else ["runs"]
    rows = []
    for name, runs in methods.items():
        row = {"method": name, "average": f"{fmean(map(score, runs)):.2f}", "runs": str(len(runs))}
        for domain in domains:
            own = [run["domains"][domain] for run in runs if domain in run["domains"]]
            row[domain] = f"{fmean(map(score, own)):.2f}"
        row[moved] = change(runs, methods.get(reference, []))
        rows.append(row | {"cited": str(PUBLISHED[benchmark].get(name, "-"))})
    for name, (*entries, average) in CITED[benchmark].items() if cite and others else ():
        row = {domain: f"{entry:.2f}" for domain, entry in zip(domains, entries, strict=True)}
        rows.append(row | {"method": f"{name} (cited)", "cited": str(average)})
    if cite:
        columns.append("cited")
    return [columns, *([row.get(column, "-") for column in columns] for row in rows)]
