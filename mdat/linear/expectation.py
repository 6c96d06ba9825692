"""How well a model does on a new domain: estimated, measured or unknown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

NEVER_SEEN = "(never seen)"  # stands for the name of any domain that training did not have
TO_LABEL = 100  # rows to ask for; half are drawn at random, and give about 13 points either way
# The rule for an estimate, in points. docs/new-domain.md says how these were chosen.
BY_SIGNS, REACH = np.array([0.6, -0.3]), 19.5  # for each point of the `signs`; of the range
POOR, UNLIKE = 30, 15  # no figure from hidden domains below this, or this far apart


class Expectation(NamedTuple):
    """In percent. With several labels a row, accuracy is that of exact matches."""

    expected_accuracy: float | None = None
    low: float | None = None  # nine estimates in ten should hold; a measurement's is a 95% interval
    high: float | None = None
    commonest_class_accuracy: float | None = None  # these two take labels of the domain itself
    beats_commonest_class: bool | None = None
    hidden_domains: int = 0  # whose trials gave an estimate
    measured_rows: int = 0
    reason: str = ""  # why there is no figure

    def describe(self, name: str) -> str:
        which = "a domain that training never saw" if name == NEVER_SEEN else repr(name)
        if self.expected_accuracy is None:
            cure = f"Label {TO_LABEL} of its rows to measure it."
            return f"On {which}, the accuracy is unknown: {self.reason}. {cure}"
        figure, span = f"{self.expected_accuracy:.0f}%", f"{self.low:.0f}% to {self.high:.0f}%"
        said = f"On {which}, expect about {figure} accuracy, and probably {span}."
        if self.measured_rows:
            how = f"measured on {self.measured_rows} of its rows (95% interval {span})"
            said = f"On {which}, the accuracy is {figure}, {how}."
        if self.beats_commonest_class is False:
            said += " That is not clearly better than giving the commonest answer: label more rows."
        return said


def estimate(hidden: np.ndarray, beats: bool, signs: Sequence[float]) -> Expectation:
    """Each hidden domain's accuracy is moved by how far its signs are from the new domain's.

    The `signs` are what unlabelled rows show: their mean confidence, and their own topic's share.
    A `hidden` domain has its accuracy before them. `beats`: whether they beat the commonest class.
    """
    each = hidden[:, 0] + (signs - hidden[:, 1:]) @ BY_SIGNS
    if not beats:
        reason = "on hidden domains, the model was no better than naming the commonest class"
    elif signs[1] > hidden[:, 2].max() + UNLIKE:
        reason = "its words are much less familiar than those of any domain that was hidden"
    elif each.std(ddof=1) > UNLIKE or hidden[:, 0].mean() < POOR:
        reason = "the domains that were hidden did too poorly, or too differently"
    else:
        figures = each.mean() + np.array([0, -REACH, REACH])
        middle, low, high = figures.clip(0, 100).round(1).tolist()
        return Expectation(middle, low, high, hidden_domains=len(each))
    return Expectation(hidden_domains=len(each), reason=reason)
