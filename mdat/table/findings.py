"""A user's rows on their way to a table, and what is found in them on the way.

Findings are values, which a command or an estimator puts into its own words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mdat.errors import UserError
from mdat.table.columns import Layout

Option = tuple[str, str, str]  # a reading of the data; its flag; and its parameter in Python, or ""
LABELS_AS_IS = "to take the labels as they are", "--as-is labels", "as_is='labels'"
DOMAINS_AS_IS = "to take the domains as they are", "--as-is domains", "as_is='domains'"


class Finding(NamedTuple):
    fact: str
    options: Sequence[Option] = ()
    advice: bool = False  # worth a warning; otherwise it only says what was done

    def for_command(self) -> str:
        return self.fact + "".join(f"; {when}, pass {flag}" for when, flag, _ in self.options)

    def for_python(self) -> str:
        return self.fact + "".join(f"; {when}, pass {own}" for when, _, own in self.options if own)


class Ambiguous(UserError):
    """The data has several readings, and cannot settle which is meant."""

    def __init__(self, fact: str, *options: Option) -> None:
        self.finding = Finding(fact, options)
        super().__init__(self.finding.for_command())


@dataclass
class Given:
    """Rows as they were read, by column. The checks mend them in place."""

    layout: Layout
    known_domains: Sequence[str]  # of the model that they are added to
    whole: str  # the name of the domain, if there turns out to be only one
    texts: list[str] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)  # at first, as `as_label` gives them
    domains: list[Any] = field(default_factory=list)
    tested: list[bool] = field(default_factory=list)
    places: list[tuple] = field(default_factory=list)  # file, line, and how `--next` picked it
    tops: list[int] = field(default_factory=list)  # the rows that come right under a header
    guessed: set[str] = field(default_factory=set)  # the domains that are named after a file
    columns: dict[str, str] = field(default_factory=dict)  # for the model to remember
    findings: list[Finding] = field(default_factory=list)

    @property
    def own(self) -> int:
        """How many rows are not the test's, which come last."""
        return len(self.texts) - sum(self.tested)

    def keep(self, rows: Sequence[int]) -> None:
        columns: list[list] = [self.texts, self.labels, self.domains, self.tested, self.places]
        for column in columns:
            column[:] = [column[row] for row in rows]

    def place(self, row: int) -> str:
        return "{}, line {}".format(*self.places[row]) if self.places else f"row {row}"

    def say(self, fact: str, *options: Option, advice: bool = False) -> None:
        self.findings.append(Finding(fact, options, advice))
