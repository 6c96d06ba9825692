"""Delimited lines as records, through `csv`, in the one style of quoting that fits the file."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from mdat.errors import UserError
from mdat.table.columns import Layout, Records, Shape, is_spaced
from mdat.table.sources import MAX_LINE, Lines

MAX_ROWS = 5_000_000  # for training


def first_records(head: list[str], delimiter: str, quote: str) -> Records:
    """Those that are not blank, read loosely: only to find the delimiter and the header."""
    csv.field_size_limit(MAX_LINE)
    reader, line, found = csv.reader(head, **_dialect(delimiter, quote)), 1, []
    for fields in reader:
        if "".join(fields).strip():
            found.append((line, fields))
        line = reader.line_num + 1
    return found


def read_records(lines: Lines, shape: Shape, layout: Layout) -> tuple[Iterator, int, str]:
    """Numbered records, how many there are (0 for a pipe), and the style of their quotes.

    A style fits if it reads the whole file, or a pipe's start, with no row too wide or swallowed.
    """
    top = "".join(lines.head[max(shape.header_line - 1, 0) :][:1])
    styles = ["doubled", "escaped"] if layout.quote else ["ordinary"]
    if layout.quote and len(shape.names) > 1 and "quotes" not in layout.as_is:
        styles += [] if shape.header_line and layout.quote in top else ["stray"]
        styles += ["doubled, though two lines look like rows"]
    padded = is_spaced(shape.names) or bool(re.search(r'[,;|] +"', top))  # as in `a, "b, c"`
    whole = lines.is_file and not lines.live
    tried = lines if whole else lines.head
    for style in styles:
        with suppress(UserError):
            records = _records(tried, lines.name, shape, layout, style, padded)
            size = sum(map(bool, islice(records, MAX_ROWS + shape.header_line + 1)))
            break
    else:  # the rows before the bad one are read, and then it is named
        style, size = styles[-1] if len(styles) > 2 else styles[0], 0
    size = (size - shape.header_line) * whole
    return _records(lines, lines.name, shape, layout, style, padded), max(size, 0), style


def _dialect(delimiter: str, quote: str) -> dict[str, Any]:
    quoting = {"quotechar": quote} if quote else {"quoting": csv.QUOTE_NONE}
    return {"delimiter": delimiter, **quoting}


def _records(
    lines: Iterable[str], name: str, shape: Shape, layout: Layout, style: str, padded: bool
) -> Iterator[tuple[int, list[str]]]:
    quote, width, line = "" if style == "stray" else layout.quote, len(shape.names), 1
    if style == "escaped":  # Spark's. The `escapechar` of `csv` would drop every other backslash
        escape = re.compile(rf"\\([{quote}\\])")
        lines = (escape.sub(lambda m: m[1] * (1 + (m[1] == quote)), each) for each in lines)
    dialect = _dialect(shape.delimiter, quote)
    reader = csv.reader(lines, strict=True, skipinitialspace=padded, **dialect)
    few = MAX_LINE if "quotes" in layout.as_is else 2 if "though" in style else 1
    stray = "if a quote there is an ordinary character, pass --no-quotes"
    try:
        for fields in reader:
            if len(fields) != width and line > shape.header_line and "".join(fields).strip():
                if "".join(fields[width:]).strip() or (style == "stray" and len(fields) < width):
                    raise UserError(f"{name}, line {line}: {_too_wide(fields, shape, line)}")
            elif reader.line_num > line and _rows_inside(fields, shape) > few:
                raise UserError(
                    f"{name}, line {line}: quotes join the lines up to {reader.line_num}, which "
                    f"each look like a row; {stray}; if they are one row, pass --as-is quotes"
                )
            yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}, line {line}: a quote is not closed where its field ends ({error}); double "
            f"the quotes inside a quoted text, or, {stray}"
        ) from None


def _rows_inside(fields: list[str], shape: Shape) -> int:
    """How many whole rows a record of several lines would be if its quotes were stray, or 0."""
    if len(fields) < 2 or any(field != field.strip("\r\n") for field in fields):
        return 0  # a stray quote stands beside a word, and not at the end of a line
    whole = shape.delimiter.join(fields)
    rows = [row.split(shape.delimiter) for row in re.split(r"[\r\n]+", whole)]
    alike = (len(row) == len(fields) and is_spaced(row) <= is_spaced(fields) for row in rows)
    return len(rows) * all(alike)


def _too_wide(fields: list[str], shape: Shape, line: int) -> str:
    cause, width = f"{len(fields)} fields, not {len(shape.names)}", len(shape.names)
    singly = csv.reader([shape.delimiter.join(fields)], **_dialect(shape.delimiter, "'"))
    if not re.search(r"[\r\n]", "".join(fields)) and len(next(singly)) == width:
        return f"{cause}; its text is in single quotes, so pass --single-quotes"
    named = "; if rows begin with a row name, as R's do, name that column too" if line == 2 else ""
    return f'{cause}; put a text that holds {shape.delimiter!r} in quotes, with "" for "{named}'
