"""One cell: its limits, the guard against spreadsheet formulas, and a label written as a list."""

import json
import re
from collections.abc import Iterator
from typing import Any

MAX_CHARACTERS = 1_000_000  # in one text
MAX_LINE = 100 * MAX_CHARACTERS  # a line may hold a longer text, or a whole JSON array
MULTI_LABEL = "multi-label is not supported"
ERROR_CODE = re.compile(r"#(N/[AD]|NV|[¡¿]?[A-Z/0]+[!?])")  # a spreadsheet's, such as #REF!
NUMBER = re.compile(r"[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?")
QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
LIST = re.compile(rf"\[\s*(?:(?:{QUOTED.pattern})[\s,]*)*\]")
Line = tuple[int, str]  # its number, and its text
Cells = Iterator[tuple[int, dict[str, Any]]]  # line numbers, and values by column


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if value != value:  # NaN is pandas's gap
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, int | float | list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    return str(value)  # a date or a decimal


def as_cell(value: Any) -> str:
    """The value as text, behind an apostrophe if a spreadsheet would run it as a formula."""
    text = as_text(value)
    return "'" + text if not isinstance(value, int | float) and _is_formula(text) else text


def unguarded(cell: str) -> str:
    """The text that `as_cell` was given."""
    return cell[1:] if cell[:1] == "'" and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    bare = text.strip()
    return len(bare) > 1 and bare[0] in "=+-@" and not NUMBER.fullmatch(bare)


def as_name(value: Any) -> Any:
    """A label or a domain without its wrapping: a guard, or a list of one. Of none, it is None."""
    if isinstance(value, str) and value[:1] in "'[":
        if LIST.fullmatch(value):  # as pandas saves a column of lists
            value = [item[1:-1] for item in QUOTED.findall(value)]
        elif not value.endswith("'"):
            return unguarded(value)
    if isinstance(value, list) and all(item == value[0] for item in value[1:]):
        return value[0] if value else None
    return value
