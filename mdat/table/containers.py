"""Rows from what is no text file: a workbook, a Parquet file, or a folder for each class."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mdat.errors import UserError, some_of
from mdat.table.cells import as_text
from mdat.table.columns import find_shape
from mdat.table.formats import HEAD, Cells, Source
from mdat.table.sources import MAX_LINE, Lines, damage, unpacked_name

MAX_UNPACKED = 2_000_000_000  # bytes of a workbook, which is held whole
MAX_PACKING = 1000  # how many times its size a large Parquet file may unpack to; text takes 3 to 10
TABLE_ENDINGS = {".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet"}
LITTER = re.compile(r"(?i)\.|thumbs\.db$|desktop\.ini$|__macosx$")  # left by file managers
EMPTY_CELLS = {  # calamine gives these as empty, and only the XML tells why
    rb' t="e"': "with an error such as #REF!; mend the formula in the workbook",
    rb'<c (?![^>]*t="str")[^>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>': "with a formula but no saved "
    "value; open the workbook in a spreadsheet, and save it",
}


def sheet_rows(source: Source, path: Path) -> Cells:
    """The first sheet that has a text column, and every other with the same header."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    wanted, cure = source.layout.sheet, "unpack it if it is an archive, or save the sheet as CSV"
    with damage(path, f"cannot be read as a spreadsheet: {cure}"), path.open("rb") as file:
        if zipfile.is_zipfile(path):
            _look_inside(source, path)
        book = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        chosen = [name for name in book.sheet_names if name.casefold() == (wanted or "").casefold()]
        chosen += [name for n, name in enumerate(names, 1) if wanted in (None, str(n))]
        sheets = {name: book.get_sheet_by_name(name) for name in (chosen[:1] if wanted else chosen)}
        grids = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    shapes = {}
    for name, grid in grids.items():
        grid[:] = [[int(v) if type(v) is float and v % 1 == 0 else v for v in row] for row in grid]
        head = [(n, [*map(as_text, row)]) for n, row in enumerate(grid[:HEAD], 1)]
        if head := [record for record in head if any(record[1])]:
            shapes[name] = find_shape({"\t": head}, source.layout)
    if not shapes:
        lacks = f"has no sheet {wanted!r} among {some_of(names)}" if wanted else "is empty"
        raise UserError("; ".join([f"{path} {lacks}", *source.remarks]))
    first = max(shapes.values(), key=lambda shape: shape.roles > 0)
    alike = [name for name, shape in shapes.items() if {*shape.names, ""} == {*first.names, ""}]
    source.form = f"sheet{'s' * (len(alike) > 1)} {some_of([*map(repr, alike)])}"
    if others := [repr(name) for name in shapes if name not in alike]:
        source.remarks.append(f"--sheet chooses another sheet: {some_of(others)}")
    found = []
    for name in alike:
        grid, shape = grids[name], shapes[name]
        for (top, left), (bottom, right) in sheets[name].merged_cell_ranges or ():
            # A range in the header, or a heading that crosses the whole table, is no rows' value.
            crosses = right - left + 1 >= max(sum(map(bool, shape.names)), 2)
            for row in grid[top : bottom + 1] if top >= shape.header_line and not crosses else ():
                row[left : right + 1] = grid[top][left : left + 1] * len(row[left : right + 1])
        rows = [*source.under_header(enumerate(grid, 1), shape)]
        named = {"sheet": name} if alike[1:] else {}
        found += [(n, dict(zip(source.columns, row, strict=True)) | named) for n, row in rows]
    return iter(found)


def _look_inside(source: Source, path: Path) -> None:
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > MAX_UNPACKED:
            raise UserError(f"{path} unpacks to over the limit of {MAX_UNPACKED:,} bytes")
        xml = b"".join(book.read(name) for name in book.namelist() if "worksheets/" in name)
    if re.search(rb'<c r="[A-Z]{3}\d+"[^>]*[^/]>', xml) and re.search(rb'<row r="\d{6}', xml):
        raise UserError(f"{path} spans too many cells; delete those far from the table")
    for pattern, cause in EMPTY_CELLS.items():
        if count := len(re.findall(pattern, xml)):
            source.remarks.append(f"cells read as empty: {count} {cause}")


def arrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise UserError("Parquet files need pyarrow: pip install pyarrow") from None
    return pyarrow


def stand_in(kind: Any) -> Any:
    """The type that carries a column there and back. Python's times lack nanoseconds."""
    if getattr(kind, "unit", None) != "ns":
        return kind
    return "string" if hasattr(kind, "tz") else "int64"


def class_names(schema: Any) -> dict[str, list[str]]:
    """By column, the names that Hugging Face's `datasets` keeps for the numbers in it."""
    kept = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = kept.get("info", {}).get("features", {}).items()
    inner = {name: f[0] if type(f) is list else f.get("feature", f) for name, f in features}
    return {name: f["names"] for name, f in inner.items() if type(f.get("names")) is list}


def named(number: Any, names: list[str]) -> Any:
    if isinstance(number, list):
        return [named(each, names) for each in number]
    return names[number] if number in range(len(names)) else None  # -1 marks no label


def parquet_rows(source: Source, path: Path) -> Cells:
    """`source.types` gets an empty array of each column, which holds a category's order too."""
    parquet, known = arrow().parquet, set(source.layout.trained_labels)
    with damage(path, "cannot be read as Parquet"), parquet.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        if unpacked > max(MAX_LINE, MAX_PACKING * path.stat().st_size):
            raise UserError(f"{path} unpacks to over the limit of {MAX_PACKING:,} times its size")
        source.form, source.unit, source.size = "Parquet", "row", file.metadata.num_rows
        source.columns, number = file.schema_arrow.names, 1
        # A model that was trained on the numbers is scored on them.
        numbered = known and all(isinstance(label, int) for label in known)
        classes = {} if numbered else class_names(file.schema_arrow)
        for batch in file.iter_batches(256):
            arrays = dict(zip(source.columns, batch.columns, strict=True))
            source.types = source.types or {n: a[:0] for n, a in arrays.items() if n not in classes}
            values = {name: a.cast(stand_in(a.type)).to_pylist() for name, a in arrays.items()}
            for name in classes.keys() & values.keys():
                values[name] = [named(each, classes[name]) for each in values[name]]
            rows = zip(*values.values(), strict=True)
            yield from enumerate((dict(zip(values, row, strict=True)) for row in rows), number)
            number += len(batch)


def folder_rows(source: Source, folder: Path) -> Cells:
    """A folder for each class, and in it a file for each text, as `load_files` reads them."""

    def visible(inside: Path) -> Iterator[Path]:
        return (e for e in sorted(inside.iterdir()) if not LITTER.match(e.name))

    entries = [e for top in visible(folder) for e in (visible(top) if top.is_dir() else [top])]
    files = [entry for entry in entries if entry.parent != folder and entry.is_file()]
    if not files or any(unpacked_name(file).suffix.lower() in TABLE_ENDINGS for file in files):
        cure = "name its files, or a folder that holds one folder of texts for each class"
        raise UserError(f"{folder}: a folder, but not of classes; {cure}")
    if others := sorted(str(entry.relative_to(folder)) for entry in {*entries} - {*files}):
        source.remarks.append(f"not read, as no file in a class's folder: {some_of(others, 5)}")
    source.form, source.unit, guessed = "a folder a class", "file", set()
    for number, path in enumerate(files, 1):
        lines, label = Lines(path, source.layout.encoding), path.parent.name
        if lines.guessed and lines.encoding not in guessed:
            guessed.add(lines.encoding)
            source.show_guess(lines)
        text = "".join(lines).strip()
        yield number, {"text": text, "label": label, "file": f"{label}/{path.name}"}
