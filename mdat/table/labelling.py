"""Writes a table again, with a model's answer beside each row."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mdat.errors import UserError
from mdat.model.model import Model
from mdat.table.cells import Labels, unguarded
from mdat.table.columns import Layout
from mdat.table.domains import refuse_near_miss
from mdat.table.names import Value, canonical
from mdat.table.output import Writer
from mdat.table.rows import MAX_CHARACTERS, Chunk, Row, TableFile
from mdat.table.sources import stem

REASONS = 5  # the parts of an explanation that are written one by one
SAMPLED = 2000  # at most this many rows are kept, to compare with the training
SIDES = "shared", "private"
ASIDES = {
    "unknown": " ({} with a label that training never saw)",
    "unanswered": "; {} more got no prediction",
    "several": "; {} more have several labels, and the model gives one",
}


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
    answered: Callable[[Row, Any, Any, float], object] | None = None  # domain, label, confidence


def open_for_model(
    model: Model, request: Request, layout: Layout, new_domain: bool = False
) -> TableFile:
    """The request's file, read as training read its own.

    The file's name is its rows' domain only if the model has that domain, or for a `new_domain`.
    """
    file, domain, known = request.file, request.as_domain, model.known_domains
    if domain:
        refuse_near_miss(domain, known, layout.as_is)
        layout = replace(layout, columns=layout.columns | {"domain": ""})
    elif file and layout.columns.get("domain") != "" and len(known) > 1:
        trained = canonical(stem(file)) in map(canonical, known)
        domain = stem(file) if trained or new_domain else None
    layout = replace(layout, trained=model.columns, trained_labels=model.labels)
    layout = replace(layout, trained_header=model.header)
    table = TableFile(file, layout, domain, live=not (file or request.out))
    table.require(*filter(layout.columns.get, layout.columns))
    return table


class Labeller:
    """Labels one table. `counts` holds its rows, by what became of them."""

    def __init__(self, model: Model, request: Request, layout: Layout) -> None:
        self.model, self.request = model, request
        self.table, self.counts = open_for_model(model, request, layout), Counter[str]()
        self.cautions: list[str] = []  # on domains that had no labels
        self.sample: list[tuple[str, Value | None]] = []  # texts and domains, from all through it
        self._step, tops = 1, range(1, min(request.top, len(model.labels)) + 1)
        self.added = ["prediction", "confidence"]
        self.added += [f"top_{n}{end}" for n in tops for end in ("", "_confidence")]
        self.added += [f"probability_{label}" for label in model.labels if request.probabilities]
        self.added += ["explanation"] if request.explain else []

    def write(self) -> list[str]:
        """Gives what the user should know of the reading and the writing."""
        table, counts = self.table, self.counts
        columns = [*self._kept_apart(dict.fromkeys(table.columns)), *self.added]
        writer = Writer(self.request.out, columns, self._kept_apart(table.types), table.is_json)
        written = writer.write(self._answered(writer.kind, len(table.columns)))
        first, *notes = table.describe(counts["rows"])
        if least := self.request.min_confidence:
            notes.append(f"  {counts['unsure']} left empty, with a confidence below {least}")
        if counts["no domain"] and len(self.model.domains) > 1:
            cure = "name theirs in a column, or with --as-domain"
            notes.append(f"  {counts['no domain']} with no domain got the shared features; {cure}")
        return [f"Labelled {first}", *notes, *written]

    def _kept_apart(self, cells: dict[str, Any]) -> dict[str, Any]:
        """An input column that is named like one of ours is kept, as `input_prediction`."""
        kept = {}
        for name, value in cells.items():
            free = name
            while free in self.added or (free != name and free in cells):
                free = f"input_{free}"
            kept[free] = value
        return kept

    def _answered(self, kind: str, width: int) -> Iterator[dict[str, Any]]:
        table = self.table
        for chunk in table.chunks():
            if kind != "jsonl" and (late := table.columns[width:]):
                cause = f"{late[0]!r} first appears after the header was written"
                raise UserError(f"{table.name}: {cause}; end --out in .jsonl")
            cells = self._kept_apart(chunk.cells)
            for name in cells if table.header_line and kind not in ("csv", "tsv") else ():
                cells[name] = [unguarded(v) if type(v) is str else v for v in cells[name]]
            answers = self._answers(chunk, nested=kind == "jsonl")
            self._count(chunk, answers)
            yield cells | dict(zip(self.added, answers, strict=True))

    def _answers(self, chunk: Chunk, nested: bool) -> list[list]:
        """The added columns."""
        model, request, decision = self.model, self.request, self.model.decision
        texts = [text[:MAX_CHARACTERS] for text in chunk.texts]
        self.cautions += model.cautions(chunk.domains)
        found = model.read(texts, chunk.domains)
        labels = decision.names(decision.decide(found), model.labels)
        sure = decision.confidence(found).astype(float).round(6).tolist()
        if request.answered:
            for row, label, confidence in zip(self.table.rows_of(chunk), labels, sure, strict=True):
                if row.text:
                    request.answered(row, row.domain, label, confidence)
        labels = [*map(Labels, labels)] if decision.several else labels
        for place in np.flatnonzero(np.array(sure) < request.min_confidence):
            labels[place] = None
        columns = [labels, sure]
        if request.top or request.probabilities:
            shares = found.astype(float).round(6)
            for ranked in np.argsort(-found, kind="stable").T[: request.top]:
                columns.append([model.labels[number] for number in ranked])
                columns.append(shares[range(len(ranked)), ranked].tolist())
            columns += shares.T.tolist() if request.probabilities else []
        if explain := request.explain:
            columns.append([_reasons(each, nested) for each in map(explain, texts, chunk.domains)])
        return columns

    def _count(self, chunk: Chunk, columns: list[list]) -> None:
        """It also empties the answers to rows with no text."""
        counts, sizes, said = self.counts, np.fromiter(map(len, chunk.texts), int), columns[0]
        for place in np.flatnonzero(sizes > MAX_CHARACTERS):
            start = f"labelled by their first {MAX_CHARACTERS:,} characters"
            self.table.count(start, chunk.lines[place])
        for place in np.flatnonzero(sizes == 0):
            self.table.count("with no text, and so no prediction", chunk.lines[place])
            counts["unsure"] -= 1
            for column in columns:
                column[place] = None
        spaced = slice(-counts["rows"] % self._step, None, self._step)
        self.sample += zip(chunk.texts[spaced], chunk.domains[spaced], strict=True)
        if len(self.sample) > SAMPLED:
            self.sample, self._step = self.sample[::2], 2 * self._step
        counts.update(rows=len(said), unsure=said.count(None))
        counts["no domain"] += chunk.domains.count(None)
        if chunk.labels.count(None) < len(said):
            self._score(chunk, said)

    def _score(self, chunk: Chunk, said: list) -> None:
        counts, several = self.counts, self.model.decision.several
        guesses = [each if each is None else tuple(each) for each in said] if several else said
        for (cell, guess), rows in Counter(zip(chunk.labels, guesses, strict=True)).items():
            if (label := self.table.read_label(cell)) is None:
                continue
            if guess is None or isinstance(label, list) != several:
                counts["unanswered" if guess is None else "several"] += rows
                continue
            truth, given = (set(label), set(guess)) if several else ({label}, {guess})
            counts.update(labelled=rows, right=rows * (truth == given))
            counts.update(found=rows * len(truth & given), labels=rows * (len(truth) + len(given)))
            counts["unknown"] += rows * bool(truth.difference(self.model.labels))

    def score(self) -> str:
        """On the labelled rows that were answered; "" if there are none."""
        if not (rows := (counts := self.counts)["labelled"]):
            return ""
        said = f"{100 * counts['right'] / rows:.2f}% on {rows} labelled rows"
        said += "".join(words.format(counts[key]) for key, words in ASIDES.items() if counts[key])
        f1 = f"micro-F1 {200 * counts['found'] / max(counts['labels'], 1):.2f}%"
        return f"{f1}, exact matches {said}" if self.model.decision.several else f"accuracy {said}"


def _reasons(explanation: Any, nested: bool) -> Any:
    """The strongest parts and the sum of the others: as JSON, or else as a line to read."""
    if isinstance(explanation, list):  # one for each of several labels
        each = [_reasons(one, nested) for one in explanation]
        return each if nested else " | ".join(each)
    parts = explanation.strongest(REASONS)
    if nested:
        listed = [p._asdict() | {n: round(getattr(p, n), 6) for n in SIDES} for p in parts]
        head = {"label": explanation.label, "rival": explanation.rival}
        return head | {"score": round(explanation.score, 6), "parts": listed}
    terms = (
        (part.phrase if part.start is None else f"{part.phrase!r} at {part.start}:{part.end}")
        + f" {part.shared:+.2f} shared {part.private:+.2f} private"
        for part in parts
    )
    rival = "its absence" if explanation.rival is None else explanation.rival
    lead = f"{explanation.label} over {rival} by {explanation.score:.2f}"
    return f"{lead}: {'; '.join(terms)}"
