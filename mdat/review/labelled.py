"""`predict.py --report`: the report on a file's labelled rows. Needs only numpy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mdat.errors import UserError
from mdat.files.cells import as_name
from mdat.files.tables import Row
from mdat.names import Value, canonical
from mdat.review import domains, sections
from mdat.review.flips import find_flips
from mdat.review.markup import counted
from mdat.review.measures import Answers
from mdat.review.page import place, write_page

MOST = 2000  # labels, or domains: twice what a model can have


class Numbered:
    """Numbers names as they are met. Each keeps its first spelling."""

    def __init__(self, known: Sequence[Value]) -> None:
        self.names = [str(name) for name in known]
        self._numbers = {canonical(as_name(name)): n for n, name in enumerate(known)}

    def __call__(self, name: Value) -> int:
        number = self._numbers.setdefault(canonical(as_name(name)), len(self.names))
        self.names += [str(name)] * (number == len(self.names))
        return number


class Scorer:
    """Keeps the labelled rows as they are answered, and then writes their report to `path`."""

    def __init__(
        self, path: Path, file: Path | None, out: Path | None, labels: Sequence[Value]
    ) -> None:
        if path.resolve() in [other.resolve() for other in (file, out) if other]:
            raise UserError(f"--report {path} is the input or the output; name another file")
        if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
            raise UserError(f"--report {path}: name a file that ends in .html")
        self.path, self.source = path, file.name if file else "standard input"
        self.labels, self.domains = Numbered(labels), Numbered([])
        self.rows: list[tuple[str, str, int, int, float, int]] = []

    def add(self, row: Row, domain: Value | None, guess: Value, confidence: float) -> None:
        if row.label is not None:
            marks = self.labels(row.label), self.labels(guess), confidence
            number = self.domains("no domain" if domain is None else domain)
            self.rows.append((row.text, place(self.source, row.line), *marks, number))

    def write(self) -> None:
        if not self.rows:
            raise UserError(f"--report needs labels, and {self.source} has none; see --label")
        if max(len(self.labels.names), len(self.domains.names)) > MOST:
            raise UserError(f"--report: over {MOST:,} labels or domains; does a column hold ids?")
        texts, places, *columns = zip(*self.rows, strict=True)
        truth, guess, confidence, domain = map(np.array, columns)
        names = self.labels.names, self.domains.names
        answers = Answers(texts, places, truth, guess, confidence, domain, *names)
        parts = [sections.scores(answers, None)]
        if domain.any():
            parts.append(domains.flips(find_flips(texts, truth, domain), answers))
        summary = (
            f"A saved model on {counted(len(texts), 'labelled row')}, sure of them or not. "
            "Rows that it was trained on would flatter it."
        )
        write_page(self.path, self.source, summary, parts + sections.details(answers))
