"""For the tests of reports: a page as a browser reads it, and evaluations that need no training."""

from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np

from mdat.model.decision import Decision
from mdat.model.evaluation import Evaluation
from mdat.table.table import Table


class Page(HTMLParser):
    """Of a file or a string: its tags, its text, and each section's table rows."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self._text, self.rows, self._cells = set(), set(), [], {}, None
        self.feed(source if isinstance(source, str) else source.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self._text).split())

    def handle_starttag(self, name, attributes):
        self.tags.add(name)
        self.attributes.update(key for key, _ in attributes)
        if name == "section":
            self._section = self.rows[dict(attributes)["id"]] = []
        elif name == "tr":
            self._section.append(cells := [])
            self._cells = cells
        elif name in ("td", "th"):
            self._cells.append("")

    def handle_endtag(self, name):
        if name == "tr":
            self._cells[:], self._cells = [" ".join(cell.split()) for cell in self._cells], None

    def handle_data(self, data):
        self._text.append(data)
        if self._cells:
            self._cells[-1] += data


def evaluation_of(truth, guess, labels=None, domains=None, texts=None, files=None, **fields):
    """Every row is a test row. `truth` and `guess` number the labels, or are matrices of them."""
    rows, several, peers = np.arange(len(truth)), truth.ndim > 1, fields.pop("peers", {})
    count = truth.shape[1] if several else max(truth.max(), guess.max()) + 1
    labels = labels or [f"c{n}" for n in range(count)]
    given = truth if several else [labels[n] for n in truth]
    table = Table.of(texts or [f"text {n}." for n in rows], given, domains, classes=labels)
    table = replace(table, file_of=files or ["t.csv"] * len(rows), line_of=(rows + 2).tolist())
    model = SimpleNamespace(
        decision=Decision(np.full(len(labels), 0.5) if several else None),
        domains=table.domains,
        new_domains=fields.pop("new_domains", {}),
    )
    sure = np.linspace(0.99, 0.6, len(rows))[:, None]  # the first row is the surest
    chosen = guess if several else guess[:, None] == np.arange(len(labels))
    shares = np.where(chosen, sure, (1 - sure) / (len(labels) - 1))
    made = Evaluation(table, model, "test", rows, shares, guess, rows)
    return replace(made, **fields).measured(peers)
