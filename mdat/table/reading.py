"""A user's files as a table."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mdat.errors import UserError
from mdat.table.columns import Layout
from mdat.table.examples import Examples, read_examples, sample_examples
from mdat.table.names import UNLABELLED, Value
from mdat.table.splits import Splits, deal_rounds, hold_out
from mdat.table.table import Table

Say = Callable[[str], object]


@dataclass(frozen=True)
class Sources:
    """What to train on. With no files, it is the generated sample."""

    files: Sequence[Path]
    layout: Layout
    test: Path | None = None
    folds: int = 0  # of a cross-validation, which then stands in for the held-out rows
    domain: str | None = None  # of the files that have no domain column
    classes: Path | None = None  # a table of the labels, and maybe of their descriptions
    known_labels: Sequence[Value] = ()  # of the model that the rows are added to
    known_domains: Sequence[str] = ()


def read_table(sources: Sources, say: Say = len) -> Table:
    """With no row held out yet, but a test file's."""
    files, layout, domain = sources.files, sources.layout, sources.domain
    examples = read_examples(files, layout, domain) if files else sample_examples()
    add_test = partial(examples.read_test, sources.test, layout, domain) if sources.test else None
    return table_of(examples, sources, say, add_test)


def table_of(
    examples: Examples, sources: Sources, say: Say, add_test: Callable[[], None] | None
) -> Table:
    """`add_test` adds a test file's rows to `examples`."""
    layout = sources.layout
    say(examples.describe())
    own, notes, columns = len(examples.texts), len(examples.notes), examples.remembered(layout)
    labels, domains = examples.label_names.usual(), examples.domain_names.usual()
    if add_test:
        add_test()
        say("\n".join(examples.notes[notes:]))
    label_of = np.array(examples.labels)
    labelled, given = label_of != UNLABELLED, np.arange(len(label_of)) >= own
    splits = Splits(
        train=np.flatnonzero(labelled & ~given),
        unlabelled=np.flatnonzero(~labelled & ~given),
        dev=np.zeros(0, int),
        test=np.flatnonzero(labelled & given),
        unused=np.flatnonzero(~labelled & given),
    )
    return Table(
        examples.texts,
        label_of,
        np.array(examples.domains),
        labels,
        [str(name) for name in domains],
        splits,
        files=sources.files,
        file_of=examples.files,
        line_of=examples.lines,
        examples=examples,
        columns=columns,
        header=not layout.no_header,
        given_test=len(label_of) - own,
        test_labels=examples.label_names.usual()[len(labels) :],
        test_domains=[str(name) for name in examples.domain_names.usual()[len(domains) :]],
    )


def read_and_split(sources: Sources, seed: int, say: Say) -> Table:
    """As `train.py` trains on it."""
    table = read_table(sources, say)
    if new := table.test_labels:
        say(f"  labels that training lacks, which count as errors: {new}")
    if new := table.test_domains:
        say(f"  domains that training lacks, which get the shared features alone: {new}")
    return split_table(table, seed, sources.folds, say)


def split_table(table: Table, seed: int, folds: int = 0, say: Say = len) -> Table:
    rows = table.texts, table.label_of, table.domain_of
    if count := folds:
        rounds, splits = deal_rounds(*rows, seed, count), table.splits
        if any(len(set(table.label_of[table.labelled(each.seen)])) < 2 for each in rounds):
            raise UserError(
                f"--cross-validate {count}: a fold would have one class to learn from; label more "
                "rows of the others"
            )
        say(f"Rows: {len(splits.train)} in {count} folds, {len(splits.unlabelled)} unlabelled")
        return replace(table, rounds=rounds)
    splits = hold_out(*rows, seed, table.given_test)
    say(splits.describe())
    if len(set(table.label_of[splits.train])) < 2:
        raise UserError("without the rows that repeat a test text, one class is left to learn")
    return replace(table, splits=splits)


def digest(table: Table) -> str:
    """A hash of everything that was read, whatever the files are called."""
    found = hashlib.sha256(ascii([table.labels, table.domains, len(table.splits.test)]).encode())
    for row in zip(table.texts, table.label_of.tolist(), table.domain_of.tolist(), strict=True):
        found.update(ascii(row).encode())
    return found.hexdigest()[:16]
