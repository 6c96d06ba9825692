"""A user's tables as texts with numbered labels and domains, and an account of every row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mdat.align import align
from mdat.errors import UserError, some_of
from mdat.paper import generated
from mdat.table import checks
from mdat.table.columns import Layout
from mdat.table.names import UNLABELLED, Value, canonical
from mdat.table.opened import MULTI_LABEL, TableFile, open_table
from mdat.table.sources import has_more_lines, stem

LIMITS = {"label": 1000, "domain": 1000}  # different values of each
MAX_ROWS, MAX_TEXT = 5_000_000, 5_000_000_000  # rows, and characters, in all the files
SAMPLED = 500  # rows of a file that its unused columns are judged by
SHOWN_LABELS = 8  # with more, labels are listed apart from domains


class Names:
    """Numbers the different labels, or domains, in the order that they are met."""

    def __init__(self, role: str) -> None:
        self.role = role
        self.numbers: dict[str, int] = {}
        self.spellings: list[Counter[Value]] = []

    def add(self, value: Value, where: str = "") -> int:
        number = self.numbers.setdefault(canonical(value), len(self.numbers))
        if number == LIMITS[self.role]:
            raise UserError(f"{where}: over the limit of {number:,} {self.role}s; {self.cure()}")
        if number == len(self.spellings):
            self.spellings.append(Counter())
        self.spellings[number][value.strip() if isinstance(value, str) else value] += 1
        return number

    def cure(self) -> str:
        if self.role == "label" and checks.combination(self.usual()) is not None:
            return f"some are lists of labels, and {MULTI_LABEL}"
        if self.role == "label" and checks.scores_as_labels(self.usual()):
            return "they look like scores: bin them into a few classes, or choose another --label"
        other = ", or pass --no-domain" if self.role == "domain" else ""
        return f"if that column holds ids, choose another with --{self.role}{other}"

    def usual(self) -> list[Value]:
        """Each one's commonest spelling."""
        return [spellings.most_common(1)[0][0] for spellings in self.spellings]


@dataclass
class Examples:
    """The rows that have a text and a domain. `labels` is UNLABELLED where a row has none."""

    texts: list[str] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    domains: list[int] = field(default_factory=list)
    label_names: Names = field(default_factory=lambda: Names("label"))
    domain_names: Names = field(default_factory=lambda: Names("domain"))
    columns: dict[str, str] = field(default_factory=dict)  # by role, for the model to remember
    notes: list[str] = field(default_factory=list)  # what was read from each file, and skipped
    files: list[str] = field(default_factory=list)  # where each row came from; "" if from no file
    lines: list[int] = field(default_factory=list)  # the line on which it starts, from 1
    tops: set[int] = field(default_factory=set)  # the rows that come right under a header

    def add(
        self,
        text: str,
        label: Value | None,
        domain: Value,
        where: str = "",
        file: str = "",
        line: int = 0,
    ) -> None:
        self.texts.append(text)
        self.files.append(file)
        self.lines.append(line)
        self.labels.append(UNLABELLED if label is None else self.label_names.add(label, where))
        self.domains.append(self.domain_names.add(domain, where))

    def read(self, path: Path, layout: Layout, domain: str) -> TableFile:
        """Add a file's rows. They are in `domain` if the file has no domain column."""
        start, size, sample = len(self.texts), sum(map(len, self.texts)), list[dict]()
        with open_table(path, layout) as table:
            for row in table:
                missing = "no domain" if "domain" in table.roles and row.domain is None else ""
                if reason := missing if row.text else "no text":
                    table.skipped[reason] += 1
                    table.first_lines.setdefault(reason, row.line)
                    continue
                named = domain if row.domain is None else row.domain
                file, line = table.place(row.line)
                self.add(row.text, row.label, named, f"{file}, line {line}", file, line)
                if len(sample) < SAMPLED:
                    sample.append(row.cells)
                elif len(self.texts) - start == 100 * SAMPLED and _is_too_long(path, table, start):
                    raise _over_limit(path, f"{MAX_ROWS:,} rows")  # now, and not in a minute
                if len(self.texts) > MAX_ROWS:
                    raise _over_limit(path, f"{MAX_ROWS:,} rows")
                if (size := size + len(row.text)) > MAX_TEXT:
                    raise _over_limit(path, f"{MAX_TEXT:,} characters")
        if len(self.texts) == start:
            lacking = "both a text and a domain" if table.skipped["no domain"] else "a text"
            raise UserError(_with_notes(f"{path}: no row has {lacking}", table))
        if table.header_line:
            self.tops.add(start)
        self._check_columns(table, start)
        self.columns = table.roles | self.columns
        self.columns |= layout.unlabelled_marks() if layout.unlabelled else {}
        self.notes += [table.describe(len(self.texts) - start), *table.notes()]
        warnings = [checks.ids_as_text(self.texts[start : start + SAMPLED], table.roles["text"])]
        warnings += [None if layout.trained else checks.unused_text(sample, table.roles)]
        warnings += [checks.verdict_column(sample, table.roles)]
        self.notes += [f"  {warning}" for warning in warnings if warning]
        return table

    def remembered(self, layout: Layout) -> dict[str, str]:
        """The columns read so far, as a model keeps them: --no-domain is remembered too."""
        return self.columns | ({"domain": ""} if layout.columns.get("domain") == "" else {})

    def read_test(self, path: Path, layout: Layout, domain: str | None = None) -> None:
        """Add a test file's rows, from the columns that the training files had."""
        start, names = len(self.texts), self.domain_names.usual()
        domain = domain or (str(names[0]) if len(names) == 1 else stem(path))
        table = self.read(path, replace(layout, trained=self.remembered(layout)), domain)
        table.require("label")
        if set(self.labels[start:]) == {UNLABELLED}:
            cause = f"{path}: no row has a label, so it cannot be the test set"
            raise UserError(_with_notes(cause, table))

    def _check_columns(self, table: TableFile, start: int) -> None:
        where, labels = table.where, self.label_names.usual()
        if (number := checks.combination(labels)) is not None and number in self.labels[start:]:
            row = self.labels.index(number, start)
            raise UserError(
                f"{self.files[row]}, line {self.lines[row]}: "
                f"{labels[number]!r} is several labels, and {MULTI_LABEL}; keep one a row, or "
                "join them with + to make the combination a class of its own"
            )
        for names, numbers in ((self.label_names, self.labels), (self.domain_names, self.domains)):
            values = [number for number in numbers[start:] if number != UNLABELLED]
            if checks.mostly_different(values):
                raise UserError(
                    f"{where}: the {names.role} column {table.roles[names.role]!r} has "
                    f"{len(set(values))} different values in {len(values)} rows; {names.cure()}"
                )
        guessed = table.header_line and table.layout.columns.get("label", "").isdecimal()
        if guessed and canonical(table.roles.get("label", "")) in self.label_names.numbers:
            raise UserError(f"{where} looks like a row, not a header: pass --no-header")

    def describe(self) -> str:
        """What was read: the files, then rows by domain and label."""
        import numpy as np

        labels = [str(name) for name in self.label_names.usual()]
        counts = np.zeros((len(self.domain_names.numbers), len(labels) + 1), int)
        for domain, label in zip(self.domains, self.labels, strict=True):
            counts[domain, -1 if label == UNLABELLED else label] += 1
        lines = list(self.notes)
        for names in (self.label_names, self.domain_names):
            merged = (" = ".join(map(repr, s)) for s in names.spellings if len(s) > 1)
            lines += [f"One {names.role}: {spellings}" for spellings in merged]
        warnings = [
            checks.unlabelled_mark(labels),
            checks.joined_labels(labels),
            checks.scores_as_labels(labels) or self._stray_classes(labels),
            checks.near_names(labels, "label"),
            checks.near_names(self.domain_names.usual(), "domain"),
            checks.splits_as_domains(self.domain_names.usual()),
            checks.label_is_domain(counts[:, :-1].tolist()),
        ]
        if len(labels) > SHOWN_LABELS:
            totals = zip(labels, counts.sum(0), strict=False)
            lines.append("Rows by label: " + ", ".join(f"{name} {n}" for name, n in totals))
            labels, counts = ["labelled"], np.stack([counts[:, :-1].sum(1), counts[:, -1]], 1)
        rows = [["domain", "rows", *labels, "unlabelled"]]
        for name, row in zip(self.domain_names.usual(), counts.tolist(), strict=True):
            rows.append([str(cell) for cell in (name, sum(row), *row)])
        return "\n".join([*lines, align(rows), *filter(None, warnings)])

    def _stray_classes(self, names: Sequence[str]) -> str | None:
        several = len(set(self.files)) > 1

        def place(row: int) -> str:
            line = f"line {self.lines[row]}"
            return f"{self.files[row]}, {line}" if several else line

        labels = [None if label == UNLABELLED else names[label] for label in self.labels]
        return checks.stray_classes(labels, place, self.tops)


def _with_notes(cause: str, table: TableFile) -> str:
    """What was skipped or read as empty may be why nothing is left."""
    return "; ".join([cause, *map(str.strip, table.notes())])


def _is_too_long(path: Path, table: TableFile, before: int) -> bool:
    if table.size is not None:
        return before + table.size > MAX_ROWS
    by_line = path.is_file() and table.encoding and table.form != "JSON"
    # A tenth to spare, as this count is rough. The rows are counted exactly as they are read.
    return bool(by_line) and has_more_lines(path, MAX_ROWS + MAX_ROWS // 10 - before)


def _over_limit(path: Path, limit: str) -> UserError:
    return UserError(f"{path}: over the limit of {limit} for training; train on a sample of them")


def read_examples(paths: Sequence[Path], layout: Layout, domain: str | None = None) -> Examples:
    """The training files. One with no domain column is in `domain`, or else named after the file.

    If the files are named after their labels, the domain is named after their folder.
    """
    if len({path.resolve() for path in paths}) < len(paths):
        raise UserError("a file is given twice; give each once")
    examples, stems = Examples(), Counter(canonical(stem(path)) for path in paths)
    for path in paths:
        folder = path.absolute().parent.name
        if layout.label_from_name and not path.is_dir():
            name = folder or "all"
        elif stems[canonical(stem(path))] > 1:
            name = f"{folder}-{path.name}"
        else:
            name = stem(path)
        table = examples.read(path, layout, domain or name)
    for role in ("label", "domain") if layout.columns.get("domain") else ("label",):
        if role not in examples.columns:  # some of the files may lack it, but not all
            table.require(role)
    if len(found := examples.label_names.usual()) < 2:
        cause = (
            f"{some_of(paths)}: the label column {examples.columns['label']!r} holds "
            f"{f'only one class, {found[0]!r}' if found else 'no labels'}; label rows of two "
            "classes or more, or choose another column with --label"
        )
        raise UserError(_with_notes(cause, table))
    return examples


def sample_examples() -> Examples:
    examples = Examples(columns={role: role for role in ("text", "label", "domain")})
    examples.notes.append("The generated sample: nobody wrote these reviews.")
    for domain in generated.DOMAINS:
        for text, label in zip(*generated.reviews(domain, "train"), strict=True):
            examples.add(text, ("negative", "positive")[label], domain)
        for text in generated.reviews(domain, "unlabel")[0]:
            examples.add(text, None, domain)
    return examples
