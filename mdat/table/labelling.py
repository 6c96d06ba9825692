"""Writes a table again, with a model's answer beside each row."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from mdat.errors import UserError, notice
from mdat.table.columns import Layout
from mdat.table.names import Value, key_among
from mdat.table.nested import as_label
from mdat.table.opened import Row, TableFile, open_table
from mdat.table.output import output_format, row_writer
from mdat.table.sheets import Write
from mdat.table.sources import stem

CHUNK, CHUNK_CHARACTERS = 1024, 1_000_000  # the most rows, and about the most text, at once
REASONS = 5  # the parts of an explanation that are written one by one

_stem = cache(stem)


class Predictor(Protocol):
    labels: list[Value]
    domains: list[str]
    unlabelled_domains: list[str]
    columns: dict[str, str]
    header: bool

    def predict(self, texts: list[str], domain: list[Any], /) -> tuple[list[Value], Any]: ...


@dataclass(frozen=True)
class Request:
    """Which rows to label, and what to say of each."""

    file: Path | None = None  # None is standard input,
    out: Path | None = None  # or output
    as_domain: str | None = None
    probabilities: bool = False
    min_confidence: float = 0.0
    top: int = 0
    explain: Callable[[str, Any], Any] | None = None  # from a text and its domain
    answered: Callable[[Row, Any, Value, float], object] | None = None  # domain, label, confidence


def chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """A few rows at a time, so that memory does not grow with the input."""
    chunk, size = [], 0
    try:
        for row in rows:
            chunk.append(row)
            size += len(row.text)
            if len(chunk) == CHUNK or size > CHUNK_CHARACTERS:
                yield chunk
                chunk, size = [], 0
    except UserError:
        if chunk:  # the rows before a bad one still get their answers
            yield chunk
        raise
    if chunk:
        yield chunk


def keep_apart(cells: dict[str, Any], added: Sequence[str]) -> dict[str, Any]:
    """An input column that is named like one of ours is kept, as `input_prediction`."""
    kept = {}
    for name, value in cells.items():
        free = name
        while free in added or (free != name and free in cells):
            free = f"input_{free}"
        kept[free] = value
    return kept


def domain_of(row: Row, model: Predictor, request: Request, table: TableFile) -> Value | None:
    """A file with no domain column is a domain named after the file, as in training."""
    if request.as_domain or "domain" in table.roles:
        return request.as_domain or row.domain
    several = len(model.domains) + len(model.unlabelled_domains) > 1
    refused = table.layout.columns.get("domain") == ""  # by --no-domain
    return _stem(request.file) if several and request.file and not refused else None


class Labeller:
    """Labels one table. `counts` holds its rows, by what became of them."""

    def __init__(self, model: Predictor, request: Request) -> None:
        self.model, self.request, self.counts = model, request, Counter[str]()
        self.top = min(request.top, len(model.labels))
        self.added = ["prediction", "confidence"]
        self.added += [f"top_{n + 1}{end}" for n in range(self.top) for end in ("", "_confidence")]
        self.added += [f"probability_{label}" for label in model.labels if request.probabilities]
        if request.explain:
            self.added.append("explanation")
        self._key = key_among(model.labels)
        self._classes = {label: self._key(str(as_label(label))) for label in model.labels}
        self._arrived: list[Row] = []  # live rows that are not yet answered

    def label(self, table: TableFile, live: bool = False) -> Counter[str]:
        """Write every row. A `live` table calls `catch_up` itself, before it waits for more."""
        request, self._table = self.request, table
        self._kind = output_format(request.out, table.is_json)
        types = keep_apart({name: table.types.get(name) for name in table.columns}, self.added)
        known = {name: kind for name, kind in types.items() if kind is not None}
        with row_writer(request.out, self._kind, [*types, *self.added], known) as write:
            self._write: Write = write
            if not live:
                for chunk in chunks(_with_progress(table)):
                    self._answer(chunk)
            else:
                try:
                    for row in table:
                        self._arrived.append(row)
                except UserError:
                    self.catch_up()
                    raise
                self.catch_up()
        return self.counts

    def catch_up(self) -> None:
        rows, self._arrived = self._arrived, []
        for chunk in chunks(rows):
            self._answer(chunk)
        sys.stdout.flush()

    def _answer(self, chunk: list[Row]) -> None:
        model, request, table = self.model, self.request, self._table
        domains = [domain_of(row, model, request, table) for row in chunk]
        labels, probabilities = model.predict([row.text for row in chunk], domains)
        best = probabilities.max(1).tolist()
        shares = probabilities.tolist() if self.top or request.probabilities else [[]] * len(chunk)
        columns, added, classes = set(table.columns), set(self.added), set(self._classes.values())
        answers = zip(chunk, domains, labels, best, shares, strict=True)
        for row, domain, label, confidence, each in answers:
            if self._kind != "jsonl" and not columns.issuperset(row.cells):
                raise UserError(
                    f"{table.name}, line {row.line}: {(row.cells.keys() - columns).pop()!r} first "
                    "appears after the header was written; end --out in .jsonl"
                )
            sure = (confidence := round(confidence, 6)) >= request.min_confidence
            values = [label if sure else None, confidence, *self._details(each)]
            if request.explain:
                values.append(_reasons(request.explain(row.text, domain), self._kind == "jsonl"))
            cells = row.cells if added.isdisjoint(row.cells) else keep_apart(row.cells, self.added)
            try:
                self._write(cells | dict(zip(self.added, values, strict=True)))
            except RecursionError:
                raise UserError(
                    f"{table.name}, line {row.line}: nested too deeply to be written; flatten it"
                ) from None
            self.counts["unsure"] += not sure
            if request.answered:
                request.answered(row, domain, label, confidence)
            if row.label is not None and sure:
                truth = self._key(row.label)
                self.counts["labelled"] += 1
                self.counts["right"] += truth == self._classes[label]
                self.counts["unknown"] += truth not in classes
            elif row.label is not None:
                self.counts["unsure and labelled"] += 1
        self.counts.update(rows=len(chunk), empty=sum(not row.text for row in chunk))

    def _details(self, shares: list[float]) -> list[Any]:
        ranked = sorted(range(len(shares)), key=shares.__getitem__, reverse=True)[: self.top]
        details = [v for n in ranked for v in (self.model.labels[n], round(shares[n], 6))]
        return details + [round(share, 6) for share in shares if self.request.probabilities]


def _reasons(explanation: Any, nested: bool) -> dict[str, Any] | str:
    """The strongest parts and the sum of the others: as JSON, or else as a line to read."""
    parts = explanation.strongest(REASONS)
    if nested:
        listed = [
            part._asdict() | {"shared": round(part.shared, 6), "private": round(part.private, 6)}
            for part in parts
        ]
        head = {"label": explanation.label, "rival": explanation.rival}
        return head | {"score": round(explanation.score, 6), "parts": listed}
    terms = (
        (part.phrase if part.start is None else f"{part.phrase!r} at {part.start}:{part.end}")
        + f" {part.shared:+.2f} shared {part.private:+.2f} private"
        for part in parts
    )
    lead = f"{explanation.label} over {explanation.rival} by {explanation.score:.2f}"
    return f"{lead}: {'; '.join(terms)}"


def _with_progress(rows: Iterable[Row]) -> Iterable[Row]:
    if not sys.stderr.isatty():
        return rows
    from tqdm import tqdm  # slow to import

    return tqdm(rows, unit="row", leave=False, delay=1)


@contextmanager
def open_for_model(
    model: Predictor, request: Request, layout: Layout, waiting: Callable[[], None] | None = None
) -> Iterator[TableFile]:
    """The request's file, read by the columns that training used."""
    file, out = request.file, request.out
    if file and out and file.resolve() == out.resolve():
        raise UserError(f"--out {out} is the input; name another file")
    layout = replace(layout, trained=model.columns, trained_header=model.header, lenient=True)
    plain = file is None and "text" not in layout.columns
    with open_table(file, layout, plain, waiting) as table:
        for role in filter(layout.columns.get, layout.columns):
            table.require(role)
        if plain and len(model.domains) > 1 and not request.as_domain:
            notice("With no --as-domain, the shared features are used alone.")
        yield table


def label_file(model: Predictor, request: Request, layout: Layout) -> Counter[str]:
    """Label a file, and tell the user how it was read."""
    file, labeller = request.file, Labeller(model, request)
    live = file is None and request.out is None
    with open_for_model(model, request, layout, labeller.catch_up if live else None) as table:
        counts = labeller.label(table, live)

    notice("\n".join([f"Labelled {table.describe(counts['rows'])}", *table.notes()]))
    if file and not (model.header or layout.no_header) and table.lacks_header():
        notice("  read with no header, as in training; if it has one, give --text a column's name")
    if counts["empty"]:
        notice(f"  {counts['empty']} with no text, for which the label is a guess")
    if request.min_confidence:
        notice(f"  {counts['unsure']} left empty, with a confidence below {request.min_confidence}")
    return counts


def accuracy(counts: Counter[str]) -> str:
    """The score on the labelled rows that were answered; there must be some."""
    share = 100 * counts["right"] / counts["labelled"]
    said = f"accuracy {share:.2f}% on {counts['labelled']} labelled rows"
    if counts["unknown"]:
        said += f" ({counts['unknown']} with a label that training never saw)"
    if counts["unsure and labelled"]:
        said += f"; {counts['unsure and labelled']} more got no prediction"
    return said
