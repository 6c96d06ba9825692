"""What a sheet shows where its cells hold nothing usable: merged ranges, errors and formulas."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse

ERRORS = "with an error such as #REF!; mend the formula in the workbook"
UNSAVED = "with a formula but no saved value; open the workbook in a spreadsheet, and save it"
Grid = Iterator[tuple[int, list[Any]]]  # row numbers and values


class Merge(NamedTuple):
    """A range of merged cells, numbered from 1. Only its first cell holds the value."""

    left: int
    top: int
    right: int
    bottom: int


class SheetRows(Iterator[tuple[int, list[Any]]]):
    """A sheet's rows, and what its XML tells that openpyxl's streaming reader leaves out."""

    def __init__(self, rows: Grid, xml: IO[bytes]) -> None:
        from openpyxl.utils import range_boundaries

        self._rows = rows
        self.merges: list[Merge] = []
        self.emptied = defaultdict[str, list[int]](list)  # by cause, the row of each such cell
        number = 0
        for _, element in iterparse(xml):
            if element.tag.endswith("}mergeCell"):
                self.merges.append(Merge(*range_boundaries(element.get("ref"))))
            elif element.tag.endswith("}row"):
                number = int(float(element.get("r", number + 1)))
                for cause in filter(None, map(_why_empty, element)):
                    self.emptied[cause].append(number)
                element.clear()

    def __next__(self) -> tuple[int, list[Any]]:
        return next(self._rows)


def _why_empty(cell: Element) -> str | None:
    if cell.get("t") == "e":
        return ERRORS
    parts = {part.tag.rpartition("}")[2]: part.text for part in cell}
    saved = parts.get("v") or "is" in parts or ("v" in parts and cell.get("t") == "str")
    return UNSAVED if "f" in parts and not saved else None


def value_of(cell: Any) -> Any:
    """An openpyxl cell's value; "" if it has none."""
    if cell.value is None or cell.data_type == "e":
        return ""
    if isinstance(cell.value, str):  # openpyxl leaves Excel's escapes, such as a carriage return's
        return re.sub(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", lambda m: chr(int(m[1], 16)), cell.value)
    return cell.value


def unmerged(rows: Grid, merges: Iterable[Merge]) -> Grid:
    """Each cell of a merged range gets the range's value. The rows are all of one length."""
    starting = defaultdict[int, list[Merge]](list)
    for merge in merges:
        starting[merge.top].append(merge)
    shown: dict[Merge, Any] = {}
    for number, row in rows:
        shown = {merge: value for merge, value in shown.items() if merge.bottom >= number}
        shown |= {m: row[m.left - 1] for m in starting.get(number, ()) if m.left <= len(row)}
        for merge, value in shown.items():
            for column in range(merge.left - 1, min(merge.right, len(row))):
                row[column] = value
        yield number, row
