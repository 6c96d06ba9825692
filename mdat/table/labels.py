"""What a cell of labels means: it may mark no label, list several, or spell one anew."""

import re
import shlex
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from mdat.errors import UserError, some_of
from mdat.table.columns import Layout, all_of
from mdat.table.findings import LABELS_AS_IS, Ambiguous
from mdat.table.names import Value, canonical, speller

NO_LABEL = re.compile(  # words that say so, a program's gap, or a spreadsheet's error, as #REF!
    r"(un|no|not)[ _-]?(yet )?(label|labell?ed|annotated)|nan|null|<na>|\\n"
    r"|#(n/[ad]|nv|[¡¿]?[a-z/0]+[!?])"
)
LIKELY_MARK = re.compile(r"n/a|n\.?a\.?|tbd|todo|[-\u2013\u2014?._]+")  # unless the texts object
POSSIBLE_MARK = re.compile(  # the others are as often a class, and only the texts can tell
    rf"{LIKELY_MARK.pattern}|none|-1|-9+|unknown|missing|not applicable"
    r"|(un|not )(assigned|classified|coded|rated|tagged)"
)
LISTING = "|", ";", "#", "__label__", "\n", "\t", ","
JOINING = "/", "&", "::", "~", " and ", " "  # as often inside one name: "north east"
SCORE = re.compile(r"[+-]?(\d+|\d*[.,]\d+)")
TICKS = {"1": 1, "true": 1, "yes": 1, "x": 1, "0": 0, "false": 0, "no": 0, "none": 0}


def label_reader(layout: Layout, respell: bool = True) -> Callable[[Any], Any]:
    """From what `as_label` gives to a label, a list of them, or None, as the layout's model does.

    Where the model takes one label a row, a list is left only of a cell that has several.
    """
    known, spell = set(map(canonical, layout.trained_labels)), speller(layout.trained_labels)
    marks = {*map(canonical, [*(layout.unlabelled or ()), *all_of("unlabelled", layout.trained)])}
    joint = layout.multi_label or layout.trained.get("multi_label")

    def is_label(value: Value | None) -> bool:
        if value is None or not (name := canonical(value)) or name in marks:
            return False
        gap = NO_LABEL.fullmatch(name) or (known and LIKELY_MARK.fullmatch(name))
        return not gap or name in known or "labels" in layout.as_is

    @cache
    def read(cell: Any) -> Any:
        if not isinstance(cell, tuple):
            cell = _parts(cell, joint) if joint and is_label(cell) else [cell]
        elif "one_hot" in layout.trained:
            cell = [place for place, mark in enumerate(cell) if mark]
        kept = [*dict.fromkeys(spell(part) if respell else part for part in cell if is_label(part))]
        if joint:
            return kept if kept or not cell else None
        return kept if len(kept) > 1 else next(iter(kept), None)

    return read


def ticked(names: Sequence[str], cells: Sequence[Value | None]) -> tuple | None:
    """The labels of a row that has a column of 0 and 1 for each. With no cell, it is unlabelled."""
    ticks = [TICKS.get(canonical(cell)) for cell in cells]
    if None in ticks:
        odd = cells[ticks.index(None)]
        raise UserError(f"several --label columns must each hold 0 and 1, and not {odd!r}")
    labels = tuple(name for name, tick in zip(names, ticks, strict=True) if tick)
    return labels if cells.count(None) < len(cells) else None


def find_lists(cells: Sequence[Any], layout: Layout) -> dict[str, str]:
    """Whether the different cells are one-hot, and what joins their labels, as a model keeps it."""
    lists = [cell for cell in cells if isinstance(cell, tuple)]
    names = [str(cell) for cell in cells if isinstance(cell, Value)]
    binary = len({*map(len, lists)}) == 1 and all({*cell} <= {0, 1} for cell in lists)
    found = {"one_hot": "yes"} if binary and len(lists) > 1 and len(lists[0]) > 1 else {}
    if joint := layout.multi_label or layout.trained.get("multi_label"):
        return found | {"multi_label": joint}
    asked = layout.multi_label is not None
    checked = asked or "labels" not in layout.as_is
    numbers = [name for name in map(canonical, names) if SCORE.fullmatch(name)]
    whole = all(name.lstrip("-").isdecimal() for name in numbers)  # so they may well be names
    if checked and not (asked or whole) and len(numbers) >= max(5, 0.8 * len(names)):
        fact = f"the labels look like continuous scores, such as {some_of(numbers[:3])}"
        raise Ambiguous(f"{fact}: bin them into a few classes, or choose others", LABELS_AS_IS)
    used = [joint for joint in LISTING + JOINING if checked and any(joint in n for n in names)]
    for joint, name in ((joint, name) for joint in used if (name := _joined(names, joint))):
        if asked or (joint in LISTING and not SCORE.fullmatch(name)):
            return found | {"multi_label": joint}
        flag = f"--multi-label {shlex.quote(joint)}", f"multi_label={joint!r}"
        fact = f"the label {name!r} is made of others"
        raise Ambiguous(fact, ("if it is several labels", *flag), LABELS_AS_IS)
    several = any((sum(cell) if found else len(set(cell))) > 1 for cell in lists)
    if several or asked or ("label2" in layout.columns and () in lists):
        found["multi_label"] = next((joint for joint in used if asked and joint in LISTING), "|")
    return found


def _parts(cell: Value, joint: str) -> list[Value]:
    """A bar always divides, since predictions are written with it."""
    if not isinstance(cell, str):
        return [cell]
    bare = re.sub(r"^\[(.*)\]$|^\{(.*)\}$", r"\1\2", cell.strip())
    return [part for part in map(str.strip, re.split(rf"{re.escape(joint)}|\|", bare)) if part]


def _joined(names: Sequence[str], joint: str) -> str | None:
    """The first name that lists others, as `a|b` does beside `a` and `b`."""
    parts = {name: [*map(canonical, _parts(name, joint))] for name in names}
    lists = {name: listed for name, listed in parts.items() if len(set(listed)) > 1}
    known = {listed[0] for listed in parts.values() if len(listed) == 1}
    if joint in LISTING:  # a name that leads one list and follows in another is no level of a tree
        known |= {p[0] for p in lists.values()} & {name for p in lists.values() for name in p[1:]}
    return next((name for name, listed in lists.items() if known.issuperset(listed)), None)
