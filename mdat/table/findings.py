"""What reading a table found, as values that a command or an estimator puts into its own words."""

from collections.abc import Sequence
from typing import NamedTuple

from mdat.errors import UserError


class Option(NamedTuple):
    """One reading of the data, and how each kind of user asks for it."""

    when: str
    flag: str
    parameter: str = ""  # of mdat.Classifier, if there is one


class Finding(NamedTuple):
    fact: str
    options: Sequence[Option] = ()
    advice: bool = False  # worth a warning; otherwise it only says what was done

    def for_command(self) -> str:
        return "; ".join([self.fact, *(f"{o.when}, pass {o.flag}" for o in self.options)])

    def for_python(self) -> str:
        cures = (f"{o.when}, pass {o.parameter}" for o in self.options if o.parameter)
        return "; ".join([self.fact, *cures])


class Ambiguous(UserError):
    """The data has several readings, and cannot settle which is meant."""

    def __init__(self, fact: str, *options: Option) -> None:
        self.finding = Finding(fact, options)
        super().__init__(self.finding.for_command())
