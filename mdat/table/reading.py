"""A user's files as a table."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from mdat.errors import UserError, some_of
from mdat.table.cells import as_text
from mdat.table.checks import check_columns, checked_table
from mdat.table.columns import NO_ROLES, Layout, simplified
from mdat.table.delimited import MAX_ROWS
from mdat.table.domains import SPLIT, refuse_near_miss
from mdat.table.findings import Given
from mdat.table.names import UNLABELLED, Value, canonical
from mdat.table.rows import MAX_CHARACTERS, TableFile
from mdat.table.sources import stem
from mdat.table.splits import deal_rounds, held_out
from mdat.table.table import COLUMNS, ONLY_DOMAIN, Table

MAX_TEXT = 5_000_000_000  # characters, in all the files


@dataclass(frozen=True)
class Sources:
    """What to train on. With no files and no classes, it is the generated sample."""

    files: Sequence[Path]
    layout: Layout
    test: Path | None = None
    folds: int = 0  # of a cross-validation, which then stands in for the held-out rows
    domain: str | None = None  # of the files that have no domain column
    classes: Path | None = None  # a table of the labels, and maybe of their descriptions
    # The rest is of the model that the rows are added to.
    known_labels: Sequence[Value] = ()
    known_domains: Sequence[str] = ()
    usual_domain: str | None = None  # of a file that is named after none of those


def read_table(sources: Sources) -> Table:
    """With no row held out yet, but the test's."""
    files, known = sources.files, sources.known_domains
    if len({path.resolve() for path in files}) < len(files):
        raise UserError("a file is given twice; give each once")
    layout = replace(sources.layout, trained_labels=sources.known_labels)
    if sources.domain and known:
        refuse_near_miss(sources.domain, known, layout.as_is)
        layout = replace(layout, columns=layout.columns | {"domain": ""})
    classes = read_classes(sources.classes) if sources.classes else {}
    given = Given(layout, known, stem(files[0]) if len(files) == 1 else ONLY_DOMAIN)
    read = [_add(given, path, layout, _domain_for(path, sources, given)) for path in files]
    if not (files or classes):
        _add_sample(given)
    needed = [*filter(layout.columns.get, layout.columns), *([] if classes else ["label"])]
    for file in read[-1:]:  # some of the files may lack a column, but not all
        file.require(*(role for role in needed if role not in given.columns))
    given.columns |= {"domain": ""} if layout.columns.get("domain") == "" else {}
    if test := sources.test:
        named = {canonical(name): name for name in (*known, *given.guessed)}
        domain = sources.domain or named.get(canonical(stem(test)), sources.usual_domain)
        as_trained = replace(layout, trained=layout.trained | given.columns)
        _add(given, test, as_trained, domain, tested=True).require("label")
    table = checked_table(given, classes)
    if test and not len(table.splits.test):
        raise UserError(f"{test}: no row has a label, so it cannot be the test set")
    if len(table.labels) < (1 if known else 2):
        found = f"only one class, {table.labels[0]!r}" if table.labels else "no labels"
        cause = f"{some_of(files or [sources.classes])}: {found}"
        cure = "label rows of two classes or more, or choose another column with --label"
        raise UserError("; ".join([cause, cure, *(note for f in read for note in f.notes())]))
    return replace(table, files=files)


def read_classes(path: Path) -> dict[Value, str]:
    """Each label's description, or "". The file has a `label` column, and maybe `description`."""
    file = TableFile(path, Layout({"text": "label"} | NO_ROLES))
    column = next((name for name in file.columns if simplified(name) == "description"), "")
    rows = [(row.text.strip(), as_text(row.cells.get(column)).strip()) for row in file if row.text]
    if len({canonical(label) for label, _ in rows}) < max(len(rows), 1):
        raise UserError(f"--classes {path}: give each class one row")
    return dict(rows)


def _domain_for(path: Path, sources: Sources, given: Given) -> str:
    """For a file with no domain column. One that is named after its label takes its folder's."""
    name, folder = stem(path), path.absolute().parent.name
    known = {canonical(each): each for each in sources.known_domains}
    if settled := sources.domain or known.get(canonical(name)) or sources.usual_domain:
        return settled
    if sources.layout.columns.get("domain") == "" and not known:
        return given.whole
    if sources.layout.label_from_name and not path.is_dir():
        name = folder or ONLY_DOMAIN
    elif [canonical(stem(each)) for each in sources.files].count(canonical(name)) > 1:
        name = f"{folder}-{path.name}"
    given.guessed.add(name)
    return name


def _add(
    given: Given, path: Path, layout: Layout, domain: str | None, tested: bool = False
) -> TableFile:
    file, sample = TableFile(path, layout, domain), defaultdict[str, list](list)
    start, size = len(given.texts), sum(map(len, given.texts))
    # A column may say which rows are the test's, and so may the names of sheets.
    unused = [] if "domains" in layout.as_is else {*file.columns} - {*file.roles.values()}
    split = next((name for name in sorted(unused) if simplified(name) in ("split", "sheet")), "\0")
    for chunk in file.chunks():
        size += sum(map(len, chunk.texts))
        rows = max(start + file.size, len(given.texts) + len(chunk.texts))
        if rows > MAX_ROWS or size > MAX_TEXT:
            limit = f"{MAX_ROWS:,} rows" if size <= MAX_TEXT else f"{MAX_TEXT:,} characters"
            raise UserError(f"{path}: over the limit of {limit} for training; train on a sample")
        gaps = [None] * len(chunk.lines)
        parts = [cell and SPLIT.fullmatch(str(cell)) for cell in chunk.cells.get(split, gaps)]
        given.texts += compress(chunk.texts, chunk.texts)
        given.labels += compress(chunk.labels, chunk.texts)
        given.domains += compress(chunk.domains, chunk.texts)
        given.tested += [tested or bool(part and part[1]) for part in compress(parts, chunk.texts)]
        places = [*zip(*file.places(chunk), chunk.cells.get("picked", gaps), strict=True)]
        given.places += compress(places, chunk.texts)
        for (name, line, _), text in zip(places, chunk.texts, strict=True):
            if not text:
                file.count("skipped: no text", line)
            elif len(text) > MAX_CHARACTERS:
                limit = f"the limit of {MAX_CHARACTERS:,} characters a text"
                raise UserError(f"{name}, line {line}: longer than {limit}; shorten or split it")
        for name, cells in chunk.cells.items():
            sample[name] += cells[:: 64 if sample[name] else 1]
    if not (rows := len(given.texts) - start):
        raise UserError("; ".join([f"{path}: no row has a text", *file.notes()]))
    if not tested and all(given.tested):  # then it is all that there is to learn from
        given.tested = [False] * len(given.tested)
    elif not tested and (count := sum(given.tested[start:])):
        file.remarks.append(f"{count} held out, as {split!r} marks them as test rows")
    by_number = file.header_line and layout.columns.get("label", "").isdecimal()
    if by_number and file.roles.get("label", "") in given.labels[start:]:
        raise UserError(f"{file.where} looks like a row, not a header: pass --no-header")
    given.tops += [start] if file.header_line else []
    given.columns = file.roles | given.columns
    given.say("\n".join(file.describe(rows)))
    check_columns(given, sample, file.roles)
    return file


def _add_sample(given: Given) -> None:
    from mdat.paper import generated

    given.say("The generated sample: nobody wrote these reviews.")
    given.columns = {role: role for role in COLUMNS}
    for domain in generated.DOMAINS:
        (texts, labels), (bare, _) = (generated.reviews(domain, p) for p in ("train", "unlabel"))
        given.texts += [*texts, *bare]
        given.labels += [("negative", "positive")[label] for label in labels] + [None] * len(bare)
        given.domains += [domain] * (len(texts) + len(bare))
    given.tested = [False] * len(given.texts)


def split_table(table: Table, seed: int, folds: int = 0) -> Table:
    """With held-out rows, or else the rounds of a cross-validation. A tiny table has none."""
    labels, domains = table.label_of, table.domain_of
    groups = table.groups_of(np.arange(len(table)))
    if folds:
        if table.given_test:
            raise UserError("--cross-validate does not go with test rows; pass --as-is domains")
        rounds = deal_rounds(table.texts, labels, domains, seed, folds, groups)
        if any(len(set(labels[each.seen]) - {UNLABELLED}) < 2 for each in rounds):
            cause = f"--cross-validate {folds}: a fold would have one class to learn from"
            raise UserError(f"{cause}; label more rows of the others")
        return replace(table, rounds=rounds)
    splits = held_out(groups, labels, domains, seed, table.given_test, table.label_sets)
    if len(set(labels[splits.train])) < min(len(set(labels[table.splits.train])), 2):
        raise UserError("without the rows that repeat a test text, one class is left to learn")
    unused = np.union1d(splits.unused, table.splits.unused)  # such as rows with a weight of 0
    unlabelled = np.setdiff1d(splits.unlabelled, unused)
    return replace(table, splits=replace(splits, unlabelled=unlabelled, unused=unused))


def digest(table: Table) -> str:
    """A hash of everything that was read, whatever the files are called."""
    found = hashlib.sha256(ascii([table.labels, table.domains, len(table.splits.test)]).encode())
    labels = table.label_of if table.label_sets is None else table.label_sets
    for row in zip(table.texts, labels.tolist(), table.domain_of.tolist(), strict=True):
        found.update(ascii(row).encode())
    found.update(ascii(table.descriptions).encode() if table.descriptions else b"")
    return found.hexdigest()[:16]
