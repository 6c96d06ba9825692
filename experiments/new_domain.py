"""What a domain's unlabelled rows are worth: each domain in turn loses its labels.

python -m experiments.new_domain --data DIR --out runs/new-domain

Its test rows are scored by a model fitted without its rows, and by one that has them unlabelled.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import fmean

import numpy as np

from experiments import public_tables
from experiments.public_tables import TableStudy
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import DEFAULT
from mdat.names import UNLABELLED
from mdat.runs.results import Record
from mdat.table.scores import accuracy, macro_f1
from mdat.table.table import Table

TABLES = "stance", "xsid", "uci"  # CLINC's domains share no label
WAYS = "left_out", "unlabelled"


def measure(table: Table, seed: int, target: int) -> Record:
    own, found = table.domain_of == target, {}
    test, rows = table.splits.test[own[table.splits.test]], table.own_rows
    hidden = replace(table, label_of=np.where(own, UNLABELLED, table.label_of))
    for way, seen in zip(WAYS, (rows[~own[rows]], rows), strict=True):
        guess = LinearLearner().fit(hidden, seen).answer(table, test).argmax(1)
        found[way] = [round(f(table.label_of[test], guess), 4) for f in (accuracy, macro_f1)]
    return found


def table(runs: Sequence[Record]) -> list[list[str]]:
    """Accuracy / macro-F1, as means over the targets."""
    lines = [["table", "its rows left out", "its rows unlabelled", "gain", "worst accuracy gain"]]
    for name in dict.fromkeys(run["table"] for run in runs):
        own = [run for run in runs if run["table"] == name]
        a, b = (np.array([fmean(run[way][k] for run in own) for k in (0, 1)]) for way in WAYS)
        worst = min(run[WAYS[1]][0] - run[WAYS[0]][0] for run in own)
        scores = "{:.2f} / {:.2f}".format(*a), "{:.2f} / {:.2f}".format(*b)
        lines.append([name, *scores, "{:+.2f} / {:+.2f}".format(*(b - a)), f"{worst:+.2f}"])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = public_tables.TablesParser(__doc__, TABLES).parse(argv)
    study = TableStudy(args)
    targets = [(name, d) for name in args.tables for d in range(len(study.table(name).domains))]
    cases = {f"{name}-{d}": {"table": name, "target": d} for name, d in targets}
    settings = {"experiment": "new domain", **asdict(DEFAULT), "sample": args.sample}
    runs = study.run(settings, cases, measure)
    print(f"Test scores in percent{study.source}\n{align(table(runs))}")


if __name__ == "__main__":
    main()
