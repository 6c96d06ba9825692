"""A user's CSV, TSV or JSON Lines file as rows of text, label and domain."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from mdat.errors import UserError
from mdat.files.columns import NO_DELIMITER, USUAL_NAMES, Layout, Shape, find_roles, find_shape
from mdat.files.records import (
    MAX_CHARACTERS,
    Line,
    numbered_lines,
    open_text,
    split_records,
    too_long,
)
from mdat.names import Value

DELIMITERS = "\t;,|"
HEAD = 200  # lines that the format, the delimiter and the header are judged by
Cells = Iterator[tuple[int, dict[str, Any]]]  # line numbers, and values by column


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    text: str
    label: Value | None  # None where the cell is empty, or the column absent
    domain: Value | None


@contextmanager
def open_table(path: Path | None, layout: Layout, plain: bool = False) -> Iterator["Table"]:
    """The file, or standard input for None. `plain` is a text a line, with no other columns."""
    with open_text(path, layout.encoding) as file:
        name = str(path or "standard input")
        yield Table(name, file.encoding, numbered_lines(file, name), layout, plain)


class Table:
    """Iterates once over a file's rows. `skipped` counts the lines that are no rows, by reason."""

    def __init__(
        self, name: str, encoding: str, lines: Iterator[Line], layout: Layout, plain: bool
    ) -> None:
        self.name, self.encoding, self.layout = name, encoding, Layout() if plain else layout
        self.skipped: Counter[str] = Counter()
        self.remarks: Counter[str] = Counter()  # rows that were kept, but are worth a look
        self.header_line: int | None = None
        self.is_json, self.columns = False, ["text"]
        self._cells: Cells = ((number, {"text": line.rstrip("\r\n")}) for number, line in lines)
        if not plain:
            head = list(islice(lines, HEAD))
            start = "".join(line for _, line in head).lstrip()
            if re.match(r"\[\s*\{", start):
                raise UserError(f"{name}, line 1: a JSON array; save it with one object a line")
            self.is_json = bool(re.match(r'\{\s*["}]', start)) or name.lower().endswith(".jsonl")
            self._cells = (self._open_json if self.is_json else self._open_delimited)(head, lines)
        self.where = f"{name}, line {self.header_line or 1}"
        self.roles = find_roles(self.columns, self.layout, self.where)  # each role's column
        self.require("text")

    def __iter__(self) -> Iterator[Row]:
        known = set(self.columns)
        for line, cells in self._cells:
            if not known.issuperset(cells):  # JSON Lines may bring a key late, such as the label
                self.roles = find_roles(list(cells), self.layout, self.where) | self.roles
            text, label, domain = (self._value(line, cells, self.roles.get(r)) for r in USUAL_NAMES)
            if len(text := "" if text is None else str(text)) > MAX_CHARACTERS:
                raise too_long(self.name, line)
            yield Row(line, cells, text, label, domain)

    def require(self, role: str) -> None:
        if role not in self.roles:
            asked = self.layout.columns.get(role)
            found = ", ".join(repr(column[:30]) for column in self.columns[:30])
            raise UserError(
                f"{self.where}: no {role} column{f' {asked!r}' if asked else ''} among {found}; "
                f"give --{role} a name or a number"
                + (", with --no-header if that line is a row" if self.header_line else "")
            )

    def describe(self, rows: int) -> str:
        """How the file was read."""
        roles = ", ".join(f"{role} from {column!r}" for role, column in self.roles.items())
        header = "" if self.header_line or self.is_json else ", no header"
        return f"{self.name} ({self.encoding}{header}): {rows} row{'s' * (rows != 1)}; {roles}"

    def _value(self, line: int, cells: Mapping[str, Any], column: str | None) -> Value | None:
        value = None if column is None else cells.get(column)
        if isinstance(value, list | dict):
            raise UserError(f"{self.name}, line {line}: {column!r} must be one string or number")
        empty = value is None or value != value or not str(value).strip()  # NaN is pandas's gap
        return None if empty else value

    def _open_json(self, head: list[Line], rest: Iterator[Line]) -> Cells:
        first = list(self._objects(head))
        if not first:
            raise UserError(f"{self.name} is empty")
        self.columns = list(dict.fromkeys(key for _, cells in first for key in cells))
        return chain(first, self._objects(rest))

    def _objects(self, lines: Iterable[Line]) -> Cells:
        for number, line in lines:
            if not line.strip():
                self.skipped["blank"] += 1
                continue
            try:
                cells = json.loads(line, strict=False)
            except (ValueError, RecursionError):
                cells = None
            if not isinstance(cells, dict):
                raise UserError(f"{self.name}, line {number}: expected one whole JSON object")
            yield number, cells

    def _open_delimited(self, head: list[Line], rest: Iterator[Line]) -> Cells:
        delimiters = self.layout.delimiter or DELIMITERS
        if head and (hint := re.fullmatch(r'"?sep=(.)"?\s*', head[0][1])):  # Excel's
            head, delimiters = head[1:], self.layout.delimiter or hint[1]
        parsed = {
            delimiter: [r for r in split_records(head, delimiter) if "".join(r[1]).strip()]
            for delimiter in delimiters
        }
        if not all(parsed.values()):
            raise UserError(f"{self.name} is empty")
        shape = find_shape(parsed, self.layout)
        self.header_line, self.columns = shape.header_line, []
        for name in map(str.strip, shape.names):
            while name in self.columns:
                name += "_"
            self.columns.append(name)
        return self._fields(chain(head, rest), shape)

    def _fields(self, lines: Iterator[Line], shape: Shape) -> Cells:
        width, header_line = len(shape.names), shape.header_line or 0
        delimiter = shape.delimiter if width > 1 else NO_DELIMITER
        for line, fields in split_records(lines, delimiter, width):
            if not "".join(fields).strip():
                self.skipped["blank"] += 1
            elif line <= header_line:
                self.skipped.update(["above the header"] * (line < header_line))
            elif header_line and width > 1 and fields == shape.names:
                self.skipped["the header again"] += 1
            elif "".join(fields[width:]).strip():
                raise UserError(
                    f"{self.name}, line {line}: {len(fields)} fields, not {width}; put a text that "
                    f'holds {delimiter!r} in quotes, and double the quotes inside it ("")'
                )
            else:
                if len(fields) < width:
                    self.remarks["with fewer fields than the others"] += 1
                if any("\n" in cell for cell in fields):
                    self.remarks["with line breaks inside quotes"] += 1
                yield line, dict(zip(self.columns, fields + [""] * width, strict=False))
