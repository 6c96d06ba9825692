"""Measures a new domain's accuracy, and an update's gain, on rows that no model has learned."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mdat.linear.backend import linear_backend
from mdat.linear.expectation import Expectation
from mdat.model.decision import right
from mdat.model.model import Model
from mdat.report import scores
from mdat.table.table import Table

FEWEST = 10  # different texts that are worth scoring
FOLDS, ENOUGH = 5, 1000  # once that many rows are scored, the other folds are left out
Z = 1.96
Fit = Callable[[np.ndarray], Model]  # from marks of the rows to learn


class Comparison(NamedTuple):
    """A model and its update, on the same rows."""

    split: str  # "test", "random", or "cross-validated": rows that may not be typical
    rows: np.ndarray
    before: np.ndarray  # guesses, by the new model's labels
    after: np.ndarray  # probabilities

    def results(self, model: Model, table: Table) -> dict[str, Any]:
        truth, guesses = model.decision.targets(table, self.rows), model.decision.decide(self.after)
        domains = table.domain_of[self.rows], table.all_domains
        found = scores.measure(truth, guesses, self.after, {}, *domains)
        for name, own in scores.measure(truth, self.before, None, {}, *domains)["domains"].items():
            found["domains"][name]["before"] = own["accuracy"]
        value, low, high = scores.paired_lead(truth, guesses, self.before, domains[0])["accuracy"]
        # As if two more rows had changed, one each way: few changes must not look like certainty.
        reach = float(np.hypot(max(value - low, high - value), 100 * Z * 2**0.5 / len(truth)))
        gain = scores.Lead(value, max(value - reach, -100), min(value + reach, 100))
        return found | {"gain": {name: round(value, 2) for name, value in gain._asdict().items()}}


def compare(
    old: Model, new: Model, fit: Fit, table: Table, rows: np.ndarray, folds: int = 0
) -> Comparison | None:
    """On the test rows that neither has learned; else on the new `rows`, or their random part."""
    test, memory = table.splits.test, linear_backend(new, "be compared").memory
    scored, split = test[~memory.knows(table.inputs(test))], "test"
    if len(scored):
        after = new.answer(table, scored)
    else:
        fresh = ~linear_backend(old, "be compared").memory.knows(table.inputs(rows))
        split = "cross-validated" if table.at_random is None else "random"
        wanted = fresh if table.at_random is None else fresh & table.at_random[rows]
        if len(set(table.groups_of(rows[wanted]))) < max(FEWEST, folds):
            return None
        places, after = held_out(fit, table, rows, wanted, folds)
        scored = rows[places]
    before = np.pad(old.answer(table, scored), ((0, 0), (0, len(new.labels) - len(old.labels))))
    return Comparison(split, scored, new.decision.decide(before), after)


def held_out(
    fit: Fit, table: Table, rows: np.ndarray, wanted: np.ndarray, folds: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The places of the `wanted` rows, and their probabilities from fits that left them out."""
    groups, order = table.groups_of(rows), np.random.RandomState(0).permutation(len(rows))
    order = order[wanted[order]]
    dealt = [*dict.fromkeys(groups[order[np.argsort(table.label_of[rows[order]], kind="stable")]])]
    count, places, found = min(folds or FOLDS, len(dealt)), list[int](), []
    for fold in range(count):
        if folds or len(places) < ENOUGH:
            held = np.isin(groups, dealt[fold::count])
            places += np.flatnonzero(held & wanted).tolist()
            found.append(fit(~held).answer(table, rows[held & wanted]))
    return np.array(places), np.concatenate(found)


def with_measured(model: Model, table: Table, rows: np.ndarray, guesses: np.ndarray) -> Model:
    """Where `rows` are of one of the model's `new_domains`, their score replaces its estimate."""
    slots, found = model.slots(table.all_domains)[table.domain_of[rows]], {}
    truth = model.decision.targets(table, rows)
    for slot, name in enumerate(model.known_domains, 1):
        if name in model.new_domains and (own := slots == slot).sum() >= FEWEST:
            found[name] = _measured(truth[own], guesses[own])
    return replace(model, new_domains=model.new_domains | found) if found else model


def _measured(truth: np.ndarray, guesses: np.ndarray) -> Expectation:
    """With Wilson's interval, and a sign test against the commonest answer of these rows."""
    _, kinds, counts = np.unique(truth, axis=0, return_inverse=True, return_counts=True)
    hits, commonest, n = right(truth, guesses), kinds.ravel() == counts.argmax(), len(truth)
    reach = Z * np.sqrt(n * hits.var() + Z**2 / 4)
    low, high = (hits.sum() + Z**2 / 2 + np.array([-reach, reach])) / (n + Z**2)
    beats = hits.sum() - commonest.sum() > Z * np.sqrt((hits != commonest).sum())
    figures = np.round(100 * np.array([hits.mean(), low, high, commonest.mean()]), 1).tolist()
    return Expectation._make([*figures, bool(beats), 0, n, ""])
