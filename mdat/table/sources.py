"""A file's bytes as numbered lines of text: unpacked, decoded, and as they arrive from a pipe."""

import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from mdat.errors import UserError
from mdat.table.cells import MAX_CHARACTERS, MAX_LINE, Line

PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # the module for each ending
SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh\d(1AY&SY|\x17rE8P)",
    ".xz": rb"\xfd7zXZ\x00",
    ".xlsx": rb"PK\x03\x04",
    ".parquet": rb"PAR1\x15",
}
MAX_BLANK = 2_000_000  # blank lines that a compressed file may unpack to; a sheet has a million
# Rare encodings, which would claim Western text for the sake of one curly quote.
RARE = "mac-latin2 iso8859-15 cp437 cp775 cp852 cp856 cp862 cp864".split()
# Each has a true superset, which also reads the bytes that come after those that chardet sees.
SUBSETS = "iso8859-1 iso8859-9 tis-620 euc-kr".split()
BY_CHANCE = re.compile("[\u0180-\u07ff]")  # what a pair of legacy bytes often spells in UTF-8
UNREADABLE = {
    rb"PK\x03\x04": "a spreadsheet or a zip archive: unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted spreadsheet: save the sheet as CSV or .xlsx",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|7z\xbc\xaf|(?s:.{257})ustar[ \0]": "an archive: unpack it",
    rb"PAR1\x15": "a Parquet file: unpack it, or export it as CSV or JSON Lines",
}


def unpacked_name(path: Path) -> Path:
    """`cars.csv` for `cars.csv.gz`."""
    return path.with_suffix("") if path.suffix.lower() in PACKERS else path


def stem(path: Path) -> str:
    """The name of the domain that a file stands for."""
    return path.resolve().name if path.is_dir() else unpacked_name(path).stem


def signature(path: Path | None) -> str | None:
    """The ending that a binary file's first bytes call for, whatever it is named."""
    if path is None or not path.is_file():  # a pipe cannot be read twice
        return None
    with path.open("rb") as file:
        start = file.read(10)
    return next((ending for ending, magic in SIGNATURES.items() if re.match(magic, start)), None)


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes, unpacked as they are read."""
    packer = PACKERS.get(signature(path) or "")
    with import_module(packer).open(path) if packer else path.open("rb") as binary:
        yield io.BufferedReader(_Unpacking(binary, path), 1 << 16) if packer else binary


@contextmanager
def open_text(
    path: Path | None, encoding: str | None, waiting: Callable[[], object] | None = None
) -> Iterator[TextIO]:
    """The file, or standard input for None. A pipe cannot be read twice, so it is UTF-8.

    `waiting` is called whenever all that has arrived has been read.
    """
    if path is not None and (path.is_dir() or not path.exists()):
        raise UserError(
            f"{path}: {'a folder; name its files' if path.is_dir() else 'no such file'}"
        )
    if path is not None and path.is_file():
        with open_bytes(path) as binary:
            start = binary.read(512)
        for magic, cure in UNREADABLE.items():
            if re.match(magic, start):
                raise UserError(f"{path} is {cure}")
        if encoding is None and is_guess(encoding := _encoding(path)):
            _refuse_damaged_utf8(path)
    with sys.stdin.buffer if path is None else open_bytes(path) as binary:
        source = io.BufferedReader(_Arriving(binary, waiting)) if waiting else binary
        try:
            # Bytes that do not decode come through marked, so that their line can be named.
            text = io.TextIOWrapper(source, encoding or "utf-8", "surrogateescape", newline="")
        except LookupError:
            raise UserError(f"--encoding {encoding} is unknown: try utf-8 or cp1252") from None
        yield text


def is_guess(encoding: str) -> bool:
    """Unicode shows itself by its form. Any other encoding is told by statistics."""
    return not encoding.lower().startswith("utf")


def _encoding(path: Path) -> str:
    """chardet's answer. It reads only a start, so it starts where the plain ASCII ends."""
    with open_bytes(path) as binary:
        before = b""
        while (block := binary.read(512)).isascii() and b"\x1b$" not in block:  # ISO 2022's escape
            if not (before := block):
                return "utf-8"
        from chardet import DEFAULT_MAX_BYTES, EncodingEra, detect  # slow to import

        start = before + block + binary.read(DEFAULT_MAX_BYTES)
    return (
        detect(
            start,
            encoding_era=EncodingEra.ALL & ~(EncodingEra.MAINFRAME | EncodingEra.LEGACY_REGIONAL),
            exclude_encodings=RARE + SUBSETS,
            prefer_superset=False,  # it takes cp1250 for a superset of ISO 8859-2, and the like
            compat_names=False,
        )["encoding"]
        or "utf-8"
    )


def _refuse_damaged_utf8(path: Path) -> None:
    """One stray byte rules UTF-8 out for a detector, and any other answer garbles every row."""
    fitting = others = first = 0
    with open_bytes(path) as binary:
        file = io.TextIOWrapper(binary, "utf-8", "surrogateescape", newline="")
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            if not line.isascii():
                stray = len(line.encode(errors="replace")) - len(line.encode(errors="ignore"))
                odd = len(line) - len(line.encode("ascii", "ignore"))
                fits = odd >= 4 * max(stray, bool(BY_CHANCE.search(line)))
                fitting, others = fitting + fits, others + (not fits)
                if stray and not first:
                    first = number
    if first and 4 * fitting >= others:  # a few short lines of any encoding fit by chance
        raise UserError(
            f"{path}, line {first}: not UTF-8, though other text in the file is; mend that line, "
            "or name the file's encoding with --encoding"
        )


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
            raise _endless(name, number)
        if number == 1 and line.count("\0") > len(line) / 4:
            bits, order = 32 if "\0\0\0" in line else 16, "be" if line[0] == "\0" else "le"
            raise UserError(
                f"{name}, line 1: not text, or UTF-{bits}: try --encoding utf-{bits}-{order}"
            )
        yield number, line.removeprefix("\ufeff")


def _endless(name: str, line: int) -> UserError:
    return UserError(
        f"{name}, line {line}: longer than the limit of {MAX_LINE:,} characters a line; "
        "put each row on a line of its own"
    )


def too_long(name: str, line: int) -> UserError:
    return UserError(
        f"{name}, line {line}: longer than the limit of {MAX_CHARACTERS:,} characters a text; "
        "shorten or split it"
    )


def has_more_lines(path: Path, limit: int) -> bool:
    """Whether over `limit` lines end outside quotes: a quick count of a large table's rows."""
    count = inside = 0
    with open_bytes(path) as binary:
        while count <= limit and (block := binary.read(1 << 20)):
            parts = block.replace(b"\r", b"").split(b'"')
            outside = b"x".join(parts[inside::2])
            count += outside.count(b"\n") - outside.count(b"\n\n")
            inside = (inside + len(parts) - 1) % 2
    return count > limit


class _Unpacking(io.RawIOBase):
    """Refuses compressed bytes that are damaged, or that unpack without end and hold no rows."""

    def __init__(self, packed: io.BufferedIOBase, path: Path) -> None:
        self.packed, self.path = packed, path
        self.line, self.unbroken = 1, 0  # and the bytes since a block with a line's end
        self.blank_lines = self.blank_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        from lzma import LZMAError

        try:
            size = self.packed.readinto(buffer)
        except (EOFError, OSError, LZMAError, zlib.error) as error:
            raise UserError(f"{self.path} is damaged or cut short ({error})") from None
        self._measure(bytes(buffer[:size]))
        return size

    def _measure(self, block: bytes) -> None:
        """Here, and not line by line, so that every pass over the file stops early."""
        ends = block.count(b"\n") or block.count(b"\r")
        self.line += ends
        self.unbroken = 0 if ends else self.unbroken + len(block)
        if self.unbroken > 4 * MAX_LINE:  # a character takes up to four bytes
            raise _endless(str(self.path), self.line)
        if ends and not block.translate(None, b' \t\r\n\0,;|"'):
            self.blank_lines += ends
            self.blank_bytes += len(block)
        if self.blank_lines > MAX_BLANK or self.blank_bytes > 4 * MAX_LINE:
            raise UserError(f"{self.path} unpacks to too many blank lines; take them out")


class _Arriving(io.RawIOBase):
    """Takes what a pipe holds, and calls `waiting` before it asks for more."""

    def __init__(self, pipe: Any, waiting: Callable[[], object]) -> None:
        self.pipe, self.waiting, self.held = pipe, waiting, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self.held.readinto(buffer):
            return count
        self.waiting()
        self.held = io.BytesIO(self.pipe.read1(1 << 18))
        return self.held.readinto(buffer)
