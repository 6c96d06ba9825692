"""HTML in which every string is escaped, unless `tag` made it."""

import html
import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

LONG = 16  # lines; a longer table scrolls within the page
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


class Markup(str):
    """Finished HTML. Any operation on it gives a plain string, which would be escaped again."""


class Column(NamedTuple):
    heading: object
    style: str  # one of the letters that `table` takes
    cells: Sequence[object]


def join(*parts: object) -> Markup:
    """Lists and generators are opened, and None is left out."""
    return Markup("".join(map(_rendered, parts)))


def tag(name: str, style: str = "", *children: object, **attributes: object) -> Markup:
    """`style` is its CSS class. An underscore in an attribute's name stands for a hyphen."""
    pairs = ({"class": style} if style else {}) | attributes
    listed = "".join(
        f' {key.replace("_", "-")}="{_escaped(value)}"' for key, value in pairs.items()
    )
    return Markup(f"<{name}{listed}>{join(*children)}</{name}>")


def quoted(text: str, longest: int = 80) -> Markup:
    """A user's words, cut short, and kept from changing the direction of the text around them."""
    return tag("bdi", "", text if len(text) <= longest else text[: longest - 1] + "…")


def named(name: str) -> Markup:
    """A label, domain or file. It is never cut short, as two may differ only at the end."""
    return tag("bdi", "", name)


def share(value: float) -> str:
    """A percentage with its sign."""
    return percent(value) if math.isnan(value) else f"{percent(value)}%"


def percent(value: float, sign: str = "") -> str:
    """The bare figure. With the sign "+", it is a difference in points."""
    if math.isnan(value):
        return "\N{EN DASH}"
    value = round(float(value), 1)
    return (f"{value:{sign}.1f}" if value else "0.0").replace("-", "\N{MINUS SIGN}")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def table(head: Sequence[object], lines: Sequence[Sequence[object]], styles: str) -> Markup:
    """`styles` has a letter a column: row's name, number, interval, text, wide text, or graph.

    On a phone, a row's name and wide text get lines of their own, and graphs are left out.
    """

    def line(kind: str, cells: Sequence[object]) -> Markup:
        return tag("tr", "", (tag(kind, s, cell) for s, cell in zip(styles, cells, strict=True)))

    body = tag("tbody", "", (line("td", cells) for cells in lines))
    whole = tag("table", "", tag("thead", "", line("th", head)), body)
    if len(lines) <= LONG:
        return tag("div", "table", whole, tabindex=0)
    return join(tag("div", "table long", whole, tabindex=0), note(f"{len(lines):,} lines in all."))


def table_of(columns: Sequence[Column]) -> Markup:
    lines = list(zip(*(column.cells for column in columns), strict=True))
    return table([c.heading for c in columns], lines, "".join(c.style for c in columns))


def note(*parts: object) -> Markup:
    return tag("p", "note", *parts)


def _rendered(part: object) -> str:
    if isinstance(part, Markup):
        return part
    if isinstance(part, Iterable) and not isinstance(part, str):
        return join(*part)
    return "" if part is None else _escaped(part)


def _escaped(value: object) -> str:
    return html.escape(UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", str(value)))
