"""Writes labelled rows: as CSV, TSV or a workbook that is safe to open, JSON Lines, or Parquet."""

import csv
import gzip
import io
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, cast

from mdat.errors import UserError
from mdat.storage import atomic_write
from mdat.table.cells import as_cell, as_text
from mdat.table.sheets import Write, parquet_writer, sheet_writer
from mdat.table.sources import PACKERS, unpacked_name

FORMATS = {".csv": "csv", ".tsv": "tsv", ".txt": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
BINARY_FORMATS = {".xlsx": "xlsx", ".parquet": "parquet"}
ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=as_text)


def output_format(path: Path | None, from_json: bool) -> str:
    """By the file's ending; with none, JSON Lines if the input was, and otherwise CSV."""
    if path is None or not (ending := unpacked_name(path).suffix.lower()):
        return "jsonl" if from_json else "csv"
    if kind := FORMATS.get(ending) or BINARY_FORMATS.get(path.suffix.lower()):
        return kind
    raise UserError(
        f"--out {path}: end the name in .csv, .tsv or .jsonl (and .gz, .bz2 or .xz to compress "
        "it), or in .xlsx or .parquet"
    )


@contextmanager
def row_writer(
    path: Path | None, kind: str, columns: Sequence[str], types: Mapping[str, Any] | None = None
) -> Iterator[Write]:
    """A function that writes one row, in UTF-8. A file is replaced only once it is whole.

    `types` are those of the columns that came from a Parquet file.
    """
    with ExitStack() as stack:
        binary = stack.enter_context(_open(path))
        if path and path.suffix.lower() == ".gz":  # whose header would take the temporary name
            binary = cast(BinaryIO, stack.enter_context(gzip.GzipFile(path.name, "wb", 9, binary)))
        elif path and (packer := PACKERS.get(path.suffix.lower())):
            binary = stack.enter_context(import_module(packer).open(binary, "wb"))
        if kind == "xlsx":
            yield stack.enter_context(sheet_writer(binary, columns))
        elif kind == "parquet":
            yield stack.enter_context(parquet_writer(binary, columns, types or {}))
        else:
            # Nothing waits in this layer, so flushing standard output sends every row.
            file = io.TextIOWrapper(
                binary, "utf-8", "backslashreplace", newline="", write_through=True
            )
            stack.callback(file.detach)  # flushes, and leaves closing to the owner
            if kind == "jsonl":
                yield lambda row: file.write(_as_json(row) + "\n")
            else:
                writer = csv.writer(file, delimiter="\t" if kind == "tsv" else ",")
                writer.writerow(map(as_cell, columns))
                yield lambda row: writer.writerow([as_cell(row.get(name)) for name in columns])


def _as_json(row: dict[str, Any]) -> str:
    try:
        return ENCODER.encode(row)
    except ValueError:  # JSON has no NaN or infinity, so they become null, however deep they lie
        loose = json.dumps(row, default=as_text)
        return ENCODER.encode(json.loads(loose, parse_constant=lambda _: None))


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


def check_output(
    path: Path,
    flag: str,
    inputs: Sequence[Path | None] = (),
    ours: Sequence[str] = (),
    overwrite: bool = False,
) -> None:
    """Fail before the work, and not after it."""
    if path.resolve() in [file.resolve() for file in inputs if file]:
        raise UserError(f"{flag} {path} is an input; name another file")
    output_format(path, False)


def write_rows(
    path: Path | None,
    columns: Sequence[str],
    rows: Any,
    types: Mapping[str, Any] | None = None,
    from_json: bool = False,
) -> list[str]:
    with row_writer(path, output_format(path, from_json), columns, types) as write:
        for row in rows:
            write(row)
    return []
