import csv
import io
import random
import shlex
from pathlib import Path

import pytest

from mdat.cli.table_flags import TableParser, add_table_flags, layout_from
from mdat.table.reading import Sources, read_table
from mdat.table.rows import TableFile

WORDS = {
    "billing": "invoice refund charge payment receipt price",
    "login": "password account locked username reset code",
    "shipping": "parcel courier delivery tracking late address",
}
FILLER = "hello please my the about today again help thanks still problem with since team".split()


@pytest.fixture
def save(tmp_path):
    """Writes bytes, a text, or rows as CSV."""

    def save(content, name="t.csv"):
        if isinstance(content, list):
            csv.writer(file := io.StringIO()).writerows(content)
            content = file.getvalue()
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def layout():
    def layout(flags=""):
        add_table_flags(parser := TableParser(""))
        return layout_from(parser.parse_intermixed_args(shlex.split(flags)))

    return layout


@pytest.fixture
def read(save, layout):
    """A file's texts and labels, and all that is said of it."""

    def read(content, flags="", name="t.csv"):
        file = TableFile(
            content if isinstance(content, Path) else save(content, name), layout(flags)
        )
        rows = list(file)
        said = "\n".join(file.describe(len(rows)))
        return [row.text for row in rows], [row.label for row in rows], said

    return read


@pytest.fixture
def table(save, layout):
    """The table that training gets from some files, or from one file's content."""

    def table(*files, flags="", **sources):
        paths = [file if isinstance(file, Path) else save(file) for file in files]
        return read_table(Sources(paths, layout(flags), **sources))

    return table


@pytest.fixture
def tickets():
    """Generated (text, label) pairs, of three classes in turn, that the words tell apart."""

    def tickets(count, seed=0):
        draw, labels = random.Random(seed), [[*WORDS][n % 3] for n in range(count)]
        words = (draw.sample(WORDS[label].split(), 2) + draw.sample(FILLER, 5) for label in labels)
        return [(" ".join(each), label) for each, label in zip(words, labels, strict=True)]

    return tickets
