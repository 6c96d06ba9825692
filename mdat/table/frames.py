"""Lists, arrays, Series and data frames, as plain texts, labels and domains, or as a table.

A frame is known by its attributes, so that none of their libraries is imported here.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from mdat.errors import UserError
from mdat.table.cells import as_label, unguarded
from mdat.table.checks import check_columns, checked_table
from mdat.table.columns import Layout, all_of, find_roles
from mdat.table.findings import Ambiguous, Given
from mdat.table.labels import label_reader
from mdat.table.names import Value
from mdat.table.table import COLUMNS, ONLY_DOMAIN, Table


class TextRows(NamedTuple):
    texts: list[str]
    domains: list[Value | None] | None  # None where no domain was given at all
    columns: dict[str, str]  # by role, those of a frame that were read


def table_from(
    X: Any,
    y: Any,
    domains: Any = None,
    weights: Any = None,
    layout: Layout | None = None,
    classes: Iterable[Value] | Mapping[Value, str] | None = None,
    known_labels: Sequence[Value] = (),
    known_domains: Sequence[str] = (),
) -> Table:
    """A caller's rows, checked as a file's are. They keep their places, even with no text."""
    layout = replace(layout or Layout(), trained_labels=known_labels)
    texts, named, roles = read_rows(X, domains, layout)
    count, form = len(texts), label_form(y)
    weights = np.ones(count) if weights is None else np.array(listed(weights), float)
    if weights.shape != (count,):
        raise ValueError(f"{count} texts, but sample_weight has the shape {weights.shape}")
    if not weights.any() and (count or classes is None):
        raise ValueError("every sample weight is zero" if count else "X has no rows")
    if count and 0 < (mean := weights[weights != 0].mean()) < 1:  # as when they sum to 1
        weights /= mean  # or the fit would take all the rows for next to no evidence
    weights *= [bool(text.strip()) for text in texts]
    cells = [cell if used else None for cell, used in zip(_cells(y, count), weights, strict=True)]
    fractions = {cell for cell in cells if isinstance(cell, float) and not cell.is_integer()}
    if np.isinf([*fractions]).any() or len(fractions) > max(2, (count - cells.count(None)) / 2):
        raise ValueError("Unknown label type: continuous. Labels must be classes")
    described = dict.fromkeys(_matrix_labels(y) if form == "matrix" else (), "")
    if classes is not None:
        described |= classes if isinstance(classes, Mapping) else dict.fromkeys(listed(classes), "")

    columns = {role: role for role in COLUMNS} | layout.columns | roles
    chosen = {} if domains is None and "domain" in roles else {"domain": "domain"}
    asked: dict = {True: "", False: None}
    joint = asked.get(layout.multi_label, layout.multi_label) if form == "one" else "|"
    layout = replace(layout, columns=layout.columns | chosen, multi_label=joint)
    named = named or [None if known_domains else ONLY_DOMAIN] * count
    given = Given(layout, known_domains, ONLY_DOMAIN, texts, cells, named, [False] * count)
    given.tops, given.columns = [0], columns
    try:
        sample = {str(name): listed(X[name]) for name in (_columns(X) if is_frame(X) else ())}
        step = count // 2000 + 1
        check_columns(given, {name: v[::step] for name, v in sample.items() if v != cells}, roles)
        return checked_table(given, described, weights)
    except Ambiguous as error:
        raise ValueError(error.finding.for_python()) from None
    except UserError as error:
        raise ValueError(str(error)) from None


def read_rows(X: Any, domains: Any = None, layout: Layout | None = None) -> TextRows:
    """`X` holds texts, or (text, domain) pairs, or is a frame. `domains` overrides its own."""
    columns: dict[str, str] = {}
    if isinstance(X, str | bytes):
        raise TypeError("X must be a list of texts, not one text")
    if hasattr(type(X), "collect"):
        raise TypeError("X is a lazy frame: pass X.collect()")
    if is_frame(X):
        texts, own, columns = _from_frame(X, layout or Layout())
    elif isinstance(X, Mapping) or not (isinstance(X, Iterable) or hasattr(X, "__array__")):
        raise TypeError(f"X is a {type(X).__name__}: give a list of texts, or a data frame")
    else:
        texts, own = _from_rows(listed(X))
    texts = [t if type(t) is str and t[:1] != "'" else _text(t, n) for n, t in enumerate(texts)]
    if isinstance(domains, Value | np.generic):
        return TextRows(texts, values([domains], "domains", 1) * len(texts), columns)
    own = own if domains is None else domains
    return TextRows(texts, None if own is None else values(own, "domains", len(texts)), columns)


def label_form(y: Any) -> str:
    """Gives "one" label a row; or several, as "lists", as "sets" or as an indicator "matrix"."""
    if len(getattr(y, "shape", ())) == 2:
        return "matrix" if y.shape[1] > 1 else "one"
    kinds = set(map(type, rows := [] if y is None else listed(y)))
    if kinds <= {list, tuple} and len({*map(len, rows)}) == 1 < len(rows[0]):
        return "matrix" if all(cell in (0, 1) for row in rows for cell in row) else "lists"
    if kinds & {set, frozenset}:
        return "sets"
    return "lists" if kinds & {list, tuple, np.ndarray} else "one"


def labels_of(y: Any, length: int, layout: Layout) -> list[Any]:
    """Each row's label, or its list of labels, as the layout's model reads them; None for none."""
    joint = layout.multi_label if label_form(y) == "one" else "|"
    return [*map(label_reader(replace(layout, multi_label=joint)), _cells(y, length))]


def _cells(y: Any, length: int) -> list[Any]:
    """As `as_label` gives a file's."""
    if (form := label_form(y)) == "one":
        column = np.asarray(y, object)[:, 0] if len(getattr(y, "shape", ())) == 2 else y
        found = values([None] * length if y is None else column, "labels", length)
        opened: dict = {cell: as_label(cell) for cell in set(found) if isinstance(cell, str)}
        return [opened.get(cell, cell) for cell in found]
    if len(rows := listed(y) if form != "matrix" else _ticked(y)) != length:
        raise ValueError(f"{length} texts, but {len(rows)} labels")
    rows = [sorted(row, key=str) if isinstance(row, set | frozenset) else row for row in rows]
    rows = [None if _is_gap(row) else [row] if isinstance(row, Value) else row for row in rows]
    return [row if row is None else tuple(values(row, "a row's labels", len(row))) for row in rows]


def _ticked(y: Any) -> list[list | None]:
    """An indicator matrix's rows. One that is all NaN is unlabelled."""
    matrix = np.asarray(y.toarray() if hasattr(y, "toarray") else y, float)
    if not np.isin(np.nan_to_num(matrix), (0, 1)).all():
        raise ValueError("y has several columns, so it must be an indicator matrix, of 0 and 1")
    names = _matrix_labels(y)
    return [None if np.isnan(row).all() else [*compress(names, row == 1)] for row in matrix]


def _matrix_labels(y: Any) -> list[Value]:
    return _columns(y) if is_frame(y) else [*range(np.shape(y)[1])]


def is_frame(X: Any) -> bool:
    """Asked of the type, as a Series has its index as attributes."""
    return hasattr(type(X), "columns") or hasattr(type(X), "column_names")


def _columns(frame: Any) -> list:
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def values(column: Any, name: str, length: int) -> list[Value | None]:
    """Labels or domains as Python's own values. A gap, such as NaN or a blank, is None."""
    found = listed(column)
    if len(found) != length:
        raise ValueError(f"{length} texts, but {len(found)} {name}")
    if {*map(type, found)} <= {str, int, bool} and all(str(v).strip() for v in {*found}):
        return found
    found = [v.item() if isinstance(v, np.generic) else v for v in found]
    for row, value in enumerate(found):
        if _is_gap(value) or (isinstance(value, str) and not value.strip()):
            found[row] = None
        elif not isinstance(value, Value):
            raise ValueError(f"{name}[{row}] is {value!r}, not one string or number")
    return found


def listed(column: Any) -> list:
    """By place, whatever the index is."""
    for method in ("to_list", "to_pylist"):  # through numpy, whole numbers with a gap become floats
        if hasattr(type(column), method):
            return getattr(column, method)()
    return np.asarray(column).tolist() if hasattr(column, "__array__") else list(column)


def _from_frame(frame: Any, layout: Layout) -> tuple[list, list | None, dict[str, str]]:
    """Its columns are found as a file's are."""
    names = {str(name): name for name in _columns(frame)}
    if len(names) < len(_columns(frame)):
        raise ValueError("two of the frame's columns have one name")
    # With no label to look for, a column such as "category" is no guess at the domain either.
    trained = {"text": "text"} | layout.trained
    try:
        roles = find_roles([*names], Layout(layout.columns | {"label": ""}, trained=trained), "X")
    except UserError as error:
        raise ValueError(str(error).partition("; choose")[0] + "; give X only one") from None
    if len(names) == 1 and not roles and "text" not in layout.columns:
        roles = {"text": next(iter(names))}
    for role in ("text", *filter(layout.columns.get, layout.columns)):
        if role not in roles:
            asked = layout.columns.get(role, trained.get(role))
            raise ValueError(f"X has no {role} column {asked!r} among {[*names]}")
    texts, *more = (listed(frame[names[name]]) for name in all_of("text", roles))
    if more:
        parts = zip(texts, *more, strict=True)
        texts = [" ".join(str(cell) for cell in cells if not _is_gap(cell)) for cells in parts]
    return texts, listed(frame[names[roles["domain"]]]) if "domain" in roles else None, roles


def _from_rows(rows: list) -> tuple[list, list | None]:
    if not (rows and isinstance(rows[0], list | tuple)):
        return rows, None
    widths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    if widths not in ({1}, {2}):
        raise ValueError("each row of X must be a text, or a text and its domain")
    return [row[0] for row in rows], [row[1] for row in rows] if widths == {2} else None


def _text(value: Any, row: int) -> str:
    if not (isinstance(value, str) or _is_gap(value)):
        raise TypeError(f"the text of row {row} is {value!r}, not a string")
    return unguarded(str(value)) if isinstance(value, str) else ""


def _is_gap(value: Any) -> bool:
    nan = isinstance(value, float | np.floating) and value != value
    return nan or value is None or type(value).__name__ == "NAType"  # pandas.NA
