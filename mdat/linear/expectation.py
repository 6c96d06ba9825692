"""How well a model does on a new domain: estimated, measured or unknown."""

from typing import NamedTuple

NEVER_SEEN = "(never seen)"  # stands for the name of any domain that training did not have
TO_LABEL = 100  # rows to ask for; half are drawn at random, and give about 13 points either way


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
        which = "a new domain" if name == NEVER_SEEN else repr(name)
        if self.expected_accuracy is None:
            cure = f"Label {TO_LABEL} of its rows to measure it."
            return f"On {which}, the accuracy is unknown: {self.reason}. {cure}"
        figure, span = f"{self.expected_accuracy:.0f}%", f"{self.low:.0f}% to {self.high:.0f}%"
        said = f"On {which}, expect about {figure} accuracy, and probably {span}."
        if self.measured_rows:
            how = f"measured on {self.measured_rows} of its rows (95% interval {span})"
            said = f"On {which}, the accuracy is {figure}, {how}."
        if self.beats_commonest_class is False:
            said += " That is not clearly better than naming the commonest class: label more rows."
        return said
