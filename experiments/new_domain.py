"""A new domain and a saved model: the ranges, the labelling loop, updates and drift.

python -m experiments.new_domain --data DIR --out runs/new-domain

`reviews` had no part in choosing any of the rules that this scores.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from experiments.runner import Lines, Study, committed
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.linear.drift import ALIKE, drift
from mdat.linear.expectation import TO_LABEL
from mdat.linear.fit import LinearLearner
from mdat.linear.to_label import rows_to_label
from mdat.linear.update import ClassNotFound, update
from mdat.model.model import Model
from mdat.table.table import Table

DRAWS = {"stance": 12, "uci": 3, "xsid": 16, "disasters": 16, "reviews": 16, "clinc": 0}
UPDATED = 3  # of a table's domains, the first, which the updates are tried on
CLASS_ROWS = 5, 15
BATCH = 200
Record = dict[str, Any]


def rows_as_table(table: Table, rows: np.ndarray, hidden: Sequence[int] = ()) -> Table:
    """With only their own classes, and no label in the `hidden` domains."""
    labels = [
        None if table.domain_of[r] in hidden else table.labels[table.label_of[r]] for r in rows
    ]
    return Table.of(table.inputs(rows), labels, table.domain_names(rows))


def fit(table: Table, rows: np.ndarray, hidden: Sequence[int] = ()) -> Model:
    own = rows_as_table(table, rows, hidden)
    return LinearLearner().fit(own, own.seen)


def score(model: Model, table: Table, marked: np.ndarray) -> float:
    """Accuracy on the test rows that are marked."""
    rows = table.splits.test[marked[table.splits.test]]
    guesses = np.array(model.labels)[model.answer(table, rows).argmax(1)]
    return round(100 * float(np.mean(guesses == np.array(table.labels)[table.label_of[rows]])), 2)


def nested(table: Table, draw: int, seed: int) -> Record:
    """Two to five domains keep their labels. The first of the others then gets a round of them."""
    count, rows = len(table.domains), table.own_rows
    sizes = range(2, min(5, count - 1) + 1)
    sets = [*combinations(range(count), sizes[draw % len(sizes)])]
    sources = np.random.RandomState(seed).permutation(sets)[draw // len(sizes) % len(sets)]
    targets = np.random.RandomState([seed, draw]).permutation(np.setdiff1d(range(count), sources))
    plain = fit(table, rows[np.isin(table.domain_of[rows], sources)])
    model, found = fit(table, rows, targets.tolist()), []
    for target in targets:
        own, name = table.domain_of == target, table.domains[target]
        scores = {"left_out": score(plain, table, own), "true": score(model, table, own)}
        found.append({"domain": name} | scores | model.new_domains[name]._asdict())
    chosen, labelled = (
        model.training.record["adaptation"]["chosen"],
        a_round(model, table, targets[0]),
    )
    return {"sources": sources.tolist(), "chosen": chosen, "targets": found, "round": labelled}


def a_round(model: Model, table: Table, target: int) -> Record:
    """`--next` and `--from`, beside as many rows that are all drawn at random."""
    own = table.domain_of == target
    pool = np.random.RandomState(1).permutation(table.own_rows[own[table.own_rows]])
    texts, names = table.inputs(pool), table.domain_names(pool)
    chosen = pool[rows_to_label(model, texts, names, TO_LABEL, [False] * len(pool))]

    def updated(rows: np.ndarray, at_random: np.ndarray) -> Any:
        given = replace(rows_as_table(table, rows), at_random=at_random)
        return update(model, given, new_classes=dict.fromkeys(given.labels, ""))

    new = updated(chosen, np.arange(len(chosen)) % 2 == 0)
    drawn = updated(pool[: len(chosen)], np.zeros(len(chosen), bool))  # which saves scoring it
    models = {"before": model, "true": new.model, "random": drawn.model}
    found: Record = {name: score(each, table, own) for name, each in models.items()}
    gain = new.comparison.results(new.model, new.table)["gain"]
    return found | new.model.new_domains[table.domains[target]]._asdict() | {"gain": gain}


def updates(table: Table, whole: Model) -> Iterator[Record]:
    """A model lacks some rows, and is then given them alone. `whole` has them all."""
    domains, labels, rows = table.domain_of, table.label_of, table.own_rows
    rows = np.random.RandomState(0).permutation(rows[domains[rows] < UPDATED])

    def case(kind: str, old: Model, given: np.ndarray, again: Model, new: np.ndarray) -> Record:
        added, earlier = rows_as_table(table, given), ~new & (domains == domains[given[0]])
        models = {"before": old, "again": again}
        with suppress(ClassNotFound):
            models["after"] = update(old, added, new_classes=dict.fromkeys(added.labels, "")).model
        found = {name: score(model, table, new) for name, model in models.items()}
        if "class" in kind:
            found |= {f"others_{name}": score(m, table, earlier) for name, m in models.items()}
        return {"kind": kind} | found

    first, half = domains[rows] == 0, len(rows) // 2
    yield case("a domain", fit(table, rows[~first]), rows[first], whole, domains == 0)
    yield case("half the rows", fit(table, rows[:half]), rows[half:], whole, domains < UPDATED)
    sizes = np.bincount(labels[rows[first]])
    for label in np.argsort(-sizes, kind="stable")[1:3] if len(table.labels) > 2 else ():
        others, own = rows[labels[rows] != label], rows[first & (labels[rows] == label)]
        old, new = fit(table, others), (labels == label) & (domains == 0)
        for count in CLASS_ROWS:
            again = fit(table, np.append(others, own[:count]))
            yield case(f"a class, {count} rows", old, own[:count], again, new)


def drifts(table: Table, model: Model, others: Sequence[Table]) -> Record:
    """The likeness of batches of test rows, under the name of each of the model's domains."""

    def likeness(source: Table, domain: int, name: str) -> list[float]:
        test = np.random.RandomState(0).permutation(source.splits.test)
        texts = source.inputs(test[source.domain_of[test] == domain][:BATCH])
        return [round(each.likeness, 3) for each in drift(model, texts, [name] * len(texts))]

    found: Record = {"own": [], "other": []}
    for name in model.domains:
        found["own"] += likeness(table, table.domains.index(name), name)
        for other in others:
            found["other"] += [
                x for n in range(len(other.domains)) for x in likeness(other, n, name)
            ]
    return found


def saved(table: Table, others: Sequence[Table]) -> Record:
    whole = fit(table, table.own_rows[table.domain_of[table.own_rows] < UPDATED])
    return {"updates": [*updates(table, whole)], "drift": drifts(table, whole, others)}


def _by_table(runs: Sequence[Record], key: str) -> Iterator[tuple[str, list]]:
    for name in DRAWS:
        if own := [run[key] for run in runs if run["table"] == name and key in run]:
            yield name, own


def _miss(found: Record) -> float:
    return max(found["low"] - found["true"], found["true"] - found["high"], 0)


def _share(marks: Sequence[bool]) -> str:
    return f"{sum(marks)} of {len(marks)}"


def ranges(runs: Sequence[Record]) -> Lines:
    head = "rows left out", "gain", "worst", "given a range", "it held", "worst miss", "widest"
    lines = [["table", "draws", *head]]
    for name, draws in _by_table(runs, "targets"):
        own = [target for targets in draws for target in targets]
        gains, said = [t["true"] - t["left_out"] for t in own], [t for t in own if t["high"]]
        misses = [*map(_miss, said)]
        cells = [f"{fmean(t['left_out'] for t in own):.1f}", f"{fmean(gains):+.1f}"]
        cells += [f"{min(gains):+.1f}", f"{len(said)} of {len(own)}"]
        widest = max((t["high"] - t["low"] for t in said), default=0)
        held = _share([not m for m in misses]), f"{max(misses, default=0):.1f}", f"{widest:.0f}"
        lines.append([name, str(len(draws)), *cells, *(held if said else "---")])
    return lines


def rounds(runs: Sequence[Record]) -> Lines:
    head = "no labels", "after `--next`", "after random rows", "accuracy held", "gain held"
    lines = [["table", *head]]
    for name, own in _by_table(runs, "round"):
        means = (f"{fmean(r[key] for r in own):.1f}" for key in ("before", "true", "random"))
        gains = [not _miss(r["gain"] | {"true": r["true"] - r["before"]}) for r in own]
        lines.append([name, *means, _share([not _miss(r) for r in own]), _share(gains)])
    return lines


def updating(runs: Sequence[Record]) -> Lines:
    head = "saved", "updated", "retrained", "other classes: updated", "retrained"
    lines = [["table", "given", *head]]
    for name, (cases, *_) in _by_table(runs, "updates"):
        for kind in dict.fromkeys(case["kind"] for case in cases):
            own = [case for case in cases if case["kind"] == kind]
            kept = [case for case in own if "after" in case]
            cells = [f"{fmean(c[key] for c in kept):.1f}" for key in ("after", "again") if kept]
            for key in ("others_after", "others_again") if kept and "class" in kind else ():
                cells.append(f"{fmean(c[key] - c['others_before'] for c in kept):+.1f}")
            lines.append(
                [name, kind, f"{len(kept)} of {len(own)}", *cells, *[""] * (4 - len(cells))]
            )
    return lines


def drifting(runs: Sequence[Record]) -> Lines:
    head = "other tables' batches noticed", "highest likeness", "false alarms", "lowest likeness"
    lines = [["model of", *head]]
    for name, (found, *_) in _by_table(runs, "drift"):
        other, own = ([x < ALIKE for x in found[key]] for key in ("other", "own"))
        extremes = max(found["other"], default=0), min(found["own"], default=1)
        lines.append([name, _share(other), f"{extremes[0]:.2f}", _share(own), f"{extremes[1]:.2f}"])
    return lines


def _committed(lines: Callable[[Sequence[Record]], Lines]) -> Lines:
    return lines(committed("new-domain")["runs"])


LAYOUTS = {"new-domain": ranges, "labelling": rounds, "updating": updating, "drift": drifting}
TABLES = {name: partial(_committed, lines) for name, lines in LAYOUTS.items()}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    study = Study(__doc__, tables=[*DRAWS], parts=["nested", "saved"])
    study.add_argument("--draws", type=int, default=16, help="the most sets of labelled domains")
    names, cases = study.parse(argv).args.tables, dict[str, Record]()
    for name in names:
        draws = range(min(DRAWS[name], study.args.draws) * ("nested" in study.args.parts))
        cases |= {f"{name}-{draw}": {"table": name, "draw": draw} for draw in draws}
        cases |= {f"{name}-saved": {"table": name}} if "saved" in study.args.parts else {}

    def measure(table: str, seed: int, draw: int | None = None) -> Record:
        if draw is not None:
            return nested(study.table(table), draw, seed)
        return saved(study.table(table), [study.table(name) for name in DRAWS if name != table])

    runs = study.run({"experiment": "new domain"}, cases, measure)
    print("\n\n".join(align(lines(runs)) for lines in LAYOUTS.values()))


if __name__ == "__main__":
    main()
