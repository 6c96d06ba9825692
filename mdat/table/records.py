"""Lines of text as records: delimited fields, JSON objects, or fastText's labelled lines."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mdat.errors import UserError
from mdat.table.cells import MAX_CHARACTERS, MAX_LINE, Cells, Line
from mdat.table.columns import is_spaced

MAX_QUOTED = 20 * MAX_CHARACTERS  # how far on a closing quote is looked for
FASTTEXT_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+),?")
Reading = tuple[list[str], int]  # a record's fields, and how many lines it takes


def split_records(
    lines: Iterable[Line], delimiter: str, width: int | None = None, quote: str = '"'
) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number, and its fields, of which `width` are expected.

    Proper quoting is honoured, line breaks included, with quotes doubled or behind a backslash.
    Where a record's quoting is not proper, its quotes are ordinary characters, so a stray one
    cannot swallow the rows after it.
    """
    csv.field_size_limit(MAX_LINE)
    quoted = _Quoted(iter(lines), delimiter, width, quote)
    while entry := quoted.ahead.popleft() if quoted.ahead else next(quoted.source, None):
        number, line = entry[0] - quoted.returns, entry[1]
        fields = line.rstrip("\r\n").split(delimiter)
        if quote in line:
            fields = quoted.fields(entry) or [
                f[1:-1] if len(f) > 1 and f[0] == f[-1] == quote else f for f in fields
            ]
        yield number, fields


class _Quoted:
    """Tries `csv` on a record in each style of quoting, looking ahead for the closing quote."""

    def __init__(
        self, source: Iterator[Line], delimiter: str, width: int | None, quote: str
    ) -> None:
        self.source, self.delimiter, self.width, self.quote = source, delimiter, width, quote
        self.ahead = deque[Line]()
        self.returns = 0  # bare carriage returns in the texts so far, which end no line of the file
        self.failed_at: dict[str, int] = {}  # by style, the line on which the last search ended

    def fields(self, first: Line) -> list[str] | None:
        best = self._read(first, "plain")
        if not (best and self.width and self._fits(best)):
            best = self._read(first, "padded") or best  # for `a, "b, c"`
        if not (best and self._fits(best)) or (best[1] > 1 and "\\" + self.quote in first[1]):
            escaped = self._read(first, "escaped")
            if escaped and self._fits(escaped):
                better = not (best and self._fits(best)) or escaped[1] < best[1]
                best = escaped if better else best
        spanned = [first, *(self.ahead.popleft() for _ in range(best[1] - 1 if best else 0))]
        if not spanned[-1][1].endswith("\r"):  # unless the file's rows end so too
            self.returns += sum(line.endswith("\r") for _, line in spanned)
        return best[0] if best else None

    def _fits(self, reading: Reading) -> bool:
        extra = reading[0][self.width :] if self.width else []
        return not any(extra) and not any(field[:2] == " " + self.quote for field in reading[0])

    def _read(self, first: Line, style: str) -> Reading | None:
        spanned: list[Line] = []

        def lines() -> Iterator[str]:
            for entry in self._from(first, style):
                spanned.append(entry)
                yield _double_quotes(entry[1], self.quote) if style == "escaped" else entry[1]

        reader = csv.reader(
            lines(),
            delimiter=self.delimiter,
            quotechar=self.quote,
            strict=True,
            skipinitialspace=style == "padded",
        )
        try:
            fields = next(reader)
        except csv.Error:
            fields = None
        if fields is None or (self.delimiter == "\t" and _are_whole_rows(spanned, self.width)):
            self.failed_at[style] = max(self.failed_at.get(style, 0), spanned[-1][0])
            return None
        return fields, len(spanned)

    def _from(self, first: Line, style: str) -> Iterator[Line]:
        yield first
        if first[0] < self.failed_at.get(style, 0):
            return  # inside quotes here, as the last search was: this one would fail as it did
        size = 0
        for entry in self.ahead:
            size += len(entry[1])
            yield entry
        while size < MAX_QUOTED and (more := next(self.source, None)):
            size += len(more[1])
            self.ahead.append(more)
            yield more


def _double_quotes(line: str, quote: str) -> str:
    """Spark's escapes as CSV's. The `escapechar` of `csv` would drop every other backslash too."""
    return re.sub(rf"\\([{quote}\\])", lambda m: quote + quote if m[1] == quote else "\\", line)


def _are_whole_rows(lines: list[Line], width: int | None) -> bool:
    """Text seldom holds tabs: lines that each have a row's worth are rows, between stray quotes."""
    tabs = [line.count("\t") for _, line in lines if line.strip()]
    return len(tabs) > 1 and set(tabs) == {width - 1 if width else tabs[0]} and tabs[0] > 0


def joins_rows(fields: Sequence[str], delimiter: str) -> bool:
    """Whether a record of several lines would be as many whole rows, if its quotes were stray."""
    if len(fields) < 2 or any(field != field.strip("\r\n") for field in fields):
        return False  # a stray quote stands beside a word, and not at the end of a line
    rows = [line.split(delimiter) for line in re.split(r"[\r\n]+", delimiter.join(fields))]
    return all(len(row) == len(fields) and is_spaced(row) <= is_spaced(fields) for row in rows)


def quoting_cure(fields: Sequence[str], delimiter: str, width: int) -> str:
    """What to do about a record with more than `width` fields."""
    line = delimiter.join(fields)
    _, singly = next(split_records([(1, line)], delimiter, width, "'"))
    if len(singly) == width:
        return "its text is in single quotes, so pass --single-quotes"
    cure = f'put a text that holds {delimiter!r} in quotes, and double the quotes inside it ("")'
    return f"{cure}, with no backslash before either" if "\\" in line else cure


def json_values(lines: Iterator[Line], name: str, array: bool) -> Cells:
    """The objects of an array, or objects that each take several lines. A string is a text."""
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"[\s,]*")
    text, at, number = "", 0, 1
    expected = "[" if array else ""  # the bracket that is still to come

    def extend() -> bool:
        """Double what is held, so that a long object is not parsed again for every line."""
        nonlocal text, at
        parts, size = [text[at:]], 0
        while size <= len(parts[0]) < MAX_LINE and (entry := next(lines, None)):
            parts.append(entry[1].rstrip("\r\n") + "\n")
            size += len(parts[-1])
        text, at = "".join(parts), 0
        return size > 0

    while at < len(text) or extend():
        end, value = gap.match(text, at).end(), None  # type: ignore[union-attr]
        if end == at and text[at] == expected:
            end, expected = at + 1, "]" if expected == "[" else ""
        elif end == at:
            try:
                value, end = decoder.raw_decode(text, at)
            except json.JSONDecodeError as error:
                if text[error.pos :].strip() and not error.msg.startswith("Unterminated"):
                    number += text.count("\n", at, error.pos)
                elif extend():
                    continue
            except (ValueError, RecursionError):
                pass
            if not isinstance(value, dict | str):
                raise UserError(f"{name}, line {number}: expected one whole JSON object")
            yield number, value if isinstance(value, dict) else {"text": value}
        number, at = number + text.count("\n", at, end), end
    if expected:
        raise UserError(f"{name}, line {number - 1}: the JSON array is cut short, with no ]")


def fasttext_cells(line: str) -> dict[str, Any]:
    """Every word that starts with `__label__` is a label, wherever it stands."""
    labels = list(dict.fromkeys(FASTTEXT_LABEL.findall(line)))
    text = " ".join(filter(None, map(str.strip, FASTTEXT_LABEL.split(line)[::2])))
    return {"text": text, "label": labels if len(labels) > 1 else next(iter(labels), None)}
