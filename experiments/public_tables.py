"""Public tables with domains, each with its test rows.

docs/default-model.md says where each is published, and how `--data` must be laid out.
"""

import csv
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from mdat.errors import UserError
from mdat.paper import generated
from mdat.paper.formats import read_labelled_text
from mdat.table.splits import hold_out
from mdat.table.table import Table

Row = tuple[str, str, str, bool]  # text, label, domain, and whether it is a test row
REVIEWS = "books", "camera_photo", "baby", "software", "MR"  # of FDU-MTL


def rows_of(name: str, data: Path | None) -> list[Row]:
    """The test rows come last. With no folder, the generated sample stands in."""
    read = _banking77 if name == "banking77" else (READERS | SPARE)[name]
    rows = sorted(read(data) if data else _sample(), key=lambda row: row[3])
    if not rows:
        raise UserError(f"{data} does not hold the table {name!r}: see docs/default-model.md")
    return rows


def load(name: str, data: Path | None) -> Table:
    """Its `own_rows` are the published training rows: also those that repeat a test text."""
    texts, *named, tested = zip(*rows_of(name, data), strict=True)
    (labels, label_of), (domains, domain_of) = (np.unique(v, return_inverse=True) for v in named)
    splits = hold_out(texts, label_of, domain_of, 0, sum(tested))
    names = labels.tolist(), domains.tolist()
    return Table(texts, label_of, domain_of, *names, splits, given_test=sum(tested))


def texts_of(table: Table, rows: np.ndarray) -> np.ndarray:
    return np.array(table.inputs(rows), object)


def _lines(path: Path) -> list[str]:
    return path.read_bytes().decode().rstrip("\n").split("\n")  # some lines hold U+0085


def _stance(data: Path) -> Iterator[Row]:
    for folder in sorted(data.glob("stance/*/")):
        for part in ("train", "val", "test"):
            columns = (_lines(folder / f"{part}_{column}.txt") for column in ("text", "labels"))
            for text, label in zip(*columns, strict=True):
                yield text.strip(), label.strip(), folder.name, part == "test"


def _clinc(data: Path) -> Iterator[Row]:
    parts, intents = (
        json.loads((data / f"clinc150/{name}.json").read_bytes())
        for name in ("data_small", "domains")
    )
    domain_of = {intent: domain for domain in intents for intent in intents[domain]}
    for part in ("train", "test"):
        yield from ((text, y, domain_of[y], part == "test") for text, y in parts[part])


def _xsid(data: Path) -> Iterator[Row]:
    for path in sorted(data.glob("xsid/*.conll")):
        language, part, _ = path.name.split(".")
        content = path.read_text(encoding="utf-8")
        columns = (re.findall(rf"(?m)^# {key} = (.*)$", content) for key in ("text", "intent"))
        for text, intent in zip(*columns, strict=True):
            yield text, intent.strip(), language, part == "test"


def _uci(data: Path) -> Iterator[Row]:
    for path in sorted(data.glob("uci-sentences/*.txt")):
        for number, line in enumerate(_lines(path), 1):
            text, label = line.rsplit("\t", 1)
            yield text.strip(), label.strip(), path.stem, number % 5 == 0


def _disasters(data: Path) -> Iterator[Row]:
    number = 0
    for path in sorted(data.glob("crisislex/*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, skipinitialspace=True):
                if (label := row["Information Type"]) not in ("Not labeled", "Not applicable"):
                    yield row["Tweet Text"], label, path.stem.split("-")[0], number % 5 == 0
                    number += 1


def _reviews(data: Path) -> Iterator[Row]:
    for domain in REVIEWS:
        for part in ("train", "test"):
            texts, labels = read_labelled_text(data / f"fdu-mtl/{domain}.task.{part}")
            for text, label in zip(texts[:400], labels[:400], strict=True):
                yield text, str(label), domain, part == "test"


def _banking77(data: Path) -> Iterator[Row]:
    for part in ("train", "test"):
        with (data / f"banking77/{part}.csv").open(encoding="utf-8", newline="") as file:
            yield from (
                (r["text"], r["category"], "all", part == "test") for r in csv.DictReader(file)
            )


def _sample() -> Iterator[Row]:
    for domain in generated.DOMAINS:
        for part in ("train", "test"):
            for text, label in zip(*generated.reviews(domain, part), strict=True):
                yield text, str(label), domain, part == "test"


READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "stance": _stance,
    "clinc": _clinc,
    "xsid": _xsid,
    "uci": _uci,
    "disasters": _disasters,
}
# For trying a rule on a table that had no part in choosing it.
SPARE = {"reviews": _reviews}
