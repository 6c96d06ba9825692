"""Works out a table's delimiter and header, and which columns are text, label and domain."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    """What is known of a file beforehand; the rest is worked out.

    Columns that are joined to the text have the roles "text2", "text3" and so on.
    """

    columns: dict[str, str] = field(default_factory=dict)  # a name or number by role; "" is none
    no_header: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    trained: dict[str, str] = field(default_factory=dict)  # a model's names, tried first
    trained_header: bool = True
    sheet: str | None = None  # of a workbook: a name, or a number from 1
    unlabelled: str | Sequence[str] | None = None  # a label that stands for none, or several
    quotes: bool = True  # False makes every quote an ordinary character
    lenient: bool = False  # for prediction: cut a long text, and ignore a list of labels
    single_quotes: bool = False  # fields are quoted with ' and not with "
    label_from_name: bool = False  # a file's name is the label of all its rows
    multi_label: str | None = None  # what joins several labels in a cell; "" to work it out
    as_is: Sequence[str] = ()  # "labels", "domains": take these as they are written

    def unlabelled_marks(self) -> dict[str, str]:
        """The labels that stand for none, under the keys that a model keeps them by."""
        if not self.unlabelled:
            return {key: v for key, v in self.trained.items() if flag_of(key) == "unlabelled"}
        several = [self.unlabelled] if isinstance(self.unlabelled, str) else self.unlabelled
        return numbered("unlabelled", several)


class Shape(NamedTuple):
    delimiter: str
    header_line: int | None
    names: list[str]  # with no header: "1", "2" and so on


def flag_of(role: str) -> str:
    return role.rstrip("0123456789")


def numbered(role: str, values: Iterable[str]) -> dict[str, str]:
    """The values as "text", "text2", "text3" and so on."""
    return {f"{role}{n}" if n > 1 else role: value for n, value in enumerate(values, 1)}


def text_roles(roles: Iterable[str]) -> list[str]:
    return sorted((role for role in roles if flag_of(role) == "text"), key=lambda r: (len(r), r))


def find_roles(
    columns: Sequence[str], layout: Layout, where: str, loosely: bool = True
) -> dict[str, str]:
    """The column of each role that has one.

    `loosely`, a text with none of the usual names is the one column whose name holds "text".
    """
    found: dict[str, str] = {}
    for _, role, matches in sorted(_candidates(columns, layout), key=lambda match: match[0]):
        free = [column for column in matches if column not in found.values()]
        if role in found or not (free or role in layout.columns):
            continue
        flag = flag_of(role)
        if not free:
            raise UserError(f"{where}: --{flag} names {matches[0]!r}, and so does another flag")
        found[role] = _only(free, columns, flag, where)
    if list(columns) == ["1"] and not found and "text" not in layout.columns:
        return {"text": "1"}
    if "text" not in found and "text" not in layout.columns:
        named = [name for name in columns if _holds_text(name) and name not in found.values()]
        if parts := text_roles(found):
            found["text"] = found.pop(parts[0])  # the file has only some of a model's text columns
        elif named and loosely:
            found["text"] = _only(named, columns, "text", where)
    return {role: found[role] for role in (*text_roles(found), *USUAL_NAMES) if role in found}


def _only(names: Sequence[str], columns: Sequence[str], flag: str, where: str) -> str:
    if len(names) > 1:
        choices = " or ".join(f"{name!r} ({columns.index(name) + 1})" for name in names)
        raise UserError(f"{where}: the {flag} could be {choices}; choose one with --{flag}")
    return names[0]


def _holds_text(name: str) -> bool:
    """As "Tweet Text" and "data.text" do; "context" and a sentence about texts do not."""
    return len(name.split()) <= 3 and bool(re.search(r"(?i:(?<!con)text)(?![a-z])", name))


def find_shape(parsed: Mapping[str, Records], layout: Layout) -> Shape:
    """`parsed` holds the file's first records that are not blank, as each delimiter splits them."""
    if not layout.no_header and (named := _named_header(parsed, layout)):
        return named
    asked = max((int(c) for c in layout.columns.values() if c.isdecimal()), default=0)
    delimiter, width = _likeliest_delimiter(parsed, several=asked > 1 or len(parsed) == 1)
    records = parsed.get(delimiter) or [(n, [d.join(f)]) for d in parsed for n, f in parsed[d][:1]]
    if layout.trained_header and not layout.no_header:  # the first full record, under any title
        full = (r for r in records if len(r[1]) == width and _is_full(r[1]))
        return Shape(delimiter, *next(full, records[0]))
    # Unlabelled rows may lack their last, empty field, and they may be most of the rows.
    width = max(width, min(asked, max(len(fields) for _, fields in records)))
    return Shape(delimiter, None, [str(number + 1) for number in range(width)])


def _candidates(columns: Sequence[str], layout: Layout) -> Iterator[tuple[int, str, list[str]]]:
    """Every way that a role could match: how unsure it is, the role, and the columns."""
    simple = [_simple(column) for column in columns]
    joined = text_roles(layout.columns if "text" in layout.columns else layout.trained)
    for role, usual in (dict.fromkeys(joined, "") | USUAL_NAMES).items():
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
            groups += [names.split() for names in surest if names]
        for rank, names in enumerate(groups):
            if matches := [c for c, name in zip(columns, simple, strict=True) if name in names]:
                yield rank, role, matches


def _simple(name: str) -> str:
    name = name[:1000]  # any record may be tried as the header, however long its text
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def _named_header(parsed: Mapping[str, Records], layout: Layout) -> Shape | None:
    """The record that best names the columns, if any does."""
    asked = {role: name for role, name in layout.columns.items() if not name.isdecimal()}
    by_name = Layout(asked, trained=layout.trained if layout.trained_header else {})
    likeliest, found = _likeliest_delimiter(parsed), list[_Header]()
    for delimiter, records in parsed.items():
        for line, fields in records[: TITLE_ROWS if layout.trained_header else 1]:
            ranks: dict[str, int] = {}
            for rank, role, _ in sorted(_candidates(fields, by_name)):
                ranks.setdefault(flag_of(role), rank)
            # A lone word such as "Reviews" is a header only if no other delimiter fits the rows.
            alone = len(fields) == 1 and ranks.get("text", 0) > 1
            if ("text" in ranks or len(ranks) > 1) and not (alone and likeliest[0] in "\t;|"):
                merit = _Merit(len(ranks), -ranks.get("text", 9), -line, len(fields))
                texts = (m for _, role, m in _candidates(fields, by_name) if role == "text")
                column = fields.index(next(texts, fields)[0])
                found.append(_Header(merit, Shape(delimiter, line, fields), line, column))
    headers = (one for one in found if not _is_a_row(one, found, parsed, likeliest))
    return best.shape if (best := max(headers, key=lambda one: one.merit, default=None)) else None


class _Merit(NamedTuple):
    """How well a record would do as the header. More is better, and the first field counts most."""

    roles: int  # how many of text, label and domain it names
    sureness: int  # of its name for the text: minus the rank that `_candidates` gives
    height: int  # minus its line
    width: int


class _Header(NamedTuple):
    merit: _Merit
    shape: Shape
    line: int
    column: int  # that of the text


def _is_a_row(
    one: _Header,
    found: Sequence[_Header],
    parsed: Mapping[str, Records],
    likeliest: tuple[str, int],
) -> bool:
    """Whether a record lies inside a table that began above it, and only happens to say "text"."""
    delimiter, _, names = one.shape
    rivals = [o for o in found if o.line < one.line and o.merit.roles >= one.merit.roles]
    if len(names) == 1:
        others = found if one.merit.sureness < -1 else rivals  # "Reviews" may be a title, too
        wide = (o.shape for o in others if not is_spaced(o.shape.names))
        if any((shape.delimiter, len(shape.names)) == likeliest for shape in wide):
            return True
        lines = [line for line, _ in parsed[delimiter] if line < one.line]  # a title is short,
        return bool(rivals) and len(lines) > (1 if one.line - 1 in lines else 3)  # or stands apart
    alike = {line: fields for line, fields in parsed[delimiter] if len(fields) == len(names)}
    above = {
        line
        for line, fields in alike.items()
        if line < one.line and _is_full(fields) and is_spaced(fields) <= is_spaced(names)
    }
    rivals = [other for other in rivals if other.line in above]
    apart = one.line - 1 not in alike and one.line + 1 in alike
    if not above or ((one.merit.roles > 1 or apart) and not rivals):
        return False
    rows = (fields for line, fields in alike.items() if line in above or line > one.line)
    columns = list(zip(*(fields for fields in rows if fields != names), strict=True))
    sizes = [(sum(len(cell.split()) for cell in c), len("".join(c))) for c in columns]
    return (
        not columns
        or sizes[one.column] < max(sizes)  # the texts are in another column
        or any(other.column == one.column for other in rivals)
        or any(map(str.isdecimal, names))
        or any(name and name in columns[n] for n, name in enumerate(names) if n != one.column)
    )


def _is_full(fields: Sequence[str]) -> bool:
    return sum(map(bool, fields)) > len(fields) / 2


def is_spaced(fields: Sequence[str]) -> bool:
    """Whether a space follows a delimiter, as it does in a sentence."""
    return any(field[:1] == " " for field in fields[1:])


def is_prose(parsed: Mapping[str, Records]) -> bool:
    """Whether no delimiter divides most lines in a way that punctuation would not."""
    for delimiter, records in parsed.items():
        split = (f for _, f in records if len(f) > 1 and (delimiter == "\t" or not is_spaced(f)))
        most = max(Counter(map(len, split)).values(), default=0)
        if most > (0.3 if delimiter == "\t" else 0.7) * len(records):
            return False
    return True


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
