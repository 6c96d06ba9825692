"""`predict.py --report`: the report on a file's labelled rows. Needs only numpy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mdat.errors import UserError, some_of
from mdat.report import domains, sections
from mdat.report.flips import find_flips
from mdat.report.markup import Markup, counted, join, named, share, tag
from mdat.report.measures import Answers
from mdat.report.page import is_report, place, write_page
from mdat.table.cells import as_name
from mdat.table.names import Value, canonical
from mdat.table.opened import Row

MOST = 2000  # labels, or domains: twice what a model can have


class Numbered:
    """Numbers names as they are met. Each keeps its first spelling."""

    def __init__(self, known: Sequence[Value]) -> None:
        self.names = [str(name) for name in known]
        self._numbers = {_key(name): n for n, name in enumerate(known)}

    def __call__(self, name: Value) -> int:
        number = self._numbers.setdefault(_key(name), len(self.names))
        if number == len(self.names):
            self.names.append(str(name))
        return number


class Scorer:
    """Keeps the labelled rows as they are answered, and then writes their report to `path`.

    `labels` and `trained_domains` are the model's, and `min_confidence` is the command's.
    """

    def __init__(
        self,
        path: Path,
        file: Path | None,
        out: Path | None,
        labels: Sequence[Value],
        trained_domains: Sequence[str] | None = None,
        min_confidence: float = 0.0,
    ) -> None:
        if path.resolve() in [other.resolve() for other in (file, out) if other]:
            raise UserError(f"--report {path} is the input or the output; name another file")
        if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
            raise UserError(f"--report {path}: name a file that ends in .html")
        _refuse_foreign(path)
        self.path, self.source = path, file.name if file else "standard input"
        self.labels, self.domains = Numbered(labels), Numbered([])
        self.rows: list[tuple[str, str, int, int, float, int]] = []
        self._classes, self._trained_domains = len(labels), trained_domains
        self._min_confidence = min_confidence
        self._named = Counter[str]()  # the labelled rows of each domain that has a name

    def add(self, row: Row, domain: Value | None, guess: Value, confidence: float) -> None:
        if row.label is None:
            return
        marks = self.labels(row.label), self.labels(guess), confidence
        number = self.domains("no domain" if domain is None else domain)
        self.rows.append((row.text, place(self.source, row.line), *marks, number))
        if domain is not None:
            self._named[self.domains.names[number]] += 1

    def write(self) -> None:
        if not self.rows:
            raise UserError(f"--report needs labels, and {self.source} has none; see --label")
        if max(len(self.labels.names), len(self.domains.names)) > MOST:
            raise UserError(f"--report: over {MOST:,} labels or domains; does a column hold ids?")
        texts, places, *columns = zip(*self.rows, strict=True)
        truth, guess, confidence, domain = map(np.array, columns)
        names = self.labels.names, self.domains.names
        answers = Answers(texts, places, truth, guess, confidence, domain, *names)
        scores = sections.scores(answers, None)
        notices = [tag("p", "callout warning", words) for words in self._notices(answers)]
        parts = [scores._replace(body=join(notices, scores.body))]
        if domain.any():
            parts.append(domains.flips(find_flips(texts, truth, domain), answers))
        parts += sections.details(answers)
        title = f"A saved model on {counted(len(texts), 'labelled row')}"
        summary = "Rows that the model was trained on would flatter it."
        _refuse_foreign(self.path)  # labelling may have taken hours
        write_page(self.path, title, summary, parts, [self.source])

    def _notices(self, answers: Answers) -> Iterator[Markup]:
        """What the command says of these rows, for a reader who has only the page."""
        if unknown := int(np.sum(answers.truth >= self._classes)):
            yield join(
                f"{counted(unknown, 'row')} with a label that training never saw: ",
                _listed(self.labels.names[self._classes :]),
                ". Such rows count as mistakes.",
            )
        if self._trained_domains is not None:
            trained = set(map(_key, self._trained_domains))
            if new := [name for name in self._named if _key(name) not in trained]:
                rows = sum(self._named[name] for name in new)
                yield join(
                    f"{counted(rows, 'row')} from a domain that training never saw: ",
                    _listed(new),
                    ". A new domain uses the shared features alone. Trained on: ",
                    _listed(self._trained_domains),
                    ".",
                )
        if empty := sum(not text for text in answers.texts):
            yield join(f"{counted(empty, 'row')} with no text, for which the label is a guess.")
        answered = answers.right[answers.confidence >= self._min_confidence]
        if len(answered) < len(answers.truth):
            words = f"With --min-confidence {self._min_confidence:g}, the command answered "
            words += counted(len(answered), "labelled row")
            if len(answered):
                words += f", with {share(100 * answered.mean())} accuracy"
            yield join(f"{words}. This page scores all {len(answers.truth):,}.")


def _key(name: Value) -> str:
    return canonical(as_name(name))


def _listed(names: Sequence[Value]) -> Markup:
    return named(some_of([repr(name) for name in names], 10))


def _refuse_foreign(path: Path) -> None:
    if path.exists() and not is_report(path):
        raise UserError(f"--report {path} is a page that mdat did not write; name another file")
