"""The parts of a report that compare domains: phrases that flip, and what labels are worth."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdat.review import charts
from mdat.review.flips import Flips, Leaning
from mdat.review.markup import Markup, counted, join, note, percent, quoted, table, tag
from mdat.review.measures import Answers, Z
from mdat.review.page import Section

if TYPE_CHECKING:
    from mdat.recipe.transfer import Transfer

MORE = 100  # labels that the advice is about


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
        label = tag("span", f"chip c{leaning.label % 6}", quoted(answers.labels[leaning.label]))
        seen = f"{leaning.agreeing:,} of {leaning.texts:,} texts"
        usual = f"{100 * leaning.usual:.0f}% of the domain"
        where = quoted(answers.domains[leaning.domain])
        return join(label, " in ", where, tag("span", "source", f"{seen}, against {usual}"))

    lines = [
        [tag("strong", "", quoted(f.phrase)), *map(side, sorted(f.sides, key=lambda s: s.label))]
        for f in found.found
    ]
    among = f"among {counted(found.texts, 'different labelled text')}"
    if lines:
        about = (
            f"Each leans one way in one domain and another way in another, beyond chance, {among}."
        )
        body = join(note(about), table(["Phrase", "Here it means", "But here"], lines, "ttt"))
    elif found.possible:
        body = note(f"No phrase leans both ways by more than chance would explain, {among}.")
    else:
        body = note("None can: no two domains have two classes in common.")
    return Section("Flips", "Phrases whose meaning flips", body)


def worth(
    found: "Transfer", domain: np.ndarray, labels: np.ndarray, names: Sequence[str]
) -> Section:
    """`domain` is that of each row of `found`, and `labels` counts each domain's labelled rows."""

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(domain, values, len(names))

    with np.errstate(invalid="ignore"):
        shares = [100 * total(r > 0) / total(r >= 0) for r in found[::-1]]
    change = found.together - found.alone
    clear = np.abs(total(change)) - 1 > Z * np.sqrt(total(change != 0))
    each = sorted(map(Worth, names, labels, *shares, clear), key=lambda w: -np.nan_to_num(w.need))
    floor = charts.floor_below(np.nanmin(shares))
    lines = []
    for one in each:
        gain = one.together - one.alone
        style = "faint" if not one.clear else "good" if gain > 0 else "bad"
        dots = charts.strip(floor, none=one.unlabelled, theirs=one.alone, ours=one.together)
        figures = *map(percent, one[2:5]), tag("span", style, percent(gain, "+"))
        lines.append([quoted(one.name), f"{one.labels:,}", *figures, dots])
    keys = {"none": "No labels", "theirs": "Alone", "ours": "Together"}
    head = ["Domain", "Labels", *map(charts.key, keys, keys.values()), "Gain", charts.scale(floor)]
    about = note(
        "Estimated accuracy on the training rows, by models that never saw the row's label. ",
        tag("b", "", "No labels"),
        ": from the other domains' labels only, so 0 if they lack its classes. ",
        *(tag("b", "", "Alone"), ": from the domain's own only. "),
        *(tag("b", "", "Together"), ": from both. A gain in grey is within chance."),
    )
    body = join(_advice(each[0]), table(head, lines, "tnnnnng"), about)
    return Section("Domains", "What each domain gains from the others", body)


def _advice(first: Worth) -> Markup:
    why = "which has none, so nothing says how well it is doing."
    if first.labels:
        why = (
            f"with {percent(100 - first.together)}% wrong and {counted(first.labels, 'label')}. "
            "Rule of thumb: many errors, few labels."
        )
    if first.need == 0:
        return join()
    name = tag("strong", "", quoted(first.name))
    return tag("p", "callout", f"Give the next {MORE} labels to ", name, f", {why}")
