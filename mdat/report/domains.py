"""The parts of a report that compare domains: phrases that flip, and what labels are worth."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdat.errors import some_of
from mdat.report import charts
from mdat.report.flips import Flips, Leaning
from mdat.report.markup import (
    Markup,
    counted,
    join,
    named,
    note,
    percent,
    quoted,
    share,
    table,
    tag,
)
from mdat.report.measures import Answers, Z, wilson
from mdat.report.page import Section

if TYPE_CHECKING:
    from mdat.model.model import DomainGains

MORE = 100  # labels that the advice is about
NEAR = 0.9  # of the greatest need; a need above this ties with it, however many rows there are


class Worth(NamedTuple):
    """A domain's accuracies, in percent; NaN where there is none."""

    name: str
    labels: int
    unlabelled: float
    alone: float
    together: float
    clear: bool  # whether `together` and `alone` differ by more than chance, by McNemar's test

    @property
    def need(self) -> float:
        """Its errors, times the share of its labels that the new ones would be."""
        return (100 - self.together) * MORE / (self.labels + MORE) if self.labels else np.inf


def flips(found: Flips, answers: Answers) -> Section:
    def side(leaning: Leaning) -> Markup:
        label = tag("span", f"chip c{leaning.label % 6}", named(answers.labels[leaning.label]))
        seen = f"{leaning.agreeing:,} of {leaning.texts:,} texts"
        usual = f"{100 * leaning.usual:.0f}% of the domain"
        where = named(answers.domains[leaning.domain])
        return join(label, " in ", where, tag("span", "source", f"{seen}, against {usual}"))

    lines = [
        [tag("strong", "", quoted(f.phrase)), *map(side, sorted(f.sides, key=lambda s: s.label))]
        for f in found.found
    ]
    among = f"among {counted(found.texts, 'different labelled text')}"
    if lines:
        about = f"Each leans strongly to one class here and another there, beyond chance, {among}."
        body = join(note(about), table(["Phrase", "Here it means", "But here"], lines, "rtt"))
    elif found.possible:
        body = note(f"No phrase leans both ways strongly, and beyond chance, {among}.")
    else:
        body = note("None can: no two domains have two classes in common.")
    return Section("Flips", "Phrases whose meaning flips", body)


def worth(
    found: "DomainGains", domain: np.ndarray, labels: np.ndarray, names: Sequence[str]
) -> Section:
    """`domain` is that of each row of `found`, and `labels` counts each domain's labelled rows."""

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(domain, values, len(names))

    with np.errstate(invalid="ignore"):
        shares = [
            100 * total(r > 0) / total(r >= 0)
            for r in (found.unlabelled, found.alone, found.together)
        ]
    change = found.together - found.alone
    clear = np.abs(total(change)) - 1 > Z * np.sqrt(total(change != 0))
    each = sorted(map(Worth, names, labels, *shares, clear), key=lambda w: -np.nan_to_num(w.need))
    floor = charts.floor_below(np.nanmin(shares))
    lines = []
    for one in each:
        gain = one.together - one.alone
        style = "faint" if not one.clear else "good" if gain > 0 else "bad"
        dots = charts.strip(floor, none=one.unlabelled, theirs=one.alone, ours=one.together)
        figures = map(share, (one.unlabelled, one.alone, one.together))
        gained = tag("span", style, percent(gain, "+"))
        lines.append([named(one.name), f"{one.labels:,}", *figures, gained, dots])
    keys = {"none": "No labels", "theirs": "Alone", "ours": "Together"}
    head = ["Domain", "Labels", *map(charts.key, keys, keys.values()), "Gain", charts.scale(floor)]
    about = note(
        "Estimated accuracy on the training rows, by models that never saw the row's label. ",
        tag("b", "", "No labels"),
        ": from the other domains' labels only; blank if it is small, or they lack its classes. ",
        *(tag("b", "", "Alone"), ": from the domain's own only. "),
        *(tag("b", "", "Together"), ": from both. "),
        *(tag("b", "", "Gain"), ": Together less Alone, in points; grey if within chance."),
    )
    body = join(_advice(each), table(head, lines, "rnnnnng"), about)
    return Section("Domains", "What each domain gains from the others", body)


def _advice(ranked: Sequence[Worth]) -> Markup:
    """`ranked` has the greatest need first."""
    first = ranked[0]
    if first.need == 0:
        return join()
    why = "which has none, so its accuracy can only be estimated."
    if first.labels:
        why = (
            f"with {share(100 - first.together)} wrong and {counted(first.labels, 'label')}. "
            "Rule of thumb: many errors, few labels."
        )
    advice = join(
        f"Give the next {MORE} labels to ", tag("strong", "", named(first.name)), ", ", why
    )
    if rivals := [one.name for one in ranked[1:] if one.need >= _least_need(first)]:
        tie = tag("strong", "", "Nearly a tie"), " with ", named(some_of(rivals, 3))
        advice = join(advice, " ", tie, ": the order among these means little.")
    return tag("p", "callout", advice)


def _least_need(one: Worth) -> float:
    """The lowest need that ties with this one, whose error is known only within its interval."""
    if not one.labels:
        return one.need
    at_best = one._replace(together=wilson(one.together / 100, one.labels).high)
    return min(at_best.need, NEAR * one.need)
