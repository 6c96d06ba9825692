"""Works out how a file's rows are laid out, and reads them as cells by column."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from mdat.errors import UserError
from mdat.table.cells import MAX_CHARACTERS, Cells, Line, unguarded
from mdat.table.columns import (
    NO_DELIMITER,
    Layout,
    Records,
    Shape,
    find_roles,
    find_shape,
    is_prose,
    is_spaced,
)
from mdat.table.nested import dotted_names
from mdat.table.records import (
    FASTTEXT_LABEL,
    fasttext_cells,
    joins_rows,
    json_values,
    quoting_cure,
    split_records,
)
from mdat.table.sheet_cells import Grid
from mdat.table.sources import unpacked_name

DELIMITERS = "\t;,|"
HEAD = 200  # lines that the format, the delimiter and the header are judged by
LINE_BREAKS = "with line breaks inside quotes"
JOINED = (
    "whose quotes join lines that each look like a row; if those quotes are stray, pass --no-quotes"
)


class Reader:
    """What each format does to become cells, and an account of the lines that did not."""

    unit = "line"  # what a row's number counts

    def __init__(self, name: str, encoding: str, layout: Layout) -> None:
        self.name, self.encoding, self.layout = name, encoding, layout
        self.skipped: Counter[str] = Counter()
        self.remarks: Counter[str] = Counter()  # rows that were kept, but are worth a look
        self.first_lines: dict[str, int] = {}  # of the remarks, and of some reasons for skipping
        self.header_line: int | None = None
        self.is_json, self.columns = False, ["text"]
        self.inner: list[str] = []  # fields inside the columns, by their dotted names
        self.form = ""  # how the rows are laid out, unless in delimited fields
        self.types: dict[str, Any] = {}  # of a Parquet file's columns
        self.size: int | None = None  # in rows, if the file says
        self._notes: list[str] = []

    def notes(self) -> list[str]:
        """What else a user should know of the reading, once it is done."""
        notes = list(self._notes)
        for verb, counts in (("skipped:", self.skipped), ("kept", self.remarks)):
            for reason, count in counts.items():
                fact, *cure = reason.split("; ")
                at = self.first_lines.get(reason)
                line = f" (first at {self.unit} {at})" if at else ""
                notes.append("; ".join([f"{count} {verb} {fact}{line}", *cure]))
        return [f"  {note}" for note in notes]

    def _remark(self, remark: str, line: int) -> None:
        self.remarks[remark] += 1
        self.first_lines.setdefault(remark, line)

    def _showing_the_guess(self, lines: Iterator[Line]) -> Iterator[Line]:
        for number, line in lines:
            if not line.isascii():
                self._show_the_guess(self.encoding, f"line {number}", line)
            yield number, line
            if not line.isascii():
                yield from lines

    def _show_the_guess(self, encoding: str, place: str, text: str) -> None:
        odd = re.search(r"[^\0-\x7f]", text)
        shown = text[max(odd.start() - 30, 0) if odd else 0 :][:80].strip()
        self._notes.append(
            f"the encoding {encoding} is a guess; if {place} should not read {shown!r}, "
            "pass --encoding"
        )

    def _open(self, rest: Iterator[Line], live: bool) -> Cells:
        head, size = list[Line](), 0
        for entry in islice(rest, HEAD):
            head.append(entry)
            size += len(entry[1])
            if size > 10 * MAX_CHARACTERS or (live and len(head) == 1 and self._names_text(entry)):
                break
        start = "".join(line[:1000] for _, line in head).lstrip()
        ending = unpacked_name(Path(self.name)).suffix.lower()
        array = bool(re.match(r"\[\s*\{", start)) or (ending == ".json" and start[:1] == "[")
        if array or (re.match(r"\{\s*[\r\n]", start) and '"' in start):
            self.form = "JSON"
            return self._open_json(json_values(chain(head, rest), self.name, array), HEAD)
        if re.match(r'\{\s*["}]', start) or ending == ".jsonl":
            objects = self._objects(chain(head, rest))
            return self._open_json(objects, sum(bool(line.strip()) for _, line in head))
        return self._open_delimited(head, rest, ending)

    def _names_text(self, line: Line) -> bool:
        """Whether a first line is enough: a header or a JSON object, with the text's name in it."""
        name = self.layout.columns.get("text", "")
        named = re.search(
            rf'(^|[{DELIMITERS}"])\s*{re.escape(name)}\s*([{DELIMITERS}"]|$)', line[1], re.I
        )
        return bool(named and name) and not (name.isdecimal() or self.layout.no_header)

    def _open_plain(self, lines: Iterable[Line]) -> Cells:
        self.form = "a text a line"
        return ((number, {"text": line.rstrip("\r\n")}) for number, line in lines)

    def _open_json(self, objects: Cells, judged: int) -> Cells:
        if not (first := list(islice(objects, judged))):
            raise UserError(f"{self.name} is empty")
        self.is_json = True
        self.columns = list(dict.fromkeys(key for _, cells in first for key in cells))
        self.inner = dotted_names(cells for _, cells in first)
        return chain(first, objects)

    def _filled(self, lines: Iterable[Line]) -> Iterator[Line]:
        for number, line in lines:
            if line.strip():
                yield number, line
            else:
                self.skipped["blank"] += 1

    def _objects(self, lines: Iterable[Line]) -> Cells:
        for number, line in self._filled(lines):
            try:
                cells = json.loads(line, strict=False)
            except (ValueError, RecursionError):
                cells = None
            if not isinstance(cells, dict):
                raise UserError(f"{self.name}, line {number}: expected one whole JSON object")
            yield number, cells

    def _open_delimited(self, head: list[Line], rest: Iterator[Line], ending: str) -> Cells:
        delimiters = self.layout.delimiter or DELIMITERS
        if head and (hint := re.fullmatch(r'"?sep=(.)"?\s*', head[0][1])):  # Excel's
            head, delimiters = head[1:], self.layout.delimiter or hint[1]
        parsed = {d: [r for r in self._split(head, d) if "".join(r[1]).strip()] for d in delimiters}
        if not all(parsed.values()):
            raise UserError(f"{self.name} is empty")
        shape, lines = find_shape(parsed, self.layout), chain(head, rest)
        named = self.layout.label_from_name and ending not in (".csv", ".tsv")  # such as .pos
        prose = (named or ending in (".txt", ".text", "")) and is_prose(parsed)
        marked = [bool(FASTTEXT_LABEL.search(line)) for _, line in head if line.strip()]
        leading = any(FASTTEXT_LABEL.match(line) for _, line in head)  # and not just a mention
        fasttext = sum(marked) > len(marked) / 2 or (prose and leading)
        if (fasttext or prose) and not self._is_table(shape, parsed, fasttext):
            if not fasttext:
                return self._open_plain(lines)
            self.form, self.columns = "fastText", ["text", "label"]
            return ((number, fasttext_cells(line)) for number, line in self._filled(lines))
        width = len(shape.names)
        records = self._split(lines, shape.delimiter if width > 1 else NO_DELIMITER, width)
        return self._open_records(records, shape)

    def _split(self, lines: Iterable[Line], delimiter: str, width: int | None = None) -> Grid:
        if self.layout.quotes:
            return split_records(lines, delimiter, width, "'" if self.layout.single_quotes else '"')
        return ((number, line.rstrip("\r\n").split(delimiter)) for number, line in lines)

    def _is_table(self, shape: Shape, parsed: Mapping[str, Records], fasttext: bool) -> bool:
        """For a file that could be a text a line: whether flags or a header say that it is not."""
        if len(parsed) == 1 or set(self.layout.columns.values()) - {"text", "label", ""}:
            return True
        if shape.header_line and FASTTEXT_LABEL.search(" ".join(shape.names)):
            return bool(self.layout.columns)
        try:
            names = [name.strip() for name in shape.names]
            roles = find_roles(names, self.layout, self.name, loosely=False)
        except UserError:
            return not is_spaced(shape.names)
        if "text" not in roles or shape.header_line is None:
            return "text" in roles and not (fasttext and len(shape.names) == 1)
        above = [line for line, _ in parsed[shape.delimiter] if line < shape.header_line]
        on_top = shape.header_line - 1 not in above and len(above) <= 3
        alike = sum(len(fields) == len(shape.names) for _, fields in parsed[shape.delimiter])
        sure = (roles["text"].casefold() == "text" and alike > 1) or not is_spaced(shape.names)
        several = len(shape.names) > 1 and not is_spaced(shape.names)
        return len(roles) > 1 or several or (on_top and sure)

    def _open_records(self, records: Grid, shape: Shape) -> Cells:
        self.header_line, self.columns = shape.header_line, []
        for name in map(str.strip, shape.names):
            while name in self.columns:
                name += "_"
            self.columns.append(name)
        return self._fields(records, shape)

    def _fields(self, records: Grid, shape: Shape) -> Cells:
        width, header_line, delimiter = len(shape.names), shape.header_line or 0, shape.delimiter
        guarded = not self.form and {"prediction", "confidence"} <= set(self.columns)  # our own
        for line, fields in records:
            whole = "".join(map(str, fields))
            if not whole.strip():
                self.skipped["blank"] += 1
            elif line < header_line:
                self.skipped["above the header"] += 1
            elif line == header_line:
                continue
            elif header_line and width > 1 and fields == shape.names:
                self.skipped["the header again"] += 1
            elif len(fields) > width and "".join(fields[width:]).strip():
                cure = quoting_cure(fields, delimiter, width)
                if line == header_line + 1 == 2 and len(fields) == width + 1:
                    cure += "; if the rows begin with a row name, as R's do, name that column too"
                raise UserError(
                    f"{self.name}, line {line}: {len(fields)} fields, not {width}; {cure}"
                )
            else:
                if len(fields) < width:
                    self._remark("with fewer fields than the others", line)
                if not self.form and ("\n" in whole or "\r" in whole):
                    joined = joins_rows(fields[:width], delimiter)
                    self._remark(JOINED if joined else LINE_BREAKS, line)
                fields = [*map(unguarded, fields)] if guarded else fields
                yield line, dict(zip(self.columns, fields + [""] * width, strict=False))
