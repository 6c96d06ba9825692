"""Reads the benchmarks' two file formats."""

from pathlib import Path

import numpy as np

from mdat.errors import UserError
from mdat.rows import Rows


def read_svmlight(path: Path, features: int, at_least: int = 1) -> tuple[Rows, list[int]]:
    """Lines of `label index:count ...`, as bags of features and labels 0 and 1."""
    ids, counts, labels = [], [], []
    for number, line in _lines(path, at_least):
        try:
            values = np.array(line.replace(":", " ").split(), np.float64)
            index, count = values[1:].reshape(line.count(":"), 2).T
            valid = abs(values[0]) == 1 and np.isfinite(values).all()
            if not (valid and np.array_equal(index, index.clip(0, features - 1).round())):
                raise ValueError
        except (ValueError, IndexError):
            raise UserError(
                f"{path}, line {number}: expected the label -1 or 1, then index:count pairs "
                f"with indices from 0 to {features - 1}"
            ) from None
        ids.append(index)
        counts.append(count)
        labels.append(int(values[0] > 0))
    return Rows.from_lists(ids, counts), labels


def read_labelled_text(path: Path, at_least: int = 1) -> tuple[list[str], list[int]]:
    """Lines of `label<TAB>text`, as texts and labels 0 and 1."""
    texts, labels = [], []
    for number, line in _lines(path, at_least):
        label, _, text = line.partition("\t")
        if label.strip() not in ("0", "1"):
            raise UserError(f"{path}, line {number}: expected the label 0 or 1, a tab and the text")
        texts.append(text.strip(" \t"))
        labels.append(int(label))
    return texts, labels


def read_text(path: Path) -> list[str]:
    """One text a line."""
    return [line for _, line in _lines(path, at_least=0)]


def _lines(path: Path, at_least: int) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    # Four published files are not UTF-8, and some hold U+0085, where str.splitlines would split.
    text = path.read_text(encoding="latin-1").removeprefix("\xef\xbb\xbf")
    if "\0" in text:
        raise UserError(f"{path} is UTF-16, or not text: save it as UTF-8 or Latin-1")
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip(" \t")]
    if len(lines) < at_least:
        raise UserError(f"{path} has {len(lines)} rows, and needs at least {at_least}")
    return lines
