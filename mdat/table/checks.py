"""The one way from a user's rows, of files or from Python, to a `Table`.

Each check on the way gives the right reading and says so, or stops with the cause and the options.
"""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from statistics import median
from typing import Any

import numpy as np

from mdat.errors import UserError, some_of
from mdat.table.columns import USUAL_NAMES, all_of, numbered, simplified
from mdat.table.domains import MOST, find_splits, settle_domains
from mdat.table.findings import LABELS_AS_IS, Ambiguous, Given
from mdat.table.labels import find_lists, label_reader
from mdat.table.marks import find_marks
from mdat.table.markup import READS_HTML, as_read
from mdat.table.names import Value, speller
from mdat.table.splits import Splits, group_numbers
from mdat.table.table import Table

ID = re.compile(r"(?=.*\d)[!-~]+|\w+://\S+")  # one ASCII word with a digit in it, or an address
# Two words, or a few characters of a script that has no spaces.
WORDS = re.compile(r"[^\W\d]\S*\s+[^\W\d]|[\u0e00-\u0eff\u1780-\u17ff\u3040-\u9fff]{4}")
FEW, MANY = 2, 8  # the rows of a stray class, and of the usual class beside it


def check_columns(given: Given, sample: Mapping[str, list], roles: Mapping[str, str]) -> None:
    """`sample` has some cells of each column. One that has no role may still matter."""
    layout, texts, unused = given.layout, all_of("text", roles), []
    ours = ["explanation"] if "prediction" in sample else []  # as predict.py wrote it
    for name, values in sample.items():
        cells = [cell.strip()[:200] for cell in values if isinstance(cell, str) and cell.strip()]
        kinds, flag = {cell.lower() for cell in cells}, shlex.quote(name)
        guessed = [name] == texts and not ("text" in layout.columns or layout.trained)
        if guessed and sum(bool(ID.fullmatch(cell)) for cell in cells) > 0.8 * len(values):
            insist = "if they are the texts", f"--text {flag}", f"text_column={name!r}"
            raise Ambiguous(f"the text column {name!r} holds ids: choose another", insist)
        if name in (*roles.values(), "answer", "picked", *ours):
            continue
        if len(kinds) < 7 and kinds & {"reject", "rejected"} and "labels" not in layout.as_is:
            obey = "to leave those rows unlabelled", f"--verdict {flag}", "None as their labels"
            raise Ambiguous(f"the column {name!r} rejects some rows", obey, LABELS_AS_IS)
        wordy = sum(bool(WORDS.search(cell)) for cell in cells) > len(cells) / 3
        if wordy and len(kinds) > min(len(cells) / 4, 15) and not layout.trained:
            unused.append(name)
    if unused:
        flags = " ".join(f"--text {shlex.quote(name)}" for name in sample if name in texts + unused)
        fact = f"unused, though it looks like text: {str(unused)[1:-1]}"
        given.say(fact, ("to join it", flags, ""), advice=True)


def checked_table(given: Given, classes: Mapping[Value, str], weights: Any = None) -> Table:
    """`classes` are known to be labels, and have a description or ""."""
    layout = given.layout
    if "labels" not in layout.as_is and not layout.trained:
        _refuse_further_headers(given)
    find_splits(given)
    given.domains = _respelled(given, "domain", given.domains, given.known_domains)
    _read_labels(given, [*layout.trained_labels, *classes])
    settle_domains(given)

    own, html = given.own, READS_HTML if not layout.trained or "markup" in layout.trained else {}
    labels = [*dict.fromkeys([*classes, *_counted(given.labels[:own])])]
    if len(labels) > MOST:
        raise UserError(f"{len(labels):,} labels, over the limit of {MOST:,}; are they ids?")
    every = [*dict.fromkeys([*labels, *_counted(given.labels[own:])])]
    texts, described = as_read(given.texts, html), {k: v for k, v in classes.items() if v}
    table = Table.of(texts, given.labels, given.domains, weights, every, described)
    if "multi_label" in given.columns and table.label_sets is None:  # no row has a label yet
        table = replace(table, label_sets=np.zeros((len(table), len(every)), bool))
    (train, test), (unlabelled, unscored) = (
        np.split(rows, [np.searchsorted(rows, own)])
        for rows in (table.splits.train, table.splits.unlabelled)
    )
    domains = table.domain_of[:own].max(initial=0) + 1
    files, lines, picked = zip(*given.places, strict=True) if given.places else ((), (), ())
    return replace(
        table,
        labels=labels,
        test_labels=every[len(labels) :],
        domains=table.domains[:domains],
        test_domains=table.domains[domains:],
        splits=Splits(train, unlabelled, train[:0], test, np.r_[table.splits.unused, unscored]),
        given_test=len(table) - own,
        weights=weights,
        groups=group_numbers(texts),
        columns=given.columns | html,
        header=not layout.no_header,
        written={row: text for row, text in enumerate(given.texts) if text is not texts[row]},
        findings=given.findings,
        file_of=files,
        line_of=lines,
        at_random=np.array([how == "at random" for how in picked]) if any(picked) else None,
    )


def _counted(values: list) -> Counter:
    """How often each name occurs, alone or in a list."""
    flat = chain.from_iterable(each if type(each) is list else [each] for each in values)
    counts = Counter(flat if list in map(type, values) else values)
    del counts[None]
    return counts


def _refuse_further_headers(given: Given) -> None:
    """A survey's export has two or three. Their labels occur nowhere else."""
    counts, marks, spell = Counter[Any](), given.layout.unlabelled or (), speller(())
    for label, count in Counter(given.labels).items():
        counts[spell(label) if isinstance(label, str) else label] += count

    def is_stray(label: Any) -> bool:
        is_label = isinstance(label, str) and label not in marks
        return is_label and counts[spell(label)] <= len(given.tops)

    for top in given.tops:
        run = [*takewhile(is_stray, given.labels[top : top + 4])]
        usual = median([counts[label] for label in counts if label not in (None, *run)] or [0])
        # Python's rows are often shuffled, and then any rare class may come first.
        if len(run) >= (1 if given.places else 2) and usual >= max(MANY, 2 * len(given.tops)):
            flags = " ".join(f"--unlabelled={shlex.quote(label)}" for label in run)
            fact = f"{given.place(top)}: only the first rows have the labels {str(run)[1:-1]}"
            cure = "if those rows are more of the header, delete them or, to unlabel them"
            raise Ambiguous(fact, (cure, flags, "None as their labels"), LABELS_AS_IS)


def _respelled(given: Given, role: str, values: list, known: Sequence[Value]) -> list:
    """Each name in a known spelling, or else in its commonest."""
    spell = speller(known, exact=f"{role}s" in given.layout.as_is)
    usual = {value: spell(value) for value, _ in _counted(values).most_common()}
    spellings = defaultdict[Value, dict[str, None]](dict)
    for value, name in usual.items():
        spellings[name][repr(value.strip() if isinstance(value, str) else value)] = None
    for alike in spellings.values():
        if len(alike) > 1:
            given.say(f"One {role}: {' = '.join(alike)}")
    respell = usual.get
    return [[*dict.fromkeys(map(respell, v))] if type(v) is list else respell(v) for v in values]


def _read_labels(given: Given, known: list[Value]) -> None:
    layout, own = replace(given.layout, trained_labels=known), given.own
    marks = [*(layout.unlabelled or ()), *all_of("unlabelled", layout.trained)]
    read, cells = label_reader(layout, respell=False), dict.fromkeys(given.labels[:own])
    gaps = [cell for cell in cells if isinstance(cell, Value) and read(cell) is None]
    if unasked := [cell for cell in gaps if cell not in marks]:
        given.say(f"Read as no label: {str(unasked)[1:-1]}", LABELS_AS_IS)
    lists = find_lists([cell for cell in cells if cell not in (None, *gaps)], layout)
    read = label_reader(replace(layout, trained=layout.trained | lists), respell=False)
    given.labels = _respelled(given, "label", [*map(read, given.labels)], known)
    if "multi_label" in lists:
        _join_rows(given)
        if None in given.labels and [] not in given.labels:
            none = "if no label applies to them", "--empty-is-none", "[] as their labels"
            given.say(f"{given.labels.count(None)} rows with an empty label are unlabelled", none)
    elif list in (kinds := [*map(type, given.labels)]):
        fact = f"{given.place(kinds.index(list))} has several labels, and no training row has"
        raise Ambiguous(fact, ("to train for several", "--multi-label", ""))
    elif "labels" not in layout.as_is:
        marks += (found := find_marks(given, known))
        given.labels = [None if label in found else label for label in given.labels]
        _check_classes(given)
    given.columns |= lists | numbered("unlabelled", dict.fromkeys(map(str, marks)))


def _join_rows(given: Given) -> None:
    """Where a text has a row for each of its labels, each row gets them all; a file keeps one."""
    if any(len(labels or ()) > 1 for labels in given.labels):
        return
    keys = [*zip(given.texts, given.domains, given.tested, strict=True)]
    joined: dict[tuple, list] = {}
    for key, labels in zip(keys, given.labels, strict=True):
        if labels is not None:
            joined[key] = [*dict.fromkeys(joined.get(key, []) + labels)]
    given.labels = [joined.get(key) for key in keys]
    firsts = sorted({key: row for row, key in reversed([*enumerate(keys)])}.values())
    if given.places and len(firsts) < len(keys):
        given.say(f"{len(keys) - len(firsts)} rows gave their labels to an earlier, equal text")
        given.keep(firsts)


def _check_classes(given: Given) -> None:
    labels, column = given.labels[: given.own], given.columns.get("label", "label")
    counts = _counted(labels)
    named = simplified(column) in re.findall(r"\w+", USUAL_NAMES["label"]) or column.isdecimal()
    if len(counts) >= max(8, 0.7 * counts.total()) and not (named or given.layout.trained):
        fact = f"the label column {column!r} has {len(counts)} different values"
        raise Ambiguous(f"{fact} in {counts.total()} rows, as ids do", LABELS_AS_IS)
    rows = [*zip(given.texts, given.domains, labels, strict=False)]
    rows = [row for row in rows if row[2] is not None]
    copies, kinds = (Counter(row[:2] for row in each) for each in (rows, set(rows)))
    listed = sum(1 < count == copies[key] for key, count in kinds.items())  # votes repeat a label
    if listed >= max(10, 0.1 * len(copies)):
        fact = f"{listed} of the {len(copies)} labelled texts have several rows, with a label each"
        several = "if all those labels apply", "--multi-label", "multi_label=''"
        raise Ambiguous(fact, several, ("if they are votes", *LABELS_AS_IS[1:]))
    few = [label for label, count in counts.items() if count <= FEW]
    if few and median([count for count in counts.values() if count > FEW] or [0]) >= MANY:
        places = [f"{str(name)[:40]!r} ({given.place(labels.index(name))})" for name in few[:5]]
        fact = f"classes with a row or two, where others have many: {some_of(places + few[5:], 5)}"
        given.say(f"{fact}; label more of them, or mend them if they are slips", advice=True)
