"""Each format of text as numbered rows of cells: delimited, JSON, fastText, or a text a line."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mdat.errors import UserError, some_of
from mdat.table.cells import DEEPEST
from mdat.table.columns import NO_DELIMITER, Layout, Shape, find_shape, is_spaced, regular_delimiter
from mdat.table.delimited import first_records, read_records
from mdat.table.sources import Lines, unpacked_name

HEAD = 200  # rows that the format, the header and the columns are judged by
FASTTEXT_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+),?")
Cells = Iterator[tuple[int, Any]]  # line numbers, and rows: by column name, or lists by place


@dataclass
class Source:
    """What a format tells of its file, and an account of the lines that were no ordinary rows."""

    name: str
    layout: Layout
    form: str = ""  # how it was read
    unit: str = "line"  # what a row's number counts
    header_line: int = 0
    size: int = 0  # in rows, if that is known beforehand
    is_json: bool = False
    types: dict[str, Any] = field(default_factory=dict)  # of a Parquet file's columns
    columns: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    counted: dict[str, list[int]] = field(default_factory=dict)  # how many rows, and the first

    def count(self, what: str, line: int) -> None:
        self.counted.setdefault(what, [0, line])[0] += 1

    def notes(self) -> list[str]:
        said = "{1} {0} (first at {3} {2})".format
        return self.remarks + [said(what, *rows, self.unit) for what, rows in self.counted.items()]

    def show_guess(self, lines: Lines) -> None:
        for number, line in enumerate(lines, 1):
            if odd := re.search(r"[^\0-\x7f]", line):
                shown = line[max(odd.start() - 30, 0) :][:80].strip()
                said = f"the encoding {lines.encoding} is a guess; if line {number} should not read"
                return self.remarks.append(f"{said} {shown!r}, pass --encoding")

    def under_header(self, records: Iterable[tuple[int, list]], shape: Shape) -> Cells:
        """The rows, as lists of the header's width. A repeated name gets an underscore."""
        self.header_line, self.columns = top, names = shape.header_line, list[str]()
        for name in (name.strip().strip('"') for name in shape.names):
            while name in names:
                name += "_"
            names.append(name)
        stripped = [name.strip() for name in shape.names]
        width, again = len(names), (shape.names, stripped) if top and names[1:] else ()
        for line, fields in records:
            if not (fields and (str(fields[0]).strip() or "".join(map(str, fields)).strip())):
                self.count("skipped: blank", line)
            elif line > top and fields not in again:
                if len(fields) < width:
                    self.count("kept with fewer fields than the others", line)
                yield line, fields if len(fields) == width else (fields + [""] * width)[:width]
            elif line != top:
                self.count("skipped: " + ("a title" if line < top else "the header again"), line)


def text_rows(source: Source, lines: Lines) -> Cells:
    """The first lines tell the format; the file's ending only settles doubts."""
    layout, head, source.form = source.layout, lines.head[:HEAD], lines.encoding
    ending = unpacked_name(Path(source.name)).suffix.lower()
    if lines.guessed:
        source.show_guess(lines)
    filled = [line for line in head if line.strip()]
    start = "".join(line[:1000] for line in filled[:3]).lstrip()
    if layout.delimiter == NO_DELIMITER or not (filled or lines.path):
        return _lines(source, lines, fasttext=False)
    if re.match(r'\[\s*\{|\{\s*["}]', start) or (filled and "json" in ending):
        source.is_json = True
        return _json_rows(source, lines, filled)
    hint = re.match(r'"?sep=(.)"?\s*$', "".join(head[:1]))  # Excel's
    head[:1] = ["\n"] if hint else head[:1]
    delimiters = layout.delimiter or (hint[1] if hint else "\t;,|")
    parsed = {each: first_records(head, each, layout.quote) for each in delimiters}
    if not all(parsed.values()):
        raise UserError(f"{source.name} is empty")
    shape = find_shape(parsed, layout)
    flagged = len(parsed) == 1 or bool(set(layout.columns.values()) - {"text", "label", ""})
    if not (flagged or _is_header(shape, head, lines, layout)):
        loose = ending in (".txt", ".text", "") or (layout.label_from_name and ending[2:] != "sv")
        prose = loose and not (_is_divided(parsed) and (lines.path or len(filled) > 2))
        marked = sum(bool(FASTTEXT_LABEL.search(line)) for line in filled) > len(filled) / 2
        if prose or marked:
            return _lines(source, lines, marked or any(map(FASTTEXT_LABEL.match, filled)))
    records, source.size, style = read_records(lines, shape, layout)
    source.form += ", no header" * (not shape.header_line)
    if style == "stray":
        said = "some quotes are stray, so all are ordinary characters; if not, pass --as-is quotes"
        source.remarks.append(said)
    return source.under_header(records, shape)


def _is_header(shape: Shape, head: list[str], lines: Lines, layout: Layout) -> bool:
    """Whether it is surely one, and no text that happens to say "feedback"."""
    on_top = not "".join(head[: shape.header_line - 1]).strip()
    sure = shape.names[1:] or lines.path or shape.names[0] in ("text", layout.trained.get("text"))
    return shape.roles > 1 or bool(shape.roles and on_top and sure and not is_spaced(shape.names))


def _is_divided(parsed: dict[str, Any]) -> bool:
    """Whether a delimiter divides most lines in a way that punctuation would not."""
    for delimiter, records in parsed.items():
        unspaced = [(n, f[:1] if is_spaced(f) and delimiter != "\t" else f) for n, f in records]
        if regular_delimiter({delimiter: unspaced})[1] > 1:
            return True
    return False


def _lines(source: Source, lines: Lines, fasttext: bool) -> Cells:
    """For fastText, every word that starts with `__label__` is a label, wherever it stands."""
    source.form += ", fastText" if fasttext else ", a text a line"
    source.columns = ["text", "label"] if fasttext else ["text"]
    source.size = sum(map(bool, map(str.strip, lines))) if lines.is_file else 0
    for number, line in enumerate(lines, 1):
        if not fasttext:
            yield number, [line.rstrip("\r\n")]
        elif line.strip():
            parts = FASTTEXT_LABEL.split(line)
            text, labels = " ".join(filter(None, map(str.strip, parts[::2]))), parts[1::2]
            yield number, [text, labels if labels[1:] else "".join(labels) or None]


def _json_rows(source: Source, lines: Lines, filled: list[str]) -> Cells:
    """JSON Lines are read as they come. Any other JSON is one document, and is held whole."""
    first = _object(filled[0])
    if first is not None and (filled[1:] or _rows_in(first, source) == [first]):
        source.size = sum(map(bool, map(str.strip, lines))) if lines.is_file else 0
        for number, line in enumerate(lines, 1):
            if line.strip() and (cells := _object(line)) is None:
                raise UserError(f"{source.name}, line {number}: expected one whole JSON object")
            if line.strip():
                yield number, cells or {}
        return
    source.form, source.unit = f"{source.form}, JSON", "row"
    text, values, at, gap = "".join(lines), [], 0, re.compile(r"[^\s,]")
    while found := gap.search(text, at):  # `jq` writes one value after another
        try:
            value, at = json.JSONDecoder(strict=False).raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            raise UserError(f"{source.name}: not whole JSON ({error})") from None
        values.append(value)
    rows = values if values[1:] else _rows_in(values[0], source)
    source.size = len(rows)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict | str):
            raise UserError(f"{source.name}, row {number}: expected one whole JSON object")
        yield number, row if isinstance(row, dict) else {"text": row}


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _rows_in(value: Any, source: Source) -> list:
    """A list as it is; one of pandas's layouts; or the one list of texts' objects under a key."""

    def has_text(keys: Iterable[str]) -> bool:
        return bool(find_shape({",": [(1, [*map(str, keys), ""])]}, source.layout).roles)

    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if has_text(key for key, inner in value.items() if isinstance(inner, str)):
        return [value]
    if type(value.get("columns")) is list and {*map(type, value.get("data") or [0])} == {list}:
        return [dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]]
    if lists := dict(_lists(value, "", 0)):
        wanted = source.layout.sheet
        keys = [key for key in lists if (key == wanted if wanted else has_text(lists[key][0]))]
        if len(keys := keys or ([] if wanted else [*lists])) != 1:
            choices = some_of([*map(repr, keys or lists)])
            raise UserError(f"{source.name} has rows under {choices}; choose one with --sheet")
        source.form += f", under {keys[0]!r}" * (source.unit == "row")
        return lists[keys[0]]
    columns: dict = {n: dict(enumerate(v)) if type(v) is list else v for n, v in value.items()}
    if not all(isinstance(inner, dict) for inner in columns.values()):
        return [value]
    if not has_text(columns) and any(map(has_text, [*columns.values()][:1])):
        return [*columns.values()]  # by row, and not by column
    places = dict.fromkeys(place for column in columns.values() for place in column)
    return [{name: column.get(place) for name, column in columns.items()} for place in places]


def _lists(value: Any, name: str, depth: int) -> Iterator[tuple[str, list]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield name[1:], value
    elif isinstance(value, dict) and depth < DEEPEST:
        for key in (key for key in value if not key.isdecimal()):  # those are pandas's rows
            yield from _lists(value[key], f"{name}.{key}", depth + 1)
