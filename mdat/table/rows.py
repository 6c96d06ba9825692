"""A user's file, of any format, as rows of text, label and domain."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from mdat.errors import UserError, some_of
from mdat.table.cells import (
    as_columns,
    as_label,
    as_rows,
    as_text,
    dotted_names,
    look_up,
    unguarded,
)
from mdat.table.columns import Layout, all_of, find_roles, flag_of
from mdat.table.containers import TABLE_ENDINGS, folder_rows, parquet_rows, sheet_rows
from mdat.table.formats import HEAD, Cells, Source, text_rows
from mdat.table.labels import label_reader, ticked
from mdat.table.names import Value
from mdat.table.sources import Lines, signature, unpacked_name

MAX_CHARACTERS, CHUNK = 1_000_000, 1024  # in one text, and rows at a time
REJECTED = {"reject", "rejected", "ignore", "ignored", "discard", "discarded", "skip", "skipped"}


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    text: str
    label: Any  # a list, with several labels a row; None where there is none
    domain: Value | None


class Chunk(NamedTuple):
    """Rows, by column. Their labels are as `as_label` gives them."""

    lines: tuple[int, ...]
    cells: dict[str, Sequence]
    texts: list[str]
    labels: list[Any]
    domains: list[Any]


class TableFile(Source):
    """A file, a folder or, for None, standard input, to be read once.

    `domain` is that of the rows, if the file has no domain column. A `live` input's rows are
    passed on before more are waited for.
    """

    def __init__(
        self, path: Path | None, layout: Layout, domain: str | None = None, live: bool = False
    ) -> None:
        super().__init__(str(path or "standard input"), layout)
        self.domain, self.read_label = domain, label_reader(layout)
        self._live, kind, self._named = None, "", None
        if path and not path.exists():
            raise UserError(f"{path}: no such file")
        if path and path.is_file():
            with path.open("rb") as file:
                kind = signature(file.read(10))
        if path and layout.label_from_name and not path.is_dir():  # `reviews.pos` keeps its ending
            bare = unpacked_name(path)
            known = bare.suffix.lower() in {".txt", ".json", *TABLE_ENDINGS}
            self._named = bare.stem if known else bare.name
        if path and path.is_dir():
            rows = folder_rows(self, path)
        elif path and kind in (".xlsx", ".parquet"):
            rows = (sheet_rows if kind == ".xlsx" else parquet_rows)(self, path)
        else:
            lines = Lines(path, layout.encoding, live)
            rows, self._live = text_rows(self, lines), lines if live else None
        first = list(islice(rows, 1 if live else HEAD))
        self._rows: Cells = chain(first, rows)
        self.roles: dict[str, str] = {}  # each role's column
        self._meet([row for _, row in first if isinstance(row, dict)])
        self.require("text", *(role for role in layout.columns if flag_of(role) == "text"))
        joined = [] if "text" in layout.columns else all_of("text", layout.trained)
        if len(joined) > len(all_of("text", self.roles)):
            self.remarks.append(f"training joined {joined}; this file has only a part of that text")

    def __enter__(self) -> "TableFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._rows = iter(())  # which closes the file

    @property
    def where(self) -> str:
        return f"{self.name}, {self.unit} {self.header_line or 1}"

    def places(self, chunk: Chunk) -> tuple[Sequence[str], Sequence[int]]:
        """The file and the line where each row starts."""
        if self.unit == "file":
            return [str(Path(self.name, f)) for f in chunk.cells["file"]], [1] * len(chunk.lines)
        if self.form.startswith("sheets"):
            return [f"{self.name} [{sheet}]" for sheet in chunk.cells["sheet"]], chunk.lines
        return [self.name] * len(chunk.lines), chunk.lines

    def require(self, *roles: str) -> None:
        for role in (role for role in roles if role not in self.roles):
            if role == "label" and self._named:
                continue
            asked, flag = self.layout.columns.get(role), flag_of(role)
            lacking = f"no {flag} column {asked!r}" if asked else f"no {flag} column"
            cure = f"give --{flag} a name or a number"
            cure += ", with --no-header if that line is a row" * bool(self.header_line)
            if not asked and flag == "label":
                cure += "; or pass --label-from-name if each file is a class, or --classes"
            elif not asked and self.name == "standard input":
                cure += "; for a text a line, pass --delimiter none"
            names = some_of([repr(name[:60]) for name in self._names], 30)
            cause = f"{self.where}: {lacking} among {names}"
            raise UserError("; ".join([cause, cure, *self.notes()]))

    def describe(self, rows: int) -> list[str]:
        """How the file was read."""
        found = {flag: " + ".join(map(repr, all_of(flag, self.roles))) for flag in Row._fields[2:]}
        found["label"] = "the file's name" if self._named else found["label"]
        roles = ", ".join(f"{flag} from {names}" for flag, names in found.items() if names)
        said = f"{self.name} ({self.form}): {rows} row{'s' * (rows != 1)}; {roles}"
        return [said, *(f"  {note}" for note in self.notes())]

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(map(self.rows_of, self.chunks()))

    def rows_of(self, chunk: Chunk) -> Iterator[Row]:
        """With the labels as the layout's model reads them."""
        labels = map(self.read_label, chunk.labels)
        return map(Row, chunk.lines, as_rows(chunk.cells), chunk.texts, labels, chunk.domains)

    def chunks(self) -> Iterator[Chunk]:
        """A few rows at a time, so that memory does not grow with the input."""
        rows = []
        try:
            for row in self._rows:
                rows.append(row)
                if len(rows) == CHUNK or (self._live and self._live.is_dry()):
                    full, rows = rows, []
                    yield self._chunk(*zip(*full, strict=True))
        except UserError:
            if rows:  # the rows before a bad one still get their answers
                yield self._chunk(*zip(*rows, strict=True))
            raise
        if rows:
            yield self._chunk(*zip(*rows, strict=True))

    def _meet(self, cells: Any) -> None:
        """Find the roles among these rows' fields. JSON may bring one late, such as the label."""
        self.columns = list(dict.fromkeys(chain(self.columns, *cells)))
        inner = (n for row in cells for name in row for n in dotted_names(name, row[name]))
        self._names = list(dict.fromkeys(chain(self.columns, inner)))
        asked = self.layout.columns | ({"label": ""} if self._named else {})
        layout = Layout(asked, trained=self.layout.trained)
        self.roles = find_roles(self._names, layout, self.where) | self.roles

    def _chunk(self, lines: tuple[int, ...], rows: tuple) -> Chunk:
        wanted = {*(self.layout.trained | self.layout.columns).values()}
        dotted = "." in "".join(wanted.difference(self.roles.values()))
        if self.is_json and (dotted or not set(self.columns).issuperset(chain(*rows))):
            self._meet(rows)
        if isinstance(rows[0], dict):
            cells = as_columns(rows, self.columns)
        else:
            cells = dict(zip(self.columns, zip(*rows, strict=True), strict=True))

        def read(name: str, convert: Any) -> list:
            values, found = cells.get(name) or [look_up(row, name) for row in rows], list[Any]()
            repeated = convert is not _text and {*map(type, values)} == {str}
            try:
                found.extend(map(cache(convert) if repeated else convert, values))
            except ValueError as error:
                inner = [repr(each) for each in self._names if each.startswith(f"{name}.")]
                cure = f"; or choose one of {some_of(inner, 5)}" if inner else ""
                where = f"{self.name}, {self.unit} {lines[len(found)]}"
                raise UserError(f"{where}: {name!r} {error}{cure}") from None
            return found

        texts, *more = (read(name, _text) for name in all_of("text", self.roles))
        if more:
            texts = [" ".join(filter(None, parts)) for parts in zip(texts, *more, strict=True)]
        labels: list[Any] = [self._named] * len(lines)
        if names := all_of("label", self.roles):
            labels, *more = (read(name, as_label) for name in names)
            if more:
                labels = [ticked(names, row) for row in zip(labels, *more, strict=True)]
            labels = [() if self.layout.empty_is_none and v is None else v for v in labels]
        verdict = self.roles.get("verdict", "answer")  # as Prodigy names it
        if "verdict" in self.roles or (verdict in cells and verdict not in self.roles.values()):
            for n, said in enumerate(read(verdict, as_text)):
                if labels[n] is not None and said.strip().lower() in REJECTED:
                    labels[n] = None
                    self.count(f"kept as unlabelled, since {verdict!r} rejects the label", lines[n])
        domains = read(self.roles["domain"], _domain) if "domain" in self.roles else None
        return Chunk(lines, cells, texts, labels, domains or [self.domain] * len(lines))


def _text(value: Any) -> str:
    if type(value) is str:
        return "" if value.isspace() else unguarded(value) if value[:1] == "'" else value
    if isinstance(value, list | dict):
        raise ValueError("must be one string or number")
    return as_text(value)


def _domain(value: Any) -> Value | None:
    if isinstance(found := as_label(value), tuple) and len(set(found)) > 1:
        raise ValueError("must be one string or number")
    return next(iter(found), None) if isinstance(found, tuple) else found
