"""What a command says of a table: how it was read, its rows by domain and label, and its splits."""

import numpy as np

from mdat.align import align
from mdat.table.table import Table

SHOWN_LABELS = 8  # with more, labels are listed apart from domains


def describe(table: Table) -> str:
    own, names = table.own_rows, [*map(str, table.labels)]
    labelled, counts = table.labelled(own), np.zeros((len(table.domains), len(names)), int)
    if table.label_sets is None:
        np.add.at(counts, (table.domain_of[labelled], table.label_of[labelled]), 1)
    else:
        np.add.at(counts, table.domain_of[labelled], table.label_sets[labelled, : len(names)])
    rows, known = (np.bincount(table.domain_of[r], minlength=len(counts)) for r in (own, labelled))
    lines = [finding.for_command() for finding in table.findings if not finding.advice]
    lines += ["Several labels a row."] * (table.label_sets is not None)
    if len(names) > SHOWN_LABELS:
        totals = zip(names, counts.sum(0), strict=True)
        lines.append("Rows by label: " + ", ".join(f"{name} {n}" for name, n in totals))
        names, counts = ["labelled"], known[:, None]
    cells = np.column_stack([table.domains, rows, counts, rows - known]).tolist()
    lines.append(align([["domain", "rows", *names, "unlabelled"], *cells]))
    lines += [f"Note: {finding.for_command()}." for finding in table.findings if finding.advice]
    if new := table.test_labels:
        lines.append(f"Test labels that training lacks, which count as errors: {new}")
    if new := table.test_domains:
        lines.append(f"Test domains that training lacks, with the shared features alone: {new}")
    folds = f"Rows: {len(labelled)} in {len(table.rounds)} folds, {sum(rows - known)} unlabelled"
    return "\n".join([*lines, folds if table.rounds else table.splits.describe()])
