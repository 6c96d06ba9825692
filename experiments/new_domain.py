"""What a domain's unlabelled rows are worth: each domain in turn loses its labels.

python -m experiments.new_domain --data DIR --out runs/new-domain

Its test rows are scored by a model fitted without its rows, and by one that has them unlabelled.
"""

from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean

import numpy as np

from experiments import public_tables
from experiments.public_tables import Table
from mdat.align import align
from mdat.commands.plan import start
from mdat.errors import notice, one_line_errors
from mdat.recipe.fit import fit
from mdat.recipe.scores import accuracy, macro_f1
from mdat.recipe.settings import DEFAULT
from mdat.runs.folder import Folder
from mdat.runs.results import Record
from mdat.runs.trials import Experiment, run_trials

TABLES = "stance", "xsid", "uci"  # CLINC's domains share no label
WAYS = "left_out", "unlabelled"


def measure(table: Table, target: int) -> Record:
    test, found = table.splits.test[table.domains[table.splits.test] == target], {}
    sources = table.labelled[table.domains[table.labelled] != target]
    for way, rows in zip(WAYS, (sources, table.labelled), strict=True):
        texts, domains = table.texts[rows].tolist(), table.domains[rows].tolist()
        labels = [None if table.domains[row] == target else table.labels[row] for row in rows]
        model = fit(texts, labels, domains).model
        guess = np.array(model.predict(table.texts[test], target if way == WAYS[1] else None)[0])
        found[way] = [round(score(table.labels[test], guess), 4) for score in (accuracy, macro_f1)]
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
    plan, names = start(args), args.tables
    tables = {name: public_tables.load(name, None if plan.sample else plan.data) for name in names}
    folder = Folder(
        plan.out, {"experiment": "new domain", **asdict(DEFAULT), "sample": plan.sample}
    )

    def complete(case: Record, name: str, seed: int) -> Record:
        notice(name)
        return case | measure(tables[case["table"]], case["target"])

    targets = [(name, d) for name in names for d in np.unique(tables[name].domains).tolist()]
    cases = {f"{name}-{d}": {"table": name, "target": d} for name, d in targets}
    run_trials(plan, Experiment(folder, cases, complete))
    print(f"Test scores in percent{', on generated sample data' * plan.sample}")
    print(align(table(folder.runs)))


if __name__ == "__main__":
    main()
