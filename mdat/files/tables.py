"""A user's file, of any format, as rows of text, label and domain."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mdat.errors import UserError
from mdat.files.cells import MAX_CHARACTERS, Cells, Line, as_name, as_text
from mdat.files.columns import (
    Layout,
    find_roles,
    flag_of,
    text_roles,
)
from mdat.files.reader import Reader
from mdat.files.sheets import Grid, open_parquet, open_sheet
from mdat.files.sources import (
    is_guess,
    numbered_lines,
    open_text,
    signature,
    too_long,
)
from mdat.names import Value, canonical

JSON_ROWS = "; JSON needs one flat object for each row, as pandas writes with orient='records'"
MULTI_LABEL = "multi-label is not supported"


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
) -> Iterator["Table"]:
    """The file, or standard input for None. `plain` is a text a line, with no other columns.

    `waiting` is called before each wait for more input, and no more is read ahead than must be.
    """
    name, kind = str(path or "standard input"), signature(path)
    if path and kind == ".xlsx":
        with open_sheet(path, layout.sheet) as sheet:
            yield _Sheet(name, layout, *sheet)
    elif path and kind == ".parquet":
        with open_parquet(path) as parquet:
            yield _Parquet(name, layout, *parquet)
    else:
        with open_text(path, layout.encoding, waiting) as file:
            lines = numbered_lines(file, name)
            yield Table(name, file.encoding, lines, layout, plain, live=bool(waiting))


class Table(Reader):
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
        if layout.encoding is None and is_guess(encoding):
            lines = self._showing_the_guess(lines)
        self._found(self._open_plain(lines) if plain else self._open(lines, live))

    def _found(self, cells: Cells) -> None:
        self._cells, self.where = cells, f"{self.name}, line {self.header_line or 1}"
        self.roles = find_roles(self.columns, self.layout, self.where)  # each role's column
        for role in ("text", *text_roles(self.layout.columns)):
            self.require(role)
        trained = [] if "text" in self.layout.columns else text_roles(self.layout.trained)
        if len(trained) > len(text_roles(self.roles)):
            names = " + ".join(repr(self.layout.trained[role]) for role in trained)
            self._notes.append(f"training joined {names}; this file has only a part of that text")

    def __iter__(self) -> Iterator[Row]:
        known, parts = set(self.columns), [self.roles[role] for role in text_roles(self.roles)]
        none = self.layout.unlabelled or self.layout.trained.get("unlabelled")
        for line, cells in self._cells:
            if not known.issuperset(cells):  # JSON Lines may bring a key late, such as the label
                self.roles = find_roles(list(cells), self.layout, self.where) | self.roles
            values = [self._value(line, column, cells.get(column)) for column in parts]
            text = " ".join([str(value) for value in values if value is not None])
            if len(text) > MAX_CHARACTERS:
                if not self.layout.lenient:
                    raise too_long(self.name, line)
                self._remark(
                    f"too long, and labelled by the first {MAX_CHARACTERS:,} characters", line
                )
            label, domain = self._name(line, cells, "label"), self._name(line, cells, "domain")
            if none and label is not None and canonical(label) == canonical(none):
                label = None
            yield Row(line, cells, text[:MAX_CHARACTERS], label, domain)

    def require(self, role: str) -> None:
        if role not in self.roles:
            asked, flag = self.layout.columns.get(role), flag_of(role)
            found = ", ".join(repr(column[:30]) for column in self.columns[:30])
            raise UserError(
                f"{self.where}: no {flag} column{f' {asked!r}' if asked else ''} among {found}; "
                f"give --{flag} a name or a number"
                + (", with --no-header if that line is a row" if self.header_line else "")
                + JSON_ROWS * (self.is_json and flag == "text")
                + "".join(f"; {note}" for note in self._notes)
            )

    def lacks_header(self) -> bool:
        return not (self.header_line or self.is_json) and self.columns[0] == "1"

    def describe(self, rows: int) -> str:
        """How the file was read."""
        sources = {role: repr(name) for role, name in self.roles.items() if role == flag_of(role)}
        sources["text"] = " + ".join(repr(self.roles[role]) for role in text_roles(self.roles))
        roles = ", ".join(f"{role} from {columns}" for role, columns in sources.items())
        header = "no header" if self.lacks_header() else ""
        how = ", ".join(filter(None, (self.encoding, self.form, header)))
        return f"{self.name} ({how}): {rows} row{'s' * (rows != 1)}; {roles}"

    def _name(self, line: int, cells: Mapping[str, Any], role: str) -> Value | None:
        if (column := self.roles.get(role)) is None:
            return None
        value = as_name(cells.get(column))
        if role == "label" and isinstance(value, list):
            if not self.layout.lenient:
                raise UserError(
                    f"{self.name}, line {line}: {column!r} must be one label, not {len(value)}; "
                    f"{MULTI_LABEL}"
                )
            self._remark(f"with several labels, and not scored; {MULTI_LABEL}", line)
            return None
        return self._value(line, column, value)

    def _value(self, line: int, column: str, value: Any) -> Value | None:
        if isinstance(value, list | dict):
            cause = f"{column!r} must be one string or number{JSON_ROWS * self.is_json}"
            raise UserError(f"{self.name}, line {line}: {cause}")
        value = value if isinstance(value, Value) else as_text(value)
        return None if value != value or not str(value).strip() else value  # NaN is pandas's gap


class _Sheet(Table):
    def __init__(
        self, name: str, layout: Layout, title: str, others: list[str], rows: Grid
    ) -> None:
        Reader.__init__(self, name, "", layout)
        self._found(self._open_sheet(title, others, rows))


class _Parquet(Table):
    def __init__(self, name: str, layout: Layout, types: dict, size: int, rows: Cells) -> None:
        Reader.__init__(self, name, "", layout)
        self.form, self.columns, self.types, self.size = "Parquet", list(types), types, size
        self._found(rows)
