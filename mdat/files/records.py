"""A text file as it was really saved: its encoding, its delimiter and its quoting."""

import csv
import io
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from mdat.errors import UserError

MAX_CHARACTERS = 1_000_000  # in one text
MAX_LINE = 10 * MAX_CHARACTERS  # JSON's escapes make a line several times longer than its text
# What Excel and text editors write, around the world. Fewer candidates mean fewer wrong guesses.
ENCODINGS = """utf-8 utf-8-sig utf-16 utf-32 cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp874
cp932 gb18030 cp949 big5 mac-roman""".split()
NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or a zip archive: save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet: save the sheet as CSV",
    b"\x1f\x8b": "compressed: unpack it",
    b"PAR1\x15": "a Parquet file: export it as CSV or JSON Lines",
}
Line = tuple[int, str]


@contextmanager
def open_text(path: Path | None, encoding: str | None) -> Iterator[TextIO]:
    """The file, or standard input for None. A pipe cannot be read twice, so it is UTF-8."""
    if path is not None and (path.is_dir() or not path.exists()):
        raise UserError(
            f"{path}: {'a folder; name its files' if path.is_dir() else 'no such file'}"
        )
    if path is not None and path.is_file():
        with path.open("rb") as binary:
            start = binary.read(8)
            for magic, cure in NOT_TEXT.items():
                if start.startswith(magic):
                    raise UserError(f"{path} is {cure}")
            binary.seek(0)
            encoding = encoding or _encoding(iter(lambda: binary.readline(MAX_LINE), b""))
    with sys.stdin.buffer if path is None else path.open("rb") as binary:
        try:
            # Bytes that do not decode come through marked, so that their line can be named.
            text = io.TextIOWrapper(binary, encoding or "utf-8", "surrogateescape", newline="")
        except LookupError:
            raise UserError(f"--encoding {encoding} is unknown: try utf-8 or cp1252") from None
        yield text


def _encoding(lines: Iterable[bytes]) -> str | None:
    """Judged by the lines that are not ASCII, wherever in the file they are."""
    sample = bytearray()
    for line in lines:
        sample += b"" if line.isascii() else line
        if len(sample) > 200_000:
            break
    return chardet.detect(sample, include_encodings=ENCODINGS, prefer_superset=True)["encoding"]


def numbered_lines(file: TextIO, name: str) -> Iterator[Line]:
    """Each line with its ending. Only CR and LF end a line."""
    number = 0
    while True:
        number += 1
        try:
            line = file.readline(MAX_LINE)
            line.encode()
        except UnicodeError:
            raise UserError(
                f"{name}, line {number}: not {file.encoding} text; name the encoding with "
                "--encoding, or save the file as UTF-8"
            ) from None
        if not line:
            return
        if len(line) == MAX_LINE:
            raise too_long(name, number)
        if number == 1 and line.count("\0") > len(line) / 4:
            raise UserError(f"{name}, line 1: not text, or UTF-16: try --encoding utf-16-le")
        yield number, line.removeprefix("\ufeff")


def too_long(name: str, line: int) -> UserError:
    return UserError(
        f"{name}, line {line}: longer than the limit of {MAX_CHARACTERS:,} characters a text; "
        "shorten or split it"
    )


def split_records(
    lines: Iterable[Line], delimiter: str, width: int | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number, and its fields, of which `width` are expected.

    Proper quoting is honoured, line breaks included. Where a record's quoting is not proper,
    its quotes are ordinary characters, so a stray one cannot swallow the rows after it.
    """
    csv.field_size_limit(MAX_LINE)
    source, ahead = iter(lines), deque[Line]()

    def from_here() -> Iterator[str]:
        yield from (line for _, line in list(ahead))
        for entry in source:
            ahead.append(entry)
            yield entry[1]

    while ahead or next(from_here(), None) is not None:
        number, line = ahead[0]
        fields, used = line.rstrip("\r\n").split(delimiter), 1
        if '"' in line:
            fields = [f[1:-1] if len(f) > 1 and f[0] == f[-1] == '"' else f for f in fields]
            for padded in (False, True):  # the second is for `a, "b, c"`
                reader = csv.reader(
                    from_here(), delimiter=delimiter, strict=True, skipinitialspace=padded
                )
                try:
                    quoted = next(reader)
                except csv.Error:
                    continue
                spanned = [ahead[i][1] for i in range(reader.line_num)]
                if delimiter == "\t" and _are_whole_rows(spanned, width):
                    break
                fields, used = quoted, reader.line_num
                if width and not any(fields[width:]) and not any(f[:2] == ' "' for f in fields):
                    break
        for _ in range(used):
            ahead.popleft()
        yield number, fields


def _are_whole_rows(lines: list[str], width: int | None) -> bool:
    """Text seldom holds tabs: lines that each have a row's worth are rows, between stray quotes."""
    tabs = [line.count("\t") for line in lines if line.strip()]
    return len(tabs) > 1 and set(tabs) == {width - 1 if width else tabs[0]} and tabs[0] > 0
