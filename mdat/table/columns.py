"""Works out a table's delimiter and header, and which columns are text, label and domain."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mdat.errors import UserError
from mdat.table.names import Value

# For each role, groups of names from the surest down. The first group with a match decides.
USUAL_NAMES = {
    "text": "text; reviewtext reviewbody sentence content body texts fulltext; "
    "review reviews comment comments message tweet document utterance feedback; description",
    "label": "label; labels class sentiment polarity intent intents emotion; "
    "target y rating stars; category topic",
    "domain": "domain; domains dataset corpus genre; productcategory; category topic; source",
    "verdict": "",
}
NO_ROLES = {"label": "", "domain": ""}  # for a file that is read only for its text
NO_DELIMITER = "\x1f"  # for a file of one column
TITLE_ROWS = 30  # the header is among this many first records
HOLDS_TEXT = re.compile(r"(?i:(?<!con)text)(?![a-z])")
Records = Sequence[tuple[int, list[str]]]  # line numbers and fields


@dataclass(frozen=True)
class Layout:
    """What is known of a file beforehand; the rest is worked out.

    A role's further columns have the roles "text2", "text3" and so on.
    """

    columns: dict[str, str] = field(default_factory=dict)  # a name or number by role; "" is none
    no_header: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    trained: dict[str, str] = field(default_factory=dict)  # how a model's table was read
    trained_header: bool = True
    trained_labels: Sequence[Value] = ()
    sheet: str | None = None  # of a workbook, or the key that a JSON file's rows lie under
    unlabelled: Sequence[Value] | None = None  # labels that stand for none
    quote: str = '"'  # "" makes every quote an ordinary character
    label_from_name: bool = False  # a file's name is the label of all its rows
    multi_label: str | None = None  # what joins several labels in a cell; "" to work it out
    empty_is_none: bool = False  # with several labels, an empty cell says that none applies
    as_is: Sequence[str] = ()  # "labels", "domains", "quotes": take these as they are written


class Shape(NamedTuple):
    delimiter: str
    header_line: int  # 0 with no header
    names: list[str]  # with no header: "1", "2" and so on
    roles: int = 0  # how many of text, label and domain the header names


def flag_of(role: str) -> str:
    return role.rstrip("0123456789")


def numbered(role: str, values: Iterable[object]) -> dict[str, str]:
    """The values as "text", "text2", "text3" and so on."""
    return {f"{role}{n}" if n > 1 else role: str(value) for n, value in enumerate(values, 1)}


def all_of(flag: str, roles: Mapping[str, str]) -> list[str]:
    """The values that `numbered` was given."""
    return [roles[r] for r in sorted(roles, key=lambda r: (len(r), r)) if flag_of(r) == flag]


def find_roles(columns: Sequence[str], layout: Layout, where: str) -> dict[str, str]:
    """The column of each role that has one."""
    found: dict[str, str] = {}
    for _, role, matches in sorted(_candidates(columns, layout), key=lambda match: match[0]):
        free, flag = [name for name in matches if name not in found.values()], flag_of(role)
        if role in found or not (free or role in layout.columns):
            continue
        if not free:
            raise UserError(f"{where}: --{flag} names {matches[0]!r}, and so does another flag")
        if len(free) > 1:
            choices = " or ".join(f"{name!r} ({columns.index(name) + 1})" for name in free)
            raise UserError(f"{where}: the {flag} could be {choices}; choose one with --{flag}")
        found[role] = free[0]
    if "text" not in layout.columns and (texts := all_of("text", found)):  # maybe a model's later
        return numbered("text", texts) | {r: n for r, n in found.items() if flag_of(r) != "text"}
    return found


def _candidates(columns: Sequence[str], layout: Layout) -> Iterator[tuple[int, str, list[str]]]:
    """Every way that a role could match: how unsure it is, the role, and the columns."""
    simple, free = [*map(simplified, columns)], set(USUAL_NAMES) - set(layout.columns)
    known = {r: name for r, name in layout.trained.items() if flag_of(r) in free} | layout.columns
    for role in dict.fromkeys([*USUAL_NAMES, *known]):
        asked, name = role in layout.columns, known.get(role)
        if name == "":
            continue
        if asked and name and name.isdecimal() and 1 <= int(name) <= len(columns):
            yield -2, role, [columns[int(name) - 1]]
        elif name and name in columns and not (asked and f"{name}_" in columns):
            yield -1 - asked, role, [name]
        # New text often comes without its label, and then "category" is not the label.
        usual = USUAL_NAMES.get(role, "").split(";")
        usual = usual[:2] if layout.trained and role != "text" else usual
        groups = [[simplified(name)] if name else [], *([] if asked else map(str.split, usual))]
        for rank, names in enumerate(groups):
            if matches := [c for c, each in zip(columns, simple, strict=True) if each in names]:
                yield rank, role, matches
    # Failing all those, "Tweet Text" or "data.text"; not "context", or a sentence about texts.
    loose = [name for name in columns if len(name.split()) < 4 and HOLDS_TEXT.search(name)]
    if "text" in free and (loose or list(columns) == ["1"]):
        yield 9, "text", loose or ["1"]


def simplified(name: str) -> str:
    name = name[:1000]  # any record may be tried as the header, however long its text
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def find_shape(parsed: Mapping[str, Records], layout: Layout) -> Shape:
    """`parsed` holds the first records that are not blank, as each delimiter splits them.

    The header is the record that names most roles; failing that, the first of full width.
    """
    asked = max((int(name) for name in layout.columns.values() if name.isdecimal()), default=0)
    delimiter, width = regular_delimiter(parsed, surely=asked > 1 or len(parsed) == 1)
    if not layout.no_header and (named := [*_named_headers(parsed, layout)]):
        return max(named, key=lambda found: found[0])[1]
    records = parsed.get(delimiter) or [(n, [d.join(f)]) for d in parsed for n, f in parsed[d][:1]]
    if layout.trained_header and not layout.no_header:
        full = (each for each in records if len(each[1]) == width and _is_full(each[1]))
        return Shape(delimiter, *next(full, records[0]))
    # Unlabelled rows may lack their last, empty field, and they may be most of the rows.
    width = max(width, min(asked, max(len(fields) for _, fields in records)))
    return Shape(delimiter, 0, [str(number + 1) for number in range(width)])


def _named_headers(parsed: Mapping[str, Records], layout: Layout) -> Iterator[tuple[tuple, Shape]]:
    """Each record that names the text, or two roles, with its merit. More is better."""
    asked = {role: name for role, name in layout.columns.items() if not name.isdecimal()}
    by_name = Layout(asked, trained=layout.trained if layout.trained_header else {})
    tried = TITLE_ROWS if layout.trained_header else 1
    divided = regular_delimiter(parsed)[1] > 1
    for delimiter, records in parsed.items():
        for place, (line, fields) in enumerate(records[:tried]):
            matches = sorted(m for m in _candidates(fields, by_name) if m[0] < 9)
            roles, below = len({flag_of(role) for _, role, _ in matches}), records[place + 1 :]
            rank, _, (text, *_) = next((m for m in matches if m[1] == "text"), (9, "", [""]))
            cells = zip(*(f for _, f in below), strict=False) if text else ()
            sizes = [*map(len, map("".join, cells))]
            is_longest = bool(sizes) and sizes.index(max(sizes)) == fields.index(text)
            # A lone "Reviews" above columns is a title, and a later "text" may be just a cell.
            lone = len(fields) == 1 and divided and (rank > 1 or place > 0)
            if roles > 1 or (text and not lone and (place == 0 or is_longest)):
                close = not below or below[0][0] == line + 1
                wide = len(fields) > 1 and _is_full(fields)
                merit = roles, wide and not is_spaced(fields), close, -line, wide
                yield merit, Shape(delimiter if fields[1:] else NO_DELIMITER, line, fields, roles)


def regular_delimiter(parsed: Mapping[str, Records], surely: bool = False) -> tuple[str, int]:
    """The delimiter that splits the most records into one number of fields, and that number.

    `surely`, the file is known to have more than one column.
    """
    found = [(0.0, NO_DELIMITER, 1)]
    for delimiter, records in parsed.items():
        for width, count in Counter(len(f) for _, f in records if len(f) > 1).most_common(1):
            # Commas are common in text, so they must be regular to count; a tab need not be.
            if count >= (0.1 if delimiter == "\t" or surely else 0.7) * len(records):
                found.append((count / len(records), delimiter, width))
    return max(found, key=lambda each: each[0])[1:]


def _is_full(fields: Sequence[str]) -> bool:
    return sum(map(bool, fields)) > len(fields) / 2


def is_spaced(fields: Sequence[str]) -> bool:
    """Whether a space follows a delimiter, as it does in a sentence."""
    return any(field[:1] == " " for field in fields[1:])
