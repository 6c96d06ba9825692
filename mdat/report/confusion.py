"""Which class is taken for which: as a list, as a matrix, and as a remark beside a class."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdat.report.markup import Markup, counted, join, named, quoted, tag
from mdat.report.measures import Answers

NAMED, SHORT = 6, 12  # columns, and characters of a name; beyond either, columns are numbered
ON_A_PHONE = 8  # columns, at most
EXAMPLE = 140  # characters


class Confusion(NamedTuple):
    truth: int
    guess: int
    rows: int
    example: str  # the text of the surest such mistake


def surest_mistakes(answers: Answers) -> np.ndarray:
    """The rows that are wrong, by falling confidence."""
    wrong = np.flatnonzero(~answers.right)
    return wrong[np.argsort(-answers.confidence[wrong], kind="stable")]


def commonest(answers: Answers) -> list[Confusion]:
    """Every kind of mistake, the commonest first."""
    counts, examples = Counter[tuple[int, int]](), {}
    for row in surest_mistakes(answers):
        kind = int(answers.truth[row]), int(answers.guess[row])
        counts[kind] += 1
        if kind not in examples:
            examples[kind] = answers.texts[row]
    return [Confusion(*kind, rows, examples[kind]) for kind, rows in counts.most_common()]


def remark(label: int, kinds: Sequence[Confusion], names: Sequence[str]) -> Markup:
    """Where a class's rows go, with an example; and whose rows it takes, if those are more."""
    missed = [kind for kind in kinds if kind.truth == label]
    taken = [kind for kind in kinds if kind.guess == label]
    parts = []
    if missed:
        parts.append(("Most often taken for ", missed[0].guess, missed[0]))
    if sum(kind.rows for kind in taken) > sum(kind.rows for kind in missed):
        parts.append(("Most often wrongly given to ", taken[0].truth, taken[0]))
    lines: list[Markup] = []
    for words, other, kind in parts:
        line = join(words, tag("b", "", named(names[other])), f" ({counted(kind.rows, 'row')})")
        if not lines:
            line = join(line, ": ", tag("q", "", quoted(kind.example, EXAMPLE)))
        lines.append(tag("span", "source", line))
    return join(lines)


def matrix(answers: Answers, present: np.ndarray) -> Markup:
    """Of the classes `present`. A cell is shaded by its share of its line."""
    names = [answers.labels[label] for label in present]
    numbered = len(names) > NAMED or max(map(len, names)) > SHORT
    head, lines = [tag("th", "r", "Label ↓ Prediction →")], []
    for number, (label, name) in enumerate(zip(present, names, strict=True), 1):
        head.append(tag("th", "", number if numbered else named(name)))
        counts = np.bincount(answers.guess[answers.truth == label], minlength=len(answers.labels))
        cells = [tag("th", "r", f"{number}. " if numbered else None, named(name))]
        for other, count in zip(present, counts[present], strict=True):
            shade = int(np.ceil(4 * count / max(counts.sum(), 1)))
            cells.append(tag("td", f"{'hit' if other == label else 'miss'} s{shade}", count or "·"))
        lines.append(tag("tr", "", cells))
    parts = tag("thead", "", tag("tr", "", head)), tag("tbody", "", lines)
    whole = tag("table", "matrix" if numbered else "matrix named", parts)
    return tag("div", "table" if len(names) <= ON_A_PHONE else "table roomy", whole, tabindex=0)
