"""A file's bytes as lines of text: unpacked, decoded, and as they arrive from a pipe."""

import codecs
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import chain, dropwhile, islice
from operator import length_hint
from pathlib import Path
from typing import Any

from mdat.errors import UserError

MAX_LINE, MAX_BLANK, BLOCK = 100_000_000, 2_000_000, 1 << 18  # characters, lines and bytes
PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # the module for each ending
SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh\d(1AY&SY|\x17rE8P)",
    ".xz": rb"\xfd7zXZ\x00",
    ".xlsx": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    ".parquet": rb"PAR1\x15",
    "archive": rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|(?s:.{257})ustar[ \0]",
}
# Rare encodings would claim Western text for the sake of one curly quote. Each of the last four
# has a true superset, which also reads the bytes that come after those that chardet sees.
NEVER_GUESSED = "mac-latin2 iso8859-15 cp437 cp775 cp852 cp856 cp862 cp864".split()
NEVER_GUESSED += "iso8859-1 iso8859-9 tis-620 euc-kr".split()
FENCED = re.compile(r'\s*```\w*\s*\n|[^"]{0,500}\n```(csv|tsv|jsonl?)\s*\n')  # as a chat writes


def unpacked_name(path: Path) -> Path:
    """`cars.csv` for `cars.csv.gz`."""
    return path.with_suffix("") if path.suffix.lower() in PACKERS else path


def stem(path: Path) -> str:
    """The name of the domain that a file stands for."""
    return path.resolve().name if path.is_dir() else unpacked_name(path).stem


def signature(start: bytes) -> str:
    """The kind of file that these first bytes call for, whatever it is named; "" for text."""
    return next((kind for kind, magic in SIGNATURES.items() if re.match(magic, start)), "")


@contextmanager
def damage(name: object, what: str) -> Iterator[None]:
    """Libraries have no one error for a bad file: they pass on whatever they meet."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise UserError(f"{name} {what} ({' '.join(str(error).split())[:100]})") from None


class Lines:
    """A file's lines, or standard input's, with their endings. Only CR and LF end a line.

    A pipe is UTF-8, and can be read once. A `live` one is not waited for to fill a block.
    """

    def __init__(self, path: Path | None, encoding: str | None, live: bool = False) -> None:
        self.path, self.name, self.live = path, str(path or "standard input"), live
        self.is_file = bool(path and path.is_file())
        self.encoding = encoding or (self._detected() if self.is_file else "utf-8")
        self.guessed = not (encoding or self.encoding.lower().startswith("utf"))
        self._unread = self._blocks()
        self.head = next(self._unread, [])  # what the format is judged by
        self._block = iter(self.head)

    def __iter__(self) -> Iterator[str]:
        blocks = self._blocks() if self.is_file else chain([self.head], self._unread)
        return chain.from_iterable(map(self._enter, blocks))

    def is_dry(self) -> bool:
        """Whether the next line would have to be waited for."""
        return not length_hint(self._block)

    def _enter(self, block: list[str]) -> Iterator[str]:
        self._block = iter(block)
        return self._block

    @contextmanager
    def _opened(self) -> Iterator[Callable[[int], bytes]]:
        file: Any = self.path.open("rb") if self.path else sys.stdin.buffer
        with file, damage(self.name, "is damaged or cut short"):
            packer = self.is_file and PACKERS.get(signature(file.peek(10)))
            source = import_module(packer).open(file) if packer else file
            yield source.read1 if self.live else source.read

    def _detected(self) -> str:
        """chardet's answer. It reads only a start, so it starts where the plain ASCII ends."""

        def is_plain(block: bytes) -> bool:  # UTF-16 and ISO 2022 may be all ASCII bytes too
            return block.isascii() and b"\x1b$" not in block and 4 * block.count(0) < len(block)

        with self._opened() as read:
            blocks = islice(iter(partial(read, 512), b""), 2**21)
            start = b"".join([*islice(dropwhile(is_plain, blocks), 400)])
        text = codecs.utf_8_decode(start, "replace")[0]
        odd = len(text) - len(text.encode("ascii", "ignore"))
        if not start or odd >= max(4 * text.count("\ufffd"), 1):
            return "utf-8"  # with stray bytes too: they are refused, and garble no other row
        from chardet import EncodingEra as Era
        from chardet import detect

        eras = Era.ALL & ~(Era.MAINFRAME | Era.LEGACY_REGIONAL)
        exactly: dict[str, Any] = {"prefer_superset": False, "compat_names": False}
        found = detect(start, encoding_era=eras, exclude_encodings=NEVER_GUESSED, **exactly)
        return found["encoding"] or "utf-8"

    def _blocks(self) -> Iterator[list[str]]:
        try:
            decoder = codecs.getincrementaldecoder(self.encoding)()
        except LookupError:
            raise UserError(f"--encoding {self.encoding} is unknown: try utf-8 or cp1252") from None
        number, blank, tail, more, fenced, inside = 1, 0, "", True, False, False
        with self._opened() as read:
            while more:
                more = bool(block := read(max(BLOCK, len(tail))))
                if number == 1 and not tail and signature(block):
                    raise UserError(f"{self.name} is an archive or a binary file: unpack it")
                try:
                    text = tail + decoder.decode(block, not more)
                    if number == 1 and 4 * text.count("\0") > len(text):  # UTF-16, or no text
                        raise UnicodeDecodeError(self.encoding, block, 0, 1, "")
                except UnicodeDecodeError as error:
                    number += error.object.count(b"\n", 0, error.start)
                    raise UserError(
                        f"{self.name}, line {number}: not {self.encoding} text; mend that line, "
                        "or name the file's encoding with --encoding"
                    ) from None
                lines = io.StringIO(text, newline="").readlines()
                tail = lines.pop() if more and lines and lines[-1][-1] != "\n" else ""
                blank = 0 if text.strip(' \t\r\n,;|"') else blank + len(lines)
                if len(tail) > MAX_LINE or blank > MAX_BLANK:
                    limit = f"{MAX_LINE:,} characters a line, or {MAX_BLANK:,} blank lines"
                    raise UserError(f"{self.name}, line {number}: over the limit of {limit}")
                if "\ufeff" in text:  # each of several joined exports brings its own
                    lines = [line.removeprefix("\ufeff") for line in lines]
                fenced = fenced or (number == 1 and bool(FENCED.match("".join(lines[:20]))))
                for place, line in enumerate(lines if fenced else ()):
                    inside ^= (fence := line.startswith("```"))
                    lines[place] = line if inside and not fence else "\n"
                if lines:
                    number += len(lines)
                    yield lines
