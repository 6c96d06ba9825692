"""Four public tables with domains, with their published test sets.

docs/peers.md says where each is published, and how `--data` must be laid out.
"""

import json
import re
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mdat.corpora import generated
from mdat.errors import UserError
from mdat.flags import Parser, add_data_flags, choose
from mdat.flags import path as folder_path
from mdat.recipe.splits import Splits, hold_out

Row = tuple[str, str, str, bool]  # text, label, domain, and whether it is a test row


@dataclass(frozen=True)
class Table:
    texts: np.ndarray
    labels: np.ndarray  # numbered, as are the domains
    domains: np.ndarray
    splits: Splits

    @property
    def labelled(self) -> np.ndarray:
        """Every row outside the test set, as published: also those that repeat a test text."""
        return np.setdiff1d(np.arange(len(self.texts)), self.splits.test)


class TablesParser(Parser):
    """The flags of a study of some of these tables. It gives `tables` as their names."""

    def __init__(self, description: str | None, tables: Sequence[str]) -> None:
        super().__init__(description)
        add, self.tables = self.add_argument, tables
        add_data_flags(self)
        add("--tables", nargs="+", metavar="NAME", help=f"of: {' '.join(tables)}")
        add(
            "--out",
            type=folder_path,
            metavar="DIR",
            help="keep results.json here, and resume from it",
        )

    def parse(self, argv: Sequence[str] | None) -> Namespace:
        args = self.parse_args(argv)
        if not (args.data or args.sample):
            self.error("give --data the folder that docs/peers.md describes")
        args.tables = choose("--tables", args.tables, self.tables)
        return args


def rows_of(name: str, data: Path | None) -> list[Row]:
    """The test rows come last. With no folder, the generated sample stands in."""
    rows = sorted(READERS[name](data) if data else _sample(), key=lambda row: row[3])
    if not rows:
        raise UserError(f"{data} does not hold the table {name!r}: see docs/peers.md")
    return rows


def load(name: str, data: Path | None) -> Table:
    texts, *named, tested = zip(*rows_of(name, data), strict=True)
    labels, domains = (np.unique(values, return_inverse=True)[1] for values in named)
    splits = hold_out(texts, labels, domains, 0, sum(tested))
    return Table(np.array(texts, object), labels, domains, splits)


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
}
