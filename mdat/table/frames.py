"""Lists, arrays, Series and data frames, as plain texts, labels and domains.

A frame is known by its `columns`, so neither pandas nor polars is imported here.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mdat.errors import UserError
from mdat.table.columns import Layout, find_roles, text_roles
from mdat.table.names import Value
from mdat.table.table import Table


class TextRows(NamedTuple):
    texts: list[str]
    domains: list[Value | None] | None  # None where no domain was given at all
    columns: dict[str, str]  # by role, those of a frame that were read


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
    if not all(type(text) is str for text in texts):
        texts = [_text(text, row) for row, text in enumerate(texts)]
    if domains is None:
        return TextRows(texts, own and values(own, "domains", len(texts)), columns)
    if isinstance(domains, Value | np.generic):
        return TextRows(texts, values([domains], "domains", 1) * len(texts), columns)
    return TextRows(texts, values(domains, "domains", len(texts)), columns)


def training_rows(
    rows: TextRows, y: Any, weights: Any = None
) -> tuple[list[str], list[Value | None], list[Any] | None, np.ndarray]:
    """Texts, labels, domains and weights, for `Table.of`. A row with no text gets the weight 0."""
    count = len(rows.texts)
    labels = values(y, "labels", count)
    weights = np.ones(count) if weights is None else np.array(listed(weights), float)
    if weights.shape != (count,):
        raise ValueError(f"{count} texts, but sample_weight has the shape {weights.shape}")
    if not weights.any():
        raise ValueError("every sample weight is zero" if count else "X has no rows")
    if 0 < (mean := weights[weights != 0].mean()) < 1:  # as when they sum to 1
        weights /= mean  # or the fit would take all the rows for next to no evidence
    weights *= [bool(text.strip()) for text in rows.texts]
    if rows.domains and (lost := [n for n in np.flatnonzero(weights) if rows.domains[n] is None]):
        raise ValueError(f"row {lost[0]} has no domain: give such rows one, such as 'other'")
    given = [label for label in labels if label is not None]
    fractions = {label for label in given if isinstance(label, float) and not label.is_integer()}
    if np.isinf([*fractions]).any() or len(fractions) > max(2, len(given) / 2):
        raise ValueError("Unknown label type: continuous. Labels must be classes")
    return rows.texts, labels, rows.domains, weights


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")  # of the type, as a Series has its index as attributes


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
    if hasattr(column, "to_list"):  # through numpy, whole numbers with a gap would become floats
        return column.to_list()
    return np.asarray(column).tolist() if hasattr(column, "__array__") else list(column)


def _from_frame(frame: Any, layout: Layout) -> tuple[list, list | None, dict[str, str]]:
    """Its columns are found as a file's are."""
    names = {str(name): name for name in frame.columns}
    if len(names) < len(frame.columns):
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
    texts, *more = (listed(frame[names[roles[role]]]) for role in text_roles(roles))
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
    return str(value) if isinstance(value, str) else ""


def _is_gap(value: Any) -> bool:
    nan = isinstance(value, float | np.floating) and value != value
    return nan or value is None or type(value).__name__ == "NAType"  # pandas.NA


def table_from(
    X: Any,
    y: Any,
    domains: Any = None,
    weights: Any = None,
    layout: Layout | None = None,
    classes: Any = None,
    known_labels: Any = (),
    known_domains: Any = (),
) -> Table:
    """A caller's rows, checked as a file's are."""
    layout = layout or Layout()
    rows = read_rows(X, domains, layout)
    labels = labels_of(y, len(rows.texts), layout)
    texts, _, domains, weights = training_rows(rows, [None] * len(labels), weights)
    met = [v for each in labels for v in (each if isinstance(each, list) else [each])]
    names = [
        v for v in dict.fromkeys([*([] if classes is None else classes), *met]) if v is not None
    ]
    described = classes if isinstance(classes, Mapping) else None
    table = Table.of(texts, labels, domains, weights, names, described)
    table.columns.update(layout.columns | rows.columns)
    return table


def label_form(y: Any) -> str:
    """ "one" label a row; or several, as "lists", as "sets" or as an indicator "matrix"."""
    if len(getattr(y, "shape", ())) == 2:
        return "matrix" if y.shape[1] > 1 else "one"
    kinds = set(map(type, listed(y)))
    return "sets" if kinds & {set, frozenset} else "lists" if kinds & {list, tuple} else "one"


def labels_of(y: Any, length: int, layout: Layout | None = None) -> list[Any]:
    """Each row's label, or its list of labels; None where it is unlabelled."""
    if (form := label_form(y)) == "matrix":
        return [np.flatnonzero(row).tolist() for row in np.asarray(y)]
    if form != "one":
        return [None if _is_gap(each) else list(each) for each in listed(y)]
    marks = layout.unlabelled if layout and layout.unlabelled else ()
    return [None if label in marks else label for label in values(y, "labels", length)]
