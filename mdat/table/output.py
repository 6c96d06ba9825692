"""Writes rows: as CSV, TSV or a workbook that is safe to open, JSON Lines, or Parquet."""

import gzip
import json
import math
import pickle
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from datetime import date
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast

from mdat.align import printable
from mdat.errors import UserError
from mdat.storage import atomic_write
from mdat.table.cells import ABSENT, Labels, as_columns, as_rows, as_text, is_formula
from mdat.table.columns import NO_ROLES, Layout, numbered
from mdat.table.containers import arrow, stand_in
from mdat.table.rows import TableFile
from mdat.table.sources import PACKERS, unpacked_name

TEXT = {".csv": "csv", ".tsv": "tsv", ".txt": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
BINARY = {".xlsx": "xlsx", ".parquet": "parquet"}
ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=as_text)
EXCEL_ROWS, EXCEL_CHARACTERS = 1_048_576, 32_767  # Excel's limits, for a sheet and for a cell
NOT_XML = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
FORMULA_START = re.compile(r"\0\s*[=+\-@]")  # in cells that each have a NUL before them
Chunk = Mapping[str, Sequence]  # some rows, by column


def check_output(
    path: Path,
    flag: str,
    inputs: Sequence[Path | None] = (),
    ours: Sequence[str] = (),
    overwrite: bool = False,
) -> None:
    """Fail before the work, and not after it. A file that mdat wrote has the columns `ours`."""
    if path.resolve() in [file.resolve() for file in inputs if file]:
        raise UserError(f"{flag} {path} is an input; name another file")
    if path.is_dir():
        raise UserError(f"{flag} {path} is a folder; name a file")
    if unpacked_name(path).suffix.lower() not in ("", *TEXT) and path.suffix.lower() not in BINARY:
        packed = "and .gz, .bz2 or .xz to compress it"
        cure = f"end the name in .csv, .tsv or .jsonl ({packed}), or in .xlsx or .parquet"
        raise UserError(f"{flag} {path}: {cure}")
    if path.is_file() and path.stat().st_size and not overwrite:
        with suppress(UserError):
            if ours and TableFile(path, Layout(numbered("text", ours) | NO_ROLES), live=True):
                return
        cure = "name another file, or pass --overwrite"
        raise UserError(f"{flag} {path} exists, and is not what this command writes; {cure}")


def write_rows(path: Path | None, columns: Sequence[str], rows: Iterable[dict], *how: Any) -> list:
    """As a `Writer` does, whose further fields are `how`."""
    return Writer(path, columns, *how).write([as_columns([*rows], columns)])


@dataclass
class Writer:
    """Writes UTF-8, in the format of the file's ending. A file is replaced once it is whole."""

    path: Path | None  # None is standard output
    columns: Sequence[str]
    types: Mapping[str, Any] = field(default_factory=dict)  # of the columns that were Parquet's
    from_json: bool = False  # with no ending, it writes JSON Lines, and otherwise CSV
    _changed: Counter[str] = field(default_factory=Counter)  # cells, by what was done to them

    @property
    def kind(self) -> str:
        ending = unpacked_name(self.path).suffix.lower() if self.path else ""
        return (TEXT | BINARY).get(ending, "jsonl" if self.from_json else "csv")

    def write(self, chunks: Iterable[Chunk]) -> list[str]:
        """Each chunk is sent on before the next is asked for. Gives what the user should know."""
        path, file = self.path, cast(Any, sys.stdout.buffer if self.path is None else None)
        with ExitStack() as stack:
            if path and path.exists() and not path.is_file():  # a pipe or a device is not replaced
                file = stack.enter_context(path.open("wb"))
            elif path:
                path.parent.mkdir(parents=True, exist_ok=True)
                file = stack.enter_context(atomic_write(path.resolve()))
            if path and path.suffix.lower() == ".gz":  # whose header would take the temporary name
                file = stack.enter_context(gzip.GzipFile(path.name, "wb", 9, file))
            elif path and (packer := PACKERS.get(path.suffix.lower())):
                file = stack.enter_context(import_module(packer).open(file, "wb"))
            headed = chain([{name: [name] for name in self.columns}], chunks)
            if self.kind == "xlsx":
                self._sheet(file, headed)
            elif self.kind == "parquet":
                self._parquet(file, chunks)
            else:
                for text in map(_json, chunks) if self.kind == "jsonl" else map(self._csv, headed):
                    text = printable(text) if path is None and sys.stdout.isatty() else text
                    file.write(text.encode(errors="backslashreplace"))
                    if path is None:
                        file.flush()
        exact = ".jsonl and .parquet keep every text exact"
        return [f"Cells {done}: {count}; {exact}." for done, count in self._changed.items()]

    def _csv(self, chunk: Chunk) -> str:
        """As `csv.writer` writes, which would take a fifth as long as the model does."""
        gap = "," if self.kind == "csv" else "\t"

        def guarded(value: Any) -> str:
            if is_formula(text := as_text(value)) and not isinstance(value, int | float):
                self._changed["behind an apostrophe, so that a spreadsheet does not run them"] += 1
                return f"'{text}"
            return text

        def column(values: Sequence) -> Iterable[str]:
            kinds = {*map(type, values)}
            if kinds == {int} or (kinds == {float} and math.isfinite(sum(values))):
                return map(repr, values)
            if kinds != {str} or FORMULA_START.search("\0" + (whole := "\0".join(values))):
                values = [v if type(v) is str and v[:1].isalnum() else guarded(v) for v in values]
                whole = "".join(values)
            safe = [*values]
            marks = [mark for mark in (gap, '"', "\n", "\r") if mark in whole]
            for place in {n for mark in marks for n, text in enumerate(safe) if mark in text}:
                safe[place] = '"' + safe[place].replace('"', '""') + '"'
            return safe

        rows = zip(*map(column, chunk.values()), strict=True)
        return "\r\n".join([*map(gap.join, rows), ""])

    def _sheet(self, file: BinaryIO, chunks: Iterable[Chunk]) -> None:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

        def cell(value: Any) -> Any:
            exact = isinstance(value, int | float) and abs(value) < 1e15  # Excel keeps 15 digits
            dated = isinstance(value, date) and not getattr(value, "tzinfo", None)
            if exact or (dated and value.year >= 1900) or not as_text(value):
                return value if as_text(value) else None
            text = as_text(value).encode(errors="backslashreplace").decode()
            text = NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
            if len(text) > EXCEL_CHARACTERS:
                self._changed[f"cut to Excel's limit of {EXCEL_CHARACTERS:,} characters"] += 1
            made = WriteOnlyCell(sheet, text[:EXCEL_CHARACTERS])
            made.data_type = "s"  # never a formula
            return made

        book = Workbook(write_only=True)
        with closing(book.create_sheet("predictions")) as sheet:
            rows = (row for chunk in chunks for row in zip(*chunk.values(), strict=True))
            for number, row in enumerate(rows):
                if number == EXCEL_ROWS:
                    raise UserError(f"a sheet holds {number:,} rows; end --out in .csv or .parquet")
                sheet.append([*map(cell, row)])
        book.save(file)

    def _parquet(self, file: BinaryIO, chunks: Iterable[Chunk]) -> None:
        """A column without a type gets one from all its values, so the rows wait in a spool."""
        pyarrow, waiting = arrow(), 0
        kinds: dict[str, set] = {name: set() for name in self.columns if name not in self.types}

        likes = {**self.types, **kinds}

        def table(chunk: Chunk) -> Any:
            return pyarrow.table({n: _array(chunk.get(n, ()), likes[n]) for n in self.columns})

        with tempfile.TemporaryFile() as spool:
            for chunk in chunks:
                plain = {name: [*map(_scalar, chunk[name])] for name in kinds}
                for name, values in plain.items():
                    kinds[name] |= {type(value) for value in values if value not in (None, "")}
                pickle.dump({**chunk, **plain}, spool)
                waiting += 1
            spool.seek(0)
            with pyarrow.parquet.ParquetWriter(file, table({}).schema) as writer:
                for _ in range(waiting):
                    writer.write_table(table(pickle.load(spool)))


def _scalar(value: Any) -> Any:
    """For a column of no known type, whatever Arrow has no plain type for is text."""
    if type(value) in (list, dict) or (type(value) is int and abs(value) >= 2**63):
        return as_text(value)
    return None if value is ABSENT else value


def _array(values: Sequence, like: Any) -> Any:
    """`like` is an array of the type that is wanted, or the set of the values' own types."""
    pyarrow = arrow()
    if not isinstance(like, set) and getattr(like.type, "ordered", False):
        places = {value: place for place, value in enumerate(like.dictionary.to_pylist())}
        numbers = pyarrow.array(map(places.get, values), like.type.index_type)
        return pyarrow.DictionaryArray.from_arrays(numbers, like.dictionary, ordered=True)
    if not isinstance(like, set):
        return pyarrow.array(values, stand_in(like.type)).cast(like.type)
    if like == {Labels}:
        return pyarrow.array([v and [*map(str, v)] for v in values], pyarrow.list_(pyarrow.utf8()))
    plain = {(bool,): "bool", (int,): "int64", (float,): "double", (float, int): "double"}
    if kind := plain.get(tuple(sorted(like, key=str))):
        return pyarrow.array([None if value == "" else value for value in values], kind)
    texts = [v if v is None else as_text(v).encode(errors="backslashreplace") for v in values]
    return pyarrow.array(texts, "string")


def _json(chunk: Chunk) -> str:
    rows = as_rows(chunk)
    try:
        return "".join([ENCODER.encode(row) + "\n" for row in rows])
    except ValueError:  # JSON has no NaN or infinity, so they become null, however deep they lie
        rows = json.loads(json.dumps(rows, default=as_text), parse_constant=lambda _: None)
        return "".join([ENCODER.encode(row) + "\n" for row in rows])
