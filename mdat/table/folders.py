"""Labels that stand in the names of folders and files."""

from collections.abc import Iterator
from pathlib import Path

from mdat.errors import UserError
from mdat.table.cells import MAX_LINE
from mdat.table.sources import numbered_lines, open_text, unpacked_name

TABLE_ENDINGS = {".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet"}
LITTER = {"thumbs.db", "desktop.ini", "__macosx"}  # left by file managers, as dot files are


def class_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The texts, which scikit-learn's `load_files` would read, and the entries that are not."""
    texts, others = list[Path](), list[Path]()
    for entry in _visible(folder):
        if not entry.is_dir():
            others.append(entry)
            continue
        for file in _visible(entry):
            (texts if file.is_file() else others).append(file)
    if tables := [file for file in texts if unpacked_name(file).suffix.lower() in TABLE_ENDINGS]:
        raise UserError(f"{folder}: a folder of tables, such as {tables[0]}; name its files")
    if not texts:
        raise UserError(
            f"{folder}: a folder; name its files, or a folder that holds one folder of texts for "
            "each class"
        )
    return texts, others


def _visible(folder: Path) -> Iterator[Path]:
    entries = sorted(folder.iterdir())
    return (e for e in entries if not e.name.startswith(".") and e.name.lower() not in LITTER)


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """A file that is one text, and the encoding that it was read in."""
    lines, size = [], 0
    with open_text(path, encoding) as file:
        for _, line in numbered_lines(file, str(path)):
            lines.append(line)
            if (size := size + len(line)) > MAX_LINE:
                raise UserError(f"{path}: longer than the limit of {MAX_LINE:,} characters")
        return "".join(lines).strip(), file.encoding


def label_in(path: Path) -> str:
    """`spam` for `spam.txt.gz`. An ending that names no format stays, as in `reviews.pos`."""
    path = unpacked_name(path)
    return path.stem if path.suffix.lower() in {".txt", ".json", *TABLE_ENDINGS} else path.name
