"""Writes labelled rows, as CSV or TSV that is safe to open in a spreadsheet, or as JSON Lines."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from mdat.errors import UserError
from mdat.storage import atomic_write

FORMATS = {".csv": "csv", ".tsv": "tsv", ".txt": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
NUMBER = re.compile(r"[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?")


def output_format(path: Path | None, from_json: bool) -> str:
    """By the file's ending; with none, JSON Lines if the input was, and otherwise CSV."""
    if path is None or not path.suffix:
        return "jsonl" if from_json else "csv"
    if path.suffix.lower() not in FORMATS:
        raise UserError(f"--out {path}: end the name in .csv, .tsv or .jsonl")
    return FORMATS[path.suffix.lower()]


@contextmanager
def row_writer(
    path: Path | None, kind: str, columns: Sequence[str]
) -> Iterator[Callable[[dict[str, Any]], object]]:
    """A function that writes one row, in UTF-8. A file is replaced only once it is whole."""
    with _open(path) as binary:
        file = io.TextIOWrapper(binary, "utf-8", "backslashreplace", newline="")
        try:
            if kind == "jsonl":
                yield lambda row: file.write(json.dumps(row, ensure_ascii=False) + "\n")
            else:
                writer = csv.writer(file, delimiter="\t" if kind == "tsv" else ",")
                writer.writerow(map(as_cell, columns))
                yield lambda row: writer.writerow(as_cell(row.get(name)) for name in columns)
        finally:
            file.detach()  # flushes, and leaves closing to the owner


def as_cell(value: Any) -> str:
    """The value as text, behind an apostrophe if a spreadsheet would run it as a formula."""
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    bare = value.strip()
    formula = len(bare) > 1 and bare[0] in "=+-@" and not NUMBER.fullmatch(bare)
    return "'" + value if formula else value


def _open(path: Path | None) -> AbstractContextManager[BinaryIO]:
    if path is None:
        sys.stdout.flush()
        return nullcontext(sys.stdout.buffer)
    if path.is_dir():
        raise UserError(f"--out {path} is a folder; name a file")
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        return path.open("wb")
    path.parent.mkdir(parents=True, exist_ok=True)
    return atomic_write(path.resolve())
