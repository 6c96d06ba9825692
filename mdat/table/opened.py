"""A user's file, of any format, as rows of text, label and domain."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any, NamedTuple

from mdat.errors import UserError, some_of
from mdat.table.cells import ERROR_CODE, MAX_CHARACTERS, MULTI_LABEL, Cells, Line, as_name, as_text
from mdat.table.columns import Layout, find_roles, find_shape, flag_of, text_roles
from mdat.table.folders import class_files, label_in, read_text
from mdat.table.names import Value, canonical
from mdat.table.nested import as_label, dotted_names, look_up
from mdat.table.reader import HEAD, Reader
from mdat.table.sheet_cells import SheetRows, unmerged
from mdat.table.sheets import open_parquet, open_sheet
from mdat.table.sources import is_guess, numbered_lines, open_text, signature, too_long

JSON_ROWS = "; JSON needs one flat object for each row, as pandas writes with orient='records'"
FILE_NAME = "(file name)"  # stands for the label column, with --label-from-name


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    text: str
    label: Value | None  # None where the cell is empty, or the column absent
    domain: Value | None


@contextmanager
def open_table(
    path: Path | None,
    layout: Layout,
    plain: bool = False,
    waiting: Callable[[], object] | None = None,
) -> Iterator["TableFile"]:
    """The file, or standard input for None. `plain` is a text a line, with no other columns.

    `waiting` is called before each wait for more input, and no more is read ahead than must be.
    """
    name, kind = str(path or "standard input"), signature(path)
    if path and path.is_dir():
        yield _Folder(path, layout)
    elif path and kind == ".xlsx":
        with open_sheet(path, layout.sheet) as sheet:
            yield _Sheet(name, layout, *sheet)
    elif path and kind == ".parquet":
        with open_parquet(path) as parquet:
            yield _Parquet(name, layout, *parquet)
    else:
        with open_text(path, layout.encoding, waiting) as file:
            lines = numbered_lines(file, name)
            yield TableFile(name, file.encoding, lines, layout, plain, live=bool(waiting))


class TableFile(Reader):
    """Iterates once over a file's rows. `skipped` counts the lines that are no rows, by reason."""

    def __init__(
        self,
        name: str,
        encoding: str,
        lines: Iterator[Line],
        layout: Layout,
        plain: bool,
        live: bool = False,
    ) -> None:
        super().__init__(name, encoding, Layout(lenient=layout.lenient) if plain else layout)
        if layout.encoding is None and encoding and is_guess(encoding):
            lines = self._showing_the_guess(lines)
        self._cells = self._open_plain(lines) if plain else self._open(lines, live)
        self.where = f"{self.name}, {self.unit} {self.header_line or 1}"
        self.roles = self._find_roles(self.columns + self.inner)  # each role's column
        for role in ("text", *text_roles(self.layout.columns)):
            self.require(role)
        trained = [] if "text" in self.layout.columns else text_roles(self.layout.trained)
        if len(trained) > len(text_roles(self.roles)):
            names = " + ".join(repr(self.layout.trained[role]) for role in trained)
            self._notes.append(f"training joined {names}; this file has only a part of that text")

    def _find_roles(self, names: list[str]) -> dict[str, str]:
        if not self.layout.label_from_name:
            return find_roles(names, self.layout, self.where)
        layout = replace(self.layout, columns=self.layout.columns | {"label": ""})
        return find_roles(names, layout, self.where) | {"label": FILE_NAME}

    def __iter__(self) -> Iterator[Row]:
        known, parts = set(self.columns), [self.roles[role] for role in text_roles(self.roles)]
        marks = set(map(canonical, self.layout.unlabelled_marks().values()))
        wanted = (self.layout.trained | self.layout.columns).items()
        late = {role: name for role, name in wanted if role in ("label", "domain") and "." in name}
        for line, cells in self._cells:
            if not known.issuperset(cells):  # JSON Lines may bring a key late, such as the label
                self.roles = self._find_roles(list(cells)) | self.roles
            for role, name in late.items():
                if role not in self.roles and look_up(cells, name) is not None:
                    self.roles[role] = name
            values = [self._value(line, column, look_up(cells, column)) for column in parts]
            text = " ".join([str(value) for value in values if value is not None])
            if len(text) > MAX_CHARACTERS:
                if not self.layout.lenient:
                    raise too_long(*self.place(line))
                self._remark(
                    f"too long, and labelled by the first {MAX_CHARACTERS:,} characters", line
                )
            label, domain = self._label(line, cells), None
            if marks and label is not None and canonical(label) in marks:
                label = None
            if (column := self.roles.get("domain")) is not None:
                domain = self._value(line, column, as_name(look_up(cells, column)))
            yield Row(line, cells, text[:MAX_CHARACTERS], label, domain)

    def place(self, line: int) -> tuple[str, int]:
        """The file and the line where the row of that number starts."""
        return self.name, line

    def require(self, role: str) -> None:
        if role in self.roles:
            return
        asked, flag = self.layout.columns.get(role), flag_of(role)
        names = [repr(name[:30]) for name in self.columns]
        names += [repr(name[:100]) for name in self.inner]
        lacking = f"no {flag} column {asked!r}" if asked else f"no {flag} column"
        cure = f"give --{flag} a name or a number"
        if self.header_line:
            cure += ", with --no-header if that line is a row"
        if flag == "label" and not (asked or self.inner):
            cure += "; if each file is a class, pass --label-from-name"
        if flag == "text" and self.is_json:
            cure += JSON_ROWS
        cause = f"{self.where}: {lacking} among {some_of(names, 30)}"
        raise UserError("; ".join([cause, cure, *self._notes]))

    def lacks_header(self) -> bool:
        return not (self.header_line or self.is_json) and self.columns[0] == "1"

    def describe(self, rows: int) -> str:
        """How the file was read."""
        sources = {role: repr(name) for role, name in self.roles.items() if role == flag_of(role)}
        sources["text"] = " + ".join(repr(self.roles[role]) for role in text_roles(self.roles))
        roles = ", ".join(f"{role} from {columns}" for role, columns in sources.items())
        header = "no header" if self.lacks_header() else ""
        how = ", ".join(filter(None, (self.encoding, self.form, header)))
        return f"{self.name} ({how}): {rows} {'row' if rows == 1 else 'rows'}; {roles}"

    def _label(self, line: int, cells: Mapping[str, Any]) -> Value | None:
        if (column := self.roles.get("label")) is None:
            return None
        if self.layout.label_from_name:
            return label_in(Path(self.name))
        value = as_label(look_up(cells, column))
        if value in (None, ""):
            return None
        if cells.get("answer") in ("reject", "ignore") and "answer" not in self.roles.values():
            self._remark("as unlabelled, since 'answer' rejects or ignores the label", line)
        elif isinstance(value, str) and ERROR_CODE.fullmatch(value):
            self._remark("as unlabelled, since the label is an error such as #REF!", line)
        elif not isinstance(value, (list, dict)):
            return self._value(line, column, value)
        elif self.layout.lenient:
            self._remark(f"with several labels, and not scored; {MULTI_LABEL}", line)
        elif isinstance(value, list):
            raise UserError(
                f"{self.name}, line {line}: {column!r} must be one label, not {len(value)}; "
                f"{MULTI_LABEL}"
            )
        else:
            inner = some_of([repr(name) for name in dotted_names([{column: value}])], 5)
            raise UserError(
                f"{self.name}, line {line}: {column!r} must be one label, or mark one with 1 and "
                f"the others with 0; or give --label one of {inner}"
            )
        return None

    def _value(self, line: int, column: str, value: Any) -> Value | None:
        if isinstance(value, str):
            return value if value.strip() else None
        if isinstance(value, list | dict):
            cause = f"{self.name}, line {line}: {column!r} must be one string or number"
            raise UserError(cause + JSON_ROWS if self.is_json else cause)
        value = value if isinstance(value, Value) else as_text(value)
        return None if value != value or not str(value).strip() else value  # NaN is pandas's gap


class _Sheet(TableFile):
    def __init__(
        self, name: str, layout: Layout, title: str, others: list[str], rows: SheetRows
    ) -> None:
        self._title, self._others, self._rows = title, others, rows
        super().__init__(name, "", iter(()), layout, plain=False)

    def _open(self, rest: Iterator[Line], live: bool) -> Cells:
        self.form, rows = f"sheet {self._title!r}", self._rows
        if self._others:
            self._notes.append(
                f"--sheet chooses another sheet: {some_of([*map(repr, self._others)])}"
            )
        for cause, lines in rows.emptied.items():
            fact, cure = cause.split("; ")
            self._notes.append(
                f"cells read as empty: {len(lines)} {fact} (first at line {lines[0]}); {cure}"
            )
        head = list(islice(rows, HEAD))  # its rows end anywhere, and formatting lengthens them
        width = max((n for _, row in head for n, v in enumerate(row, 1) if v != ""), default=0)
        if not width:
            raise UserError("; ".join([f"{self.name}, {self.form}, is empty", *self._notes]))

        def even(line: int, row: list[Any]) -> tuple[int, list[Any]]:
            if any(row[width:]):
                self._remark("without their cells to the right of the table", line)
            return line, (row + [""] * width)[:width]

        texts = [(line, [*map(as_text, row)]) for line, row in starmap(even, head)]
        shape = find_shape({"\t": [row for row in texts if "".join(row[1]).strip()]}, self.layout)
        used = max(sum(map(bool, shape.names)), 2)
        merges = [  # but for the header's, and for headings that cross the whole table
            m
            for m in rows.merges
            if m.top > (shape.header_line or 0) and m.right - m.left + 1 < used
        ]
        return self._open_records(unmerged(starmap(even, chain(head, rows)), merges), shape)


class _Parquet(TableFile):
    def __init__(self, name: str, layout: Layout, types: dict, size: int, rows: Cells) -> None:
        self._parquet = types, size, rows
        super().__init__(name, "", iter(()), layout, plain=False)

    def _open(self, rest: Iterator[Line], live: bool) -> Cells:
        self.types, self.size, rows = self._parquet
        first = list(islice(rows, HEAD))
        self.form, self.columns = "Parquet", list(self.types)
        self.inner = dotted_names(cells for _, cells in first)
        return chain(first, rows)


class _Folder(TableFile):
    """A folder for each class, and in it a file for each text."""

    unit = "file"

    def __init__(self, folder: Path, layout: Layout) -> None:
        self._files, self._others = class_files(folder)
        super().__init__(str(folder), "", iter(()), replace(layout, label_from_name=False), False)

    def _open(self, rest: Iterator[Line], live: bool) -> Cells:
        self.form, self.columns = "a folder a class", ["text", "label", "file"]
        self.size = len(self._files)
        if self._others:
            names = some_of([str(path.relative_to(self.name)) for path in self._others], 5)
            self._notes.append(f"not read, as no file in a class's folder: {names}")
        return self._texts()

    def _texts(self) -> Cells:
        guessed = set()
        for number, path in enumerate(self._files, 1):
            text, encoding = read_text(path, self.layout.encoding)
            if not self.layout.encoding and is_guess(encoding) and encoding not in guessed:
                guessed.add(encoding)
                self._show_the_guess(encoding, str(path), text)
            label = path.parent.name
            yield number, {"text": text, "label": label, "file": f"{label}/{path.name}"}

    def place(self, line: int) -> tuple[str, int]:
        return str(self._files[line - 1]), 1
