"""A learner on a user's table: a fit to score, and one to keep. The command and Python share it."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdat.errors import some_of
from mdat.linear.measure import with_measured
from mdat.model.decision import right
from mdat.model.learner import Context, Learner, Progress
from mdat.model.model import DomainGains, Model
from mdat.report import baseline, scores
from mdat.table.copies import scored_once
from mdat.table.splits import Round, Splits
from mdat.table.table import Table

if TYPE_CHECKING:
    from mdat.linear.update import Update
    from mdat.report.page import Page

FEWEST_SCORED = 5  # rows; with fewer, none is held out
FEWEST_JUDGED = 20  # rows that can show a model to be no better than the commonest class
Peers = Mapping[str, np.ndarray]  # each baseline's guesses


class Design(NamedTuple):
    """Which rows train, and which are scored."""

    table: Table
    split: str | None  # None where no row is scored
    fitted: np.ndarray
    rounds: Sequence[Round]  # one, or those of a cross-validation, or none
    every: np.ndarray  # what the model that is kept may learn

    @staticmethod
    def of(table: Table, dev_only: bool = False) -> "Design":
        """For a table that has been split. Development rows train too, unless they are scored."""
        split, given = "dev" if dev_only else "test", table.given_test and not dev_only
        table = table if given else scored_once(table, split)  # a test file is scored as it is
        every = (
            table.own_rows
            if table.weights is None
            else np.flatnonzero(table.weights[table.own_rows])
        )
        fitted = table.seen if dev_only else np.union1d(table.seen, table.splits.dev)
        if table.rounds:
            rounds = [Round(np.intersect1d(seen, every), held) for seen, held in table.rounds]
            return Design(table, "cross-validated", fitted, rounds, every)
        if len(scored := getattr(table.splits, split)) >= (1 if given else FEWEST_SCORED):
            return Design(table, split, fitted, [Round(fitted, scored)], every)
        labelled, none = table.labelled(every), every[:0]
        splits = Splits(labelled, np.setdiff1d(every, labelled), none, none, none)
        return Design(replace(table, splits=splits), None, every, [], every)

    def baselines(self) -> Callable[[], Peers]:
        """The work of fitting them, which another process can do."""
        table = self.table
        targets = table.label_of if table.label_sets is None else table.label_sets
        rounds = [(table.labelled(seen), scored) for seen, scored in self.rounds]
        usable = rounds if all(len(seen) for seen, _ in rounds) else []
        return partial(_peers, (table.texts, targets, table.domain_of), usable)


def _peers(columns: tuple[Any, Any, Any], rounds: list[tuple[np.ndarray, np.ndarray]]) -> Peers:
    each = [baseline.peer_predictions(*columns, *rows) for rows in rounds]
    return {name: np.concatenate([one[name] for one in each]) for name in each[0]} if each else {}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model and its scores. It prints as their table, and shows in a notebook as the report."""

    table: Table
    model: Model  # the one to keep
    split: str | None  # "test", "dev", "cross-validated" or "random"; None with no scored row
    rows: np.ndarray  # that were scored
    probabilities: np.ndarray
    guesses: np.ndarray
    learned: np.ndarray  # the labelled rows that the scored model was fitted to
    refitted: bool = False
    results: dict[str, Any] = field(default_factory=dict)  # as in results.json
    peers: Peers = field(default_factory=dict)
    # The labelled rows that can be judged, and probabilities from models that never saw each.
    opinions: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None
    gains: Callable[[], DomainGains] | None = None  # of `learned`
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def truth(self) -> np.ndarray:
        return self.model.decision.targets(self.table, self.rows)

    def measured(self, peers: Peers) -> "Evaluation":
        """With the scores among its results, beside those of any baselines."""
        found: dict = {"split": self.split, "average": None, "domains": {}}
        if self.split:
            domains = self.table.domain_of[self.rows], self.table.all_domains
            found |= scores.measure(self.truth, self.guesses, self.probabilities, peers, *domains)
        if expected := self.model.new_domains:
            found["new_domains"] = {name: each._asdict() for name, each in expected.items()}
        return replace(self, results=found | self.results | found, peers=peers)  # scores first

    @cached_property
    def report(self) -> "Page":
        """The page, with the rows that it quotes."""
        from mdat.report.training import training_page

        return training_page(self).with_quotes()

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def __repr__(self) -> str:
        if not self.split:
            return "The model has no measured accuracy, as too few rows have labels to score it."
        heading, results = f"Percent on the {self.split} rows", self.results
        table = scores.table(results, self.table.all_domains)
        if "gain" in results:
            return f"{heading}\n{table}\n{scores.Lead(**results['gain']).as_gain()}"
        if not self.peers:
            return f"{heading}\n{table}"
        heading += f"; each score's baseline is the best of four kinds of {baseline.DESCRIPTION}"
        return f"{heading}\n{table}\n{scores.verdict(results)}"


def evaluate(
    learner: Learner,
    design: Design,
    context: Context,
    keep: bool = True,
    bar: Callable[[str], AbstractContextManager[Progress | None]] = lambda _: nullcontext(),
) -> Evaluation:
    """With `keep`, the model is then refitted to the scored rows too, but for a test file's."""
    (table, split, fitted, rounds, every), started = design, time.perf_counter()

    def fit(title: str, rows: np.ndarray, refit: Callable | None = None) -> Model:
        with bar(title) as progress:
            return (refit or partial(learner.fit, table))(rows, replace(context, progress=progress))

    model, learned = fit("Training", fitted), table.labelled(fitted)
    parts, training, decision = [], model.training, model.decision
    for number, (seen, held) in enumerate(rounds or [Round(fitted, fitted[:0])], 1):
        own = fit(f"Fold {number} of {len(rounds)}", seen) if table.rounds else model
        answers = own.answer(table, held)
        parts.append((held, answers, own.decision.decide(answers)))
    rows, probabilities, guesses = map(np.concatenate, zip(*parts, strict=True))
    refitted = keep and len(every) > len(fitted)
    kept = fit("Refitting on all rows", every, training.refit) if refitted else model

    def opinions() -> tuple[np.ndarray, np.ndarray]:
        if table.rounds:
            return rows, probabilities
        copies = table.labelled(table.splits.unused)  # of test texts
        each: list = [training.held_out, probabilities, model.answer(table, copies)]
        return np.concatenate([learned, rows, copies]), np.concatenate(each)

    run = {"name": f"seed-{context.seed}", "seed": context.seed, **training.record}
    run |= {"labelled_rows": len(learned), "refitted": refitted}
    run["seconds"] = round(time.perf_counter() - started, 1)
    if training.held_out is not None:
        held_right = right(decision.targets(table, learned), decision.decide(training.held_out))
        run["dev_accuracy"] = round(100 * float(held_right.mean()), 4)
    warnings = _unscored(table, model, rows, split) + weakness(model, table, learned, rows, guesses)
    judged = opinions if table.rounds or training.held_out is not None else None
    kept = with_measured(kept, table, rows, guesses)
    found = Evaluation(table, kept, split, rows, probabilities, guesses, learned, refitted)
    learnt: dict = {"results": {"runs": [run]}, "gains": training.gains, "notes": training.notes}
    return replace(found, opinions=judged, warnings=warnings, **learnt).measured({})


def _unscored(table: Table, model: Model, rows: np.ndarray, split: str | None) -> list[str]:
    truth = model.decision.targets(table, rows)
    scored = set(truth.tolist() if truth.ndim == 1 else np.flatnonzero(truth.any(0)).tolist())
    names = [repr(label) for number, label in enumerate(table.labels) if number not in scored]
    said = f"the scores say nothing of classes with no {split} row: {some_of(names, 10)}"
    return [said] if split and names else []


def weakness(model: Model, table: Table, learned: np.ndarray, *scored: np.ndarray) -> list[str]:
    """A warning, if the folds or the `scored` rows and guesses show the model to be of no use."""
    decision, held_out = model.decision, model.training.held_out
    trials = [scored] if scored else []
    if held_out is not None:  # a few test rows may be lucky
        trials.append((learned, decision.decide(held_out)))
    known = decision.targets(table, learned)
    found = (
        scores.against_commonest(known, decision.targets(table, rows), guesses)
        for rows, guesses in trials
        if len(known) and len(rows) >= FEWEST_JUDGED
    )
    return [*filter(None, found)][:1]


def of_update(update: "Update") -> Evaluation:
    """Its results also have `gain`, and each domain's accuracy `before`."""
    model, table, compared = update.model, update.table, update.comparison
    rows = compared.rows if compared else update.rows[:0]
    found = compared.after if compared else model.answer(table, rows)
    split, guesses = compared.split if compared else None, model.decision.decide(found)
    evaluation = Evaluation(table, model, split, rows, found, guesses, update.rows).measured({})
    evaluation.results.update(compared.results(model, table) if compared else {})
    return evaluation
