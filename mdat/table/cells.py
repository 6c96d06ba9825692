"""One cell: as text, guarded against a spreadsheet, inside another, and as the labels it wraps."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mdat.table.names import Value

NUMBER = re.compile(r"[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?")
QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
LIST = re.compile(rf"\[\s*(?:(?:{QUOTED.pattern})[\s,]*)*\]")  # as pandas saves an array
ABSENT = float("nan")  # the cell of a key that a JSON row lacks: a gap, which is not written back
DEEPEST = 12  # levels of objects and lists that are looked into


class Labels(list):
    """A row's labels, to be written: as a list where the format has lists, and else as `a|b`."""


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if value != value:  # NaN is pandas's gap
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if type(value) is Labels and value and "|" not in "".join(map(str, value)):
        return "|".join(map(str, value))
    if isinstance(value, int | float | list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    return str(value)  # a date or a decimal


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run it, unless an apostrophe stands before it."""
    bare = text.strip()
    return len(bare) > 1 and bare[0] in "=+-@" and not NUMBER.fullmatch(bare)


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and is_formula(text[1:]) else text


def as_columns(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, Sequence]:
    return {name: [row.get(name, ABSENT) for row in rows] for name in names}


def as_rows(columns: Mapping[str, Sequence]) -> list[dict[str, Any]]:
    rows = (zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True))
    return [{name: cell for name, cell in row if cell is not ABSENT} for row in rows]


def dotted_names(name: str, value: Any, depth: int = 0) -> Iterator[str]:
    """The fields that lie inside a cell, such as `data.text`."""
    if isinstance(value, dict | list) and depth < DEEPEST:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            path = f"{name}.{key}" if isinstance(value, dict) else name
            yield from dotted_names(path, inner, depth + 1)
    else:
        yield name


def look_up(value: Any, name: str, depth: int = 0) -> Any:
    """A row's cell, or a field inside one. A name that passes through a list gives a list."""
    if isinstance(value, list) and depth <= DEEPEST:
        found = [each for item in value if (each := look_up(item, name, depth + 1)) is not None]
        return [v for each in found for v in (each if isinstance(each, list) else [each])] or None
    if not isinstance(value, dict):
        return None
    key = max((key for key in value if f"{name}.".startswith(f"{key}.")), key=len, default=name)
    return value.get(key) if key == name else look_up(value[key], name[len(key) + 1 :], depth + 1)


def as_label(value: Any, depth: int = 0) -> Value | tuple | None:
    """A label, a tuple for a list of them, or None. A ValueError, if it is none of those.

    It opens `{"choices": [...]}` and `{"billing": 1, "login": 0}`, also when saved as text.
    """
    if isinstance(value, str):
        if LIST.fullmatch(value):
            return tuple(item[1:-1] for item in QUOTED.findall(value))
        for parse in (json.loads, ast.literal_eval) if re.match(r"\{|\[[{\d]", value) else ():
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return as_label(parse(value), depth + 1)
        return (value if value.endswith("'") else unguarded(value)) if value.strip() else None
    if isinstance(value, dict) and all(mark in (0, 1, None) for mark in value.values()):
        return tuple(name for name, mark in value.items() if mark)
    if isinstance(value, dict) and len(value) == 1 and type(*value.values()) in (dict, list):
        value = [*value.values()]
    if isinstance(value, dict | set) or depth > DEEPEST:
        raise ValueError("must be a label, a list of them, or mark each with 1 or 0")
    if isinstance(value, list):
        items = [item for each in value if (item := as_label(each, depth + 1)) is not None]
        return tuple(v for item in items for v in (item if isinstance(item, tuple) else [item]))
    return value if isinstance(value, Value) and value == value else as_text(value) or None
