"""Works out a table's delimiter and header, and which columns are text, label and domain."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mdat.errors import UserError

# For each role, groups of names from the surest down. The first group with a match decides.
USUAL_NAMES = {
    "text": "text; reviewtext reviewbody sentence content body texts fulltext; "
    "review reviews comment comments message tweet document utterance feedback; description",
    "label": "label; labels class sentiment polarity intent emotion; target y rating stars; "
    "category topic",
    "domain": "domain; domains dataset corpus genre; productcategory; category topic; source",
}
NO_DELIMITER = "\x1f"  # for a file of one column
TITLE_ROWS = 30  # the header is among this many first records
Records = Sequence[tuple[int, list[str]]]  # line numbers and fields


@dataclass(frozen=True)
class Layout:
    """What is known of a file beforehand; the rest is worked out."""

    columns: dict[str, str] = field(default_factory=dict)  # a name or number by role; "" is none
    no_header: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    trained: dict[str, str] = field(default_factory=dict)  # a model's names, tried first
    trained_header: bool = True


class Shape(NamedTuple):
    delimiter: str
    header_line: int | None
    names: list[str]  # with no header: "1", "2" and so on


def find_roles(columns: Sequence[str], layout: Layout, where: str) -> dict[str, str]:
    """The column of each role that has one."""
    found: dict[str, str] = {}
    for _, role, matches in sorted(_candidates(columns, layout), key=lambda match: match[0]):
        free = [column for column in matches if column not in found.values()]
        if role in found or not (free or role in layout.columns):
            continue
        if not free:
            raise UserError(f"{where}: --{role} names {matches[0]!r}, and so does another flag")
        if len(free) > 1:
            choices = " or ".join(f"{name!r} ({columns.index(name) + 1})" for name in free)
            raise UserError(f"{where}: the {role} could be {choices}; choose one with --{role}")
        found[role] = free[0]
    if list(columns) == ["1"] and not found and "text" not in layout.columns:
        return {"text": "1"}
    return {role: found[role] for role in USUAL_NAMES if role in found}


def find_shape(parsed: Mapping[str, Records], layout: Layout) -> Shape:
    """`parsed` holds the file's first records that are not blank, as each delimiter splits them."""
    if not layout.no_header and (named := _named_header(parsed, layout)):
        return named
    asked = max((int(c) for c in layout.columns.values() if c.isdecimal()), default=0)
    delimiter, width = _likeliest_delimiter(parsed, several=asked > 1 or len(parsed) == 1)
    records = parsed.get(delimiter) or [(n, [d.join(f)]) for d in parsed for n, f in parsed[d][:1]]
    if layout.trained_header and not layout.no_header:  # the first full record, under any title
        full = (r for r in records if len(r[1]) == width and sum(map(bool, r[1])) > width / 2)
        return Shape(delimiter, *next(full, records[0]))
    # Unlabelled rows may lack their last, empty field, and they may be most of the rows.
    width = max(width, min(asked, max(len(fields) for _, fields in records)))
    return Shape(delimiter, None, [str(number + 1) for number in range(width)])


def _candidates(columns: Sequence[str], layout: Layout) -> Iterator[tuple[int, str, list[str]]]:
    """Every way that a role could match: how unsure it is, the role, and the columns."""
    simple = [_simple(column) for column in columns]
    for role, usual in USUAL_NAMES.items():
        asked = layout.columns.get(role, "")
        known = layout.columns.get(role, layout.trained.get(role))
        if asked.isdecimal() and 1 <= int(asked) <= len(columns):
            yield -2, role, [columns[int(asked) - 1]]
        elif known in columns and known and f"{known}_" not in columns:
            yield -2 if asked else -1, role, [known]
        groups = [[_simple(known)] if known else []]
        if role not in layout.columns and known != "":
            # New text often comes without its label, and then "category" is not the label.
            surest = usual.split(";")[: 2 if layout.trained and role != "text" else None]
            groups += [names.split() for names in surest]
        for rank, names in enumerate(groups):
            if matches := [c for c, name in zip(columns, simple, strict=True) if name in names]:
                yield rank, role, matches


def _simple(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def _named_header(parsed: Mapping[str, Records], layout: Layout) -> Shape | None:
    """The record that best names the columns, if any does."""
    asked = {role: name for role, name in layout.columns.items() if not name.isdecimal()}
    by_name = Layout(asked, trained=layout.trained if layout.trained_header else {})
    best: tuple[tuple[int, ...], Shape | None] = ((), None)
    for delimiter, records in parsed.items():
        for line, fields in records[: TITLE_ROWS if layout.trained_header else 1]:
            ranks: dict[str, int] = {}
            for rank, role, _ in _candidates(fields, by_name):
                ranks.setdefault(role, rank)
            # A lone word such as "Reviews" is a header only if no other delimiter fits the rows.
            alone = len(fields) == 1 and ranks.get("text", 0) > 1
            if alone and _likeliest_delimiter(parsed)[0] in "\t;|":
                continue
            merit = len(ranks), -ranks.get("text", 9), -line, len(fields)
            if ("text" in ranks or len(ranks) > 1) and merit > best[0]:
                best = merit, Shape(delimiter, line, fields)
    return best[1]


def _likeliest_delimiter(parsed: Mapping[str, Records], several: bool = False) -> tuple[str, int]:
    """The delimiter that splits the most records into one number of fields, and that number.

    `several` says that the file is known to have more than one column.
    """
    best, best_share = (NO_DELIMITER, 1), 0.0
    for delimiter, records in parsed.items():
        widths = Counter(len(fields) for _, fields in records if len(fields) > 1)
        for width, count in widths.most_common(1):
            share = count / len(records)
            # Commas are common in text, so they must be regular to count; a tab need not be.
            needed = 0.1 if delimiter == "\t" or several else 0.7
            if share >= needed and share > best_share:
                best, best_share = (delimiter, width), share
    return best
