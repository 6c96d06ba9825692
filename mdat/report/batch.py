"""The report on a file that a saved model has answered. Needs neither scipy nor scikit-learn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdat.errors import UserError
from mdat.linear.drift import drift
from mdat.model.model import Model
from mdat.report.answers import Answers
from mdat.report.flips import find_flips
from mdat.report.page import Page
from mdat.report.scores import measure
from mdat.table.names import NO_DOMAIN, Value, canonical, key_among
from mdat.table.rows import Row
from mdat.table.table import Table

MOST = 2000  # labels, or domains: twice what a model can have


class Batch:
    """Keeps the rows of the file `source` as they are answered, labelled or not."""

    def __init__(self, model: Model, source: str, min_confidence: float = 0.0) -> None:
        self.model, self.source, self.min_confidence = model, source, min_confidence
        self._key, self._rows = key_among(model.labels), list[tuple]()
        self._labels = {self._key(label): label for label in model.labels}  # and any others met

    def add(self, row: Row, domain: Value | None, guess: Any, confidence: float) -> None:
        label = row.label if isinstance(row.label, list) == self.model.decision.several else None
        self._rows.append((row.text, row.line, self._spelt(label), domain, guess, confidence))

    def _spelt(self, label: Any) -> Any:
        if isinstance(label, list):
            return [*map(self._spelt, label)]
        return None if label is None else self._labels.setdefault(self._key(label), label)

    def page(self, warnings: Sequence[str] = ()) -> Page:
        if not self._rows:
            raise UserError(f"--report needs rows, and {self.source} has none")
        texts, lines, labels, given, guesses, sure = zip(*self._rows, strict=True)
        model, classes, confidence = self.model, [*self._labels.values()], np.array(sure)
        if max(len(classes), len(set(given))) > MOST:
            raise UserError(f"--report: over {MOST:,} labels or domains; does a column hold ids?")
        known = {canonical(name): name for name in model.known_domains}
        domains = [NO_DOMAIN if d is None else known.get(canonical(d), d) for d in given]
        table = Table.of(texts, guesses, domains, classes=classes)
        table = replace(table, file_of=[self.source] * len(texts), line_of=lines)
        table = replace(table, labels=model.labels, test_labels=classes[len(model.labels) :])
        truth = Table.of(texts, labels, classes=classes)
        every, rows = table.own_rows, truth.splits.train
        guess = model.decision.targets(table, every)
        values: dict = {"table": table, "model": model, "warnings": warnings, "folder": "model"}
        values |= {"least": self.min_confidence, "batches": []}
        for number in range(len(table.domains)):
            own = np.flatnonzero(table.domain_of == number)
            drifts = drift(model, table.inputs(own), [given[row] for row in own])
            counts = guess[own].sum(0) if guess.ndim > 1 else np.bincount(guess[own], None, MOST)
            shares = 100 * counts[: len(model.labels)] / len(own)
            values["batches"].append((len(own), shares, 100 * confidence[own].mean(), drifts))
        if len(rows):
            columns = model.decision.targets(truth, rows), guess[rows], confidence[rows]
            values["scored"] = values["held"] = scored = Answers(table, rows, *columns)
            values["results"] = measure(*columns[:2], None, {}, scored.domain, table.domains)
            if np.ptp(scored.domain) and not model.decision.several:
                values["flips"] = find_flips(table.inputs(rows), scored.truth, scored.domain)
        return Page(values, quotes=True)
