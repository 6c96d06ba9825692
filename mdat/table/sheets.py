"""Excel workbooks, through openpyxl, and Parquet, through pyarrow. Both are imported late."""

import pickle
import re
import tempfile
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import count, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from mdat.errors import UserError, notice
from mdat.table.cells import MAX_LINE, Cells, as_text
from mdat.table.sheet_cells import Grid, SheetRows, value_of

MAX_UNPACKED = 2_000_000_000  # bytes of a workbook, whose strings are all held in memory
EXCEL_ROWS, EXCEL_CHARACTERS = 1_048_576, 32_767  # Excel's limits, for a sheet and for a cell
NOT_XML = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
BATCH, BATCH_BYTES = 4096, 50_000_000  # the most Parquet rows, and about the most bytes, in memory
MAX_PACKING = 1000  # how many times its size a large Parquet file may unpack to; text takes 3 to 10
Write = Callable[[dict[str, Any]], object]


@contextmanager
def _damage(path: Path, cure: str) -> Iterator[None]:
    """These libraries have no one error for a bad file: they pass on whatever they meet."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and other things not read
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:100]
        raise UserError(f"{path} cannot be read as {cure} ({cause})") from None


@contextmanager
def open_sheet(path: Path, wanted: str | None) -> Iterator[tuple[str, list[str], SheetRows]]:
    """A sheet's name, the other sheets' names, and its rows. By default, the first with any."""
    import openpyxl

    cure = "an .xlsx spreadsheet: unpack it if it is a zip archive, or save the sheet as CSV"

    def rows(sheet: Any) -> Grid:
        sheet.reset_dimensions()  # some programs write a wrong size
        numbered = enumerate(sheet.iter_rows(), 1)
        while True:
            with _damage(path, cure):
                batch = [(n, [*map(value_of, row)]) for n, row in islice(numbered, 100)]
            if not batch:
                return
            yield from batch

    with path.open("rb") as file:
        with _damage(path, cure):
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED:
                raise UserError(f"{path} unpacks to over the limit of {MAX_UNPACKED:,} bytes")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheets = book.worksheets
            shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            if wanted is None:
                found = [s for s in shown if any(any(row) for _, row in rows(s))]
            else:
                found = [s for s in sheets if s.title.casefold() == wanted.casefold()]
                found += [s for number, s in enumerate(shown, 1) if str(number) == wanted]
            if not found:
                names = ", ".join(repr(sheet.title) for sheet in shown)
                lacks = f"has no sheet {wanted!r}, only {names}" if wanted else "is empty"
                raise UserError(f"{path} {lacks}")
            with _damage(path, cure), found[0]._get_source() as xml:
                cells = SheetRows(rows(found[0]), xml)
            yield found[0].title, [s.title for s in found[1:] if not wanted], cells


@contextmanager
def sheet_writer(file: BinaryIO, columns: Sequence[str]) -> Iterator[Write]:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book, numbers, counts = openpyxl.Workbook(write_only=True), count(1), Counter[str]()
    sheet = book.create_sheet("predictions")

    def cell(value: Any) -> Any:
        exact = isinstance(value, int | float) and abs(value) < 1e15  # Excel keeps 15 digits
        exact |= isinstance(value, datetime) and value.tzinfo is None and value.year >= 1900
        if exact or value in (None, ""):
            return value if exact else None
        text = as_text(value).encode(errors="backslashreplace").decode()
        text = NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        counts["cut"] += len(text) > EXCEL_CHARACTERS
        made = WriteOnlyCell(sheet, text[:EXCEL_CHARACTERS])
        made.data_type = "s"  # never a formula
        return made

    def write(row: Mapping[str, Any]) -> None:
        if next(numbers) > EXCEL_ROWS:
            raise UserError(f"a sheet holds {EXCEL_ROWS:,} rows; end --out in .csv or .parquet")
        sheet.append([cell(row.get(name)) for name in columns])

    with closing(sheet):
        write({name: name for name in columns})
        yield write
    book.save(file)
    if counts["cut"]:
        notice(f"Cells cut to Excel's limit of {EXCEL_CHARACTERS:,} characters: {counts['cut']}.")


def arrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise UserError("Parquet files need pyarrow: pip install pyarrow") from None
    return pyarrow


class Ordered(NamedTuple):
    """The type of an ordered category. Arrow's own does not hold the order."""

    kind: Any
    categories: Any


@contextmanager
def open_parquet(path: Path) -> Iterator[tuple[dict[str, Any], int, Cells]]:
    """Each column's type, the number of rows, and the rows."""
    pyarrow = arrow()

    def rows() -> Iterator[dict[str, Any]]:
        at_once = BATCH_BYTES * metadata.num_rows // max(unpacked, 1)
        batches = table.iter_batches(min(max(at_once, 1), BATCH // 16))
        while True:
            with _damage(path, "Parquet"):
                if (batch := next(batches, None)) is None:
                    return
                values = [_from_arrow(column) for column in batch.columns]
            yield from (dict(zip(names, row, strict=True)) for row in zip(*values, strict=True))

    with path.open("rb") as file:
        with _damage(path, "Parquet"):
            metadata = pyarrow.parquet.read_metadata(file)
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
            unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
            if unpacked > max(MAX_LINE, MAX_PACKING * path.stat().st_size):
                raise UserError(
                    f"{path} unpacks to {unpacked:,} bytes, over the limit of {MAX_PACKING:,} "
                    "times its size; shorten its texts"
                )
            schema = pyarrow.parquet.ParquetFile(file, metadata=metadata).schema_arrow
            names, types = schema.names, dict(zip(schema.names, schema.types, strict=True))
            coded = [name for name in _coded(chunks) if name in names]
            table = pyarrow.parquet.ParquetFile(file, metadata=metadata, read_dictionary=coded)
            for name, kind in types.items():
                if getattr(kind, "ordered", False) and metadata.num_rows:
                    column = table.read([name]).column(0).unify_dictionaries()
                    types[name] = Ordered(kind, column.chunk(0).dictionary)
        yield types, metadata.num_rows, enumerate(rows(), 1)


def _coded(chunks: Sequence[Any]) -> set[str]:
    """Columns of strings that are stored once and then numbered: a few bytes may stand for many."""
    strings = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    coded = {chunk.path_in_schema for chunk in strings if chunk.has_dictionary_page}
    return coded - {c.path_in_schema for c in strings if "DELTA" in "".join(c.encodings)}


def _from_arrow(column: Any) -> list[Any]:
    if hasattr(column, "dictionary"):  # rows with one value share one string
        used = column.indices.unique()
        values = dict(zip(used.to_pylist(), _from_arrow(column.dictionary.take(used)), strict=True))
        return [values[number] for number in column.indices.to_pylist()]
    stand_in = _stand_in(column.type)
    return (column.cast(stand_in) if stand_in else column).to_pylist()


def _stand_in(kind: Any) -> str | None:
    """The type that carries nanoseconds there and back, as Python's times cannot."""
    if getattr(kind, "unit", None) != "ns":
        return None
    return "string" if hasattr(kind, "tz") else "int64"


@contextmanager
def parquet_writer(
    file: BinaryIO, columns: Sequence[str], types: Mapping[str, Any]
) -> Iterator[Write]:
    """A column without a type gets one from all its values, so the rows wait in a spool."""
    pyarrow, kinds = arrow(), defaultdict[str, set[type]](set)
    plain = {(bool,): "bool", (int,): "int64", (float,): "double", (float, int): "double"}

    def write(row: dict[str, Any]) -> None:
        for name, value in row.items():
            if value not in (None, ""):
                kinds[name].add(str if type(value) is int and abs(value) >= 2**63 else type(value))
        nested = (n for n, value in row.items() if isinstance(value, list | dict))
        pickle.dump(row | {n: as_text(row[n]) for n in nested if n not in types}, spool)

    def array(name: str, values: list[Any]) -> Any:
        if isinstance(ordered := types.get(name), Ordered):
            places = {value: n for n, value in enumerate(ordered.categories.to_pylist())}
            numbers = pyarrow.array(map(places.get, values), ordered.kind.index_type)
            return pyarrow.DictionaryArray.from_arrays(numbers, ordered.categories, ordered=True)
        if name in types:
            return pyarrow.array(values, _stand_in(types[name]) or types[name]).cast(types[name])
        if kind := plain.get(tuple(sorted(kinds[name], key=str))):
            return pyarrow.array([None if value == "" else value for value in values], kind)
        texts = (v if v is None else as_text(v).encode(errors="backslashreplace") for v in values)
        return pyarrow.array(list(texts), "string")

    def table(batch: list[dict[str, Any]]) -> Any:
        return pyarrow.table({n: array(n, [row.get(n) for row in batch]) for n in columns})

    with tempfile.TemporaryFile() as spool:
        yield write
        end = spool.tell()
        spool.seek(0)
        with pyarrow.parquet.ParquetWriter(file, table([]).schema) as writer:
            while (start := spool.tell()) < end:
                batch: list[dict[str, Any]] = []
                while len(batch) < BATCH and spool.tell() < min(end, start + BATCH_BYTES):
                    batch.append(pickle.load(spool))
                writer.write_table(table(batch))
