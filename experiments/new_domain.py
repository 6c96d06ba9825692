"""A new domain: what its unlabelled rows and its first labels are worth, and what is foretold.

python -m experiments.new_domain --data DIR --out runs/new-domain

Each domain in turn loses its labels. Its test rows are scored by a model fitted without its rows,
by one that has them unlabelled, and by that one's updates with some of the labels.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from statistics import fmean

import numpy as np

from experiments import public_tables
from experiments.public_tables import TableStudy
from mdat.align import align
from mdat.errors import one_line_errors
from mdat.linear.expectation import NEVER_SEEN
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import DEFAULT
from mdat.linear.to_label import choose_rows
from mdat.linear.update import Updater
from mdat.model.model import Model
from mdat.paper.results import Record
from mdat.report.baseline import peer_predictions
from mdat.report.scores import accuracy, calibration_error, macro_f1
from mdat.table.names import UNLABELLED
from mdat.table.table import Table

TABLES = "stance", "uci", "xsid", "disasters", "reviews"  # CLINC's domains share no label
WAYS = "left_out", "unlabelled"
PICKS = "chosen", "least sure", "random"
LABELS = 50, 100, 200, 400
COMPARED = 100  # labels, with which scikit-learn is trained again
DRAWS, POOL = 3, 0.8  # a draw picks from this share of the domain's rows
Lines = list[list[str]]


def measure(table: Table, seed: int, target: int) -> Record:
    own, rows = table.domain_of == target, table.own_rows
    test, sources = table.splits.test[own[table.splits.test]], rows[~own[rows]]
    truth, found = table.label_of[test], Record()

    def peers(labelled: np.ndarray) -> dict[str, float]:
        guesses = peer_predictions(table.texts, table.label_of, table.domain_of, labelled, test)
        return {name: round(accuracy(truth, guess), 2) for name, guess in guesses.items()}

    hidden = replace(table, label_of=np.where(own, UNLABELLED, table.label_of))
    for way, seen, name in (WAYS[0], sources, NEVER_SEEN), (WAYS[1], rows, table.domains[target]):
        model = LinearLearner().fit(hidden, seen)
        shares, expected = model.answer(table, test), model.new_domains.get(name)
        found[way] = [round(score(truth, shares.argmax(1)), 4) for score in (accuracy, macro_f1)]
        found[f"{way}_expected"] = expected and expected._asdict()
        found[f"{way}_calibration_error"] = calibration_error(truth, shares)
    found |= {"adaptation": model.training.record["adaptation"], "pooled": peers(sources)["pooled"]}

    found["draws"] = []
    for draw in range(DRAWS):
        pool = np.random.RandomState([seed, draw]).permutation(rows[own[rows]])
        picks = dict(_picks(model, table, pool[: int(POOL * len(pool))]))
        curves = _curves(model, table, picks, test)
        retrained = peers(np.append(sources, picks["chosen"][:COMPARED]))
        found["draws"].append(curves | {"scikit-learn": retrained})
    return found


def _picks(model: Model, table: Table, pool: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The rows in the order that each way would have them labelled."""
    confidence, none = model.answer(table, pool).max(1), np.zeros(len(pool), bool)
    yield "chosen", pool[choose_rows(table.inputs(pool), confidence, none, LABELS[-1])]
    yield "least sure", pool[np.argsort(confidence, kind="stable")]
    yield "random", pool


def _curves(model: Model, table: Table, picks: dict[str, np.ndarray], test: np.ndarray) -> Record:
    """Accuracy with each number of labels. Once a pool is used up, its last figure stands."""

    def score(rows: np.ndarray) -> float:
        guess = Updater(model).fit(table, rows).answer(table, test).argmax(1)
        return round(accuracy(table.label_of[test], guess), 2)

    curves: Record = {}
    for name, rows in picks.items():
        counts = [min(count, len(rows)) for count in LABELS]
        scores = {count: score(rows[:count]) for count in set(counts)}
        curves[name] = [scores[count] for count in counts]
    return curves


def _by_table(runs: Sequence[Record]) -> dict[str, list[Record]]:
    """A folder from an earlier release has runs that measured less; they are left out."""
    found = {name: [r for r in runs if r["table"] == name and "draws" in r] for name in TABLES}
    return {name: own for name, own in found.items() if own}


def _mean(runs: Sequence[Record], read: Callable[[Record], float]) -> str:
    return f"{fmean(map(read, runs)):.1f}"


def table(runs: Sequence[Record]) -> Lines:
    """Accuracy, as means over the targets."""
    head = "scikit-learn, pooled", "rows left out", "rows unlabelled", "gain", "worst domain"
    lines = [["table", *head, "self-trained"]]
    for name, own in _by_table(runs).items():
        gains = [run["unlabelled"][0] - run["left_out"][0] for run in own]
        means = (f"{fmean(run[way][0] for run in own):.1f}" for way in WAYS)
        adapted = sum(run["adaptation"]["chosen"] != "no self-training" for run in own)
        changes = f"{fmean(gains):+.1f}", f"{min(gains):+.1f}", f"{adapted} of {len(own)}"
        lines.append([name, _mean(own, lambda run: run["pooled"]), *means, *changes])
    return lines


def trust_table(runs: Sequence[Record]) -> Lines:
    """Of the expected accuracy of the domains whose rows were given unlabelled."""
    lines = [
        ["table", "mean miss", "worst miss", "within the range", "its width", "calibration error"]
    ]
    tables = _by_table([run for run in runs if run.get("unlabelled_expected")])
    four = [run for name in TABLES[:4] for run in tables.get(name, [])]
    for name, own in (tables | ({"the first four": four} if len(tables) > 1 else {})).items():
        pairs = [(run["unlabelled"][0], run["unlabelled_expected"]) for run in own]
        misses = [abs(truth - said["expected_accuracy"]) for truth, said in pairs]
        held = sum(said["low"] <= truth <= said["high"] for truth, said in pairs)
        width = fmean(said["high"] - said["low"] for _, said in pairs)
        error = _mean(own, lambda run: run["unlabelled_calibration_error"])
        figures = f"{fmean(misses):.1f}", f"{max(misses):.1f}", f"{held} of {len(own)}"
        lines.append([name, *figures, f"{width:.0f}", error])
    return lines


def labels_table(runs: Sequence[Record]) -> Lines:
    """Accuracy by the number of labels, as means over the targets and the draws."""
    lines = [["table", "rows labelled", "0", *map(str, LABELS)]]
    for name, own in _by_table(runs).items():
        draws = [draw for run in own for draw in run["draws"]]
        for pick in PICKS:
            curve = (f"{mean:.1f}" for mean in np.mean([draw[pick] for draw in draws], 0))
            start = _mean(own, lambda run: run["unlabelled"][0])
            lines.append([name if pick == PICKS[0] else "", pick, start, *curve])
        best = np.mean([[*draw["scikit-learn"].values()] for draw in draws], 0).max()
        cells = (f"{best:.1f}" if count == COMPARED else "" for count in LABELS)
        lines.append(["", "chosen, for scikit-learn", "", *cells])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = public_tables.TablesParser(__doc__, TABLES).parse(argv)
    study = TableStudy(args)
    targets = [(name, d) for name in args.tables for d in range(len(study.table(name).domains))]
    cases = {f"{name}-{d}": {"table": name, "target": d} for name, d in targets}
    settings = {"experiment": "new domain", **asdict(DEFAULT), "sample": args.sample}
    runs = study.run(settings, cases, measure)
    print(f"Test accuracy in percent{study.source}")
    print("\n\n".join(align(lines(runs)) for lines in (table, trust_table, labels_table)))


if __name__ == "__main__":
    main()
