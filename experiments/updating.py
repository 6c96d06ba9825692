"""What `train.py --from` gains and loses, beside training again on all the rows.

python -m experiments.updating --data DIR --out runs/updating

A model is trained without some of a public table's rows, and is then given those rows alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean

import numpy as np

from experiments import public_tables
from experiments.public_tables import READERS, TableStudy
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import DEFAULT
from mdat.linear.update import update
from mdat.model.model import Model
from mdat.paper.results import Record
from mdat.table.table import Table

DOMAINS = 3  # that are left out in turn: the first, the middle one and the last
KINDS = {
    "domain": "a domain",
    "rows": "a second half of the rows",
    "skewed": "only its rows of one class",
    "class": "a class",
}


def measure(table: Table, dev_only: bool) -> Iterator[Record]:
    """Each case's accuracy on the rows of its new domain or class, and on the other rows."""
    splits, labels, domains = table.splits, table.label_of, table.domain_of
    known, scored = (splits.train, splits.dev) if dev_only else (table.own_rows, splits.test)

    def fit(marked: np.ndarray) -> Model:
        rows = Table.of(*columns(marked))  # which has only their own classes
        return LinearLearner().fit(rows, rows.seen)

    def columns(marked: np.ndarray) -> tuple[list, list, list]:
        rows = known[marked[known]]
        return table.inputs(rows), labels[rows].tolist(), table.domain_names(rows)

    def accuracy(model: Model, marked: np.ndarray) -> float | None:
        rows = scored[marked[scored]]
        guess = np.array(model.labels)[model.answer(table, rows).argmax(1)]
        return round(100 * float(np.mean(guess == labels[rows])), 4) if len(rows) else None

    everything = np.ones(len(labels), bool)
    again = fit(everything)

    def case(kind: str, old: Model, given: np.ndarray, novel: np.ndarray) -> Record:
        new = update(old, *columns(given))
        earlier = {"before": old, "after": new, "again": again}
        added = {"added": new, "added_again": again}
        added |= {"alone": fit(given)} if kind == "domain" else {}
        found = {name: accuracy(model, ~novel) for name, model in earlier.items()}
        return {"kind": kind} | found | {name: accuracy(m, novel) for name, m in added.items()}

    for domain in np.unique(np.linspace(0, domains.max(), DOMAINS).astype(int)):
        own = domains == domain
        yield case("domain", fit(~own), own, own) | {"domain": int(domain)}
    half = np.random.RandomState(0).rand(len(labels)) < 0.5
    old, sizes = fit(half), np.bincount(labels[known])
    yield case("rows", old, ~half, ~everything)
    yield case("skewed", old, ~half & (labels == sizes.argmax()), ~everything)
    if len(sizes) > 2:  # of each domain's classes, the one of middle size in the table
        each = (np.unique(labels[domains == domain]) for domain in np.unique(domains))
        middles = [own[np.argsort(sizes[own], kind="stable")[len(own) // 2]] for own in each]
        own = np.isin(labels, middles)
        yield case("class", fit(~own), own, own)


def table_of(runs: Sequence[Record]) -> list[list[str]]:
    keys = "before", "after", "again", "alone", "added", "added_again"
    head = "earlier: before", "after", "retrained", "new: alone", "after", "retrained"
    lines = [["given", "table", *head]]
    for kind, title in KINDS.items():
        for run in runs:
            if cases := [case for case in run["cases"] if case["kind"] == kind]:
                values = ([case.get(key) for case in cases] for key in keys)
                cells = ("" if None in v else f"{fmean(v):.1f}" for v in values)
                lines.append([title if run is runs[0] else "", run["table"], *cells])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = public_tables.TablesParser(__doc__, [*READERS])
    parser.add_argument("--dev-only", action="store_true", help="score development rows instead")
    args = parser.parse(argv)
    settings = {"experiment": "updating", "sample": args.sample, "dev_only": args.dev_only}
    runs = TableStudy(args).run(
        settings | asdict(DEFAULT),
        {name: {"table": name} for name in args.tables},
        lambda table, seed: {"cases": list(measure(table, args.dev_only))},
    )
    print(align(table_of(runs)))


if __name__ == "__main__":
    main()
