"""How well a model is expected to do on a domain that it had no label of."""

from typing import NamedTuple

NEVER_SEEN = "(never seen)"  # stands for the name of any domain that training did not have


class Expectation(NamedTuple):
    """In percent, from trials in which labelled domains had their labels hidden."""

    expected_accuracy: float
    low: float  # nine such domains in ten should lie between this and `high`
    high: float
    commonest_class_accuracy: float  # of always naming the other domains' commonest class
    beats_commonest_class: bool
    hidden_domains: int

    def describe(self, name: str) -> str:
        which = "a new domain" if name == NEVER_SEEN else repr(name)
        said = (
            f"On {which}, expect about {self.expected_accuracy:.0f}% accuracy, and probably "
            f"{self.low:.0f}% to {self.high:.0f}%."
        )
        if self.beats_commonest_class:
            return said
        return f"{said} That is no better than naming the commonest class: label some of its rows."
