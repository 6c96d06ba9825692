"""Values inside values: fields with dotted names, and labels as annotation tools wrap them."""

import ast
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mdat.table.cells import as_name

DEEPEST = 12  # levels of objects and lists that are looked into


def dotted_names(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """The fields that lie inside the rows' cells, such as `data.text`."""
    cells = ((name, cell) for row in rows for name, cell in row.items())
    found = (inner for name, cell in cells for inner in _leaves(name, cell, 0) if inner != name)
    return list(dict.fromkeys(found))


def _leaves(name: str, value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, dict) and depth < DEEPEST:
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner, depth + 1)
    elif isinstance(value, list) and depth < DEEPEST:
        for item in value:
            yield from _leaves(name, item, depth + 1)
    else:
        yield name


def look_up(value: Any, name: str, depth: int = 0) -> Any:
    """A row's cell, or a field inside one. A name that passes through a list gives a list."""
    if isinstance(value, dict) and depth <= DEEPEST:
        if name in value:
            return value[name]
        key = max((key for key in value if name.startswith(f"{key}.")), key=len, default=None)
        return None if key is None else look_up(value[key], name[len(key) + 1 :], depth + 1)
    if isinstance(value, list) and depth <= DEEPEST:
        found: list[Any] = []
        for inner in (look_up(item, name, depth + 1) for item in value):
            if inner is not None:
                found += inner if isinstance(inner, list) else [inner]
        return found or None
    return None


def as_label(value: Any) -> Any:
    """The label in a cell, a list if it has several, or None. What is not understood stays.

    Beyond `as_name`, it opens `{"choices": [...]}` and `{"billing": 1, "login": 0}`.
    """
    if isinstance(value, str):
        if not value.startswith(("{", "[{")):
            return as_name(value)
        inner = _opened(_parsed(value))
        return value if isinstance(inner, dict) else inner
    return _opened(value)


def _opened(value: Any) -> Any:
    for _ in range(DEEPEST):
        value = as_name(value)
        if not isinstance(value, dict | list):
            break
        if isinstance(value, dict):
            inner = list(value.values())
            if all(mark in (0, 1, None) for mark in inner):
                value = [name for name, mark in value.items() if mark]
            elif len(inner) == 1 and isinstance(inner[0], dict | list):
                value = inner[0]
    return value


def _parsed(cell: str) -> Any:
    """An object in a cell of text, as JSON or as pandas saves it."""
    for parse in (json.loads, ast.literal_eval) if len(cell) < 100_000 else ():
        try:
            value = parse(cell)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, dict | list) else cell
    return cell
