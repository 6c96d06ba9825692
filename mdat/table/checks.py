"""Signs that a table does not mean what its reading would teach. Each gives a message, or None."""

import re
import shlex
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import median
from typing import Any

from mdat.errors import some_of
from mdat.table.cells import ERROR_CODE, MULTI_LABEL
from mdat.table.columns import text_roles
from mdat.table.names import Value, canonical

NO_LABEL = {"na", "n/a", "n.a.", "nan", "null", "\\n", "not applicable", "missing", "tbd", "todo"}
NOT_LABELLED = re.compile(
    r"(un|no|not)[ _-]?(yet )?(label|labell?ed|annotated|assigned|classified|coded|rated|tagged)"
    r"|[-\u2013\u2014?._]+"
)
FEW, MANY = 2, 8  # the rows of a stray class, and of the usual class beside it
SPLIT = re.compile(
    r"(?<![a-z])(train(ing)?|test(ing)?|dev(elopment)?|val(id(ation)?)?|eval|h[eo]ld.?out)"
    r"(set|data)?(?![a-z])"
)
SCORE = re.compile(r"[+-]?(\d+|\d*[.,]\d+)")
VERDICT = re.compile(r"(accept|approv|reject|ignor|skip|discard)(e|ed|ped)?")
# What joins labels, but also the words of one label: "north east", "action-adventure".
WEAK_JOINT = re.compile(r"(?:[ _.+-]|\band\b|\bor\b)+")
ID = re.compile(r"(?=.*\d)[!-~]+|\w+://\S+")  # one ASCII word with a digit in it, or an address
# Two words, or a few characters of a script that has no spaces.
WORDS = re.compile(r"[^\W\d]\S*\s+[^\W\d]|[\u0e00-\u0eff\u1780-\u17ff\u3040-\u9fff]{4}")


def unused_text(rows: Sequence[Mapping[str, Any]], roles: Mapping[str, str]) -> str | None:
    """Columns of varied phrases, which may hold what decides the label."""
    columns, unused = list(dict.fromkeys(name for row in rows for name in row)), []
    for name in (name for name in columns if name not in roles.values()):
        cells = [cell[:200] for row in rows if isinstance(cell := row.get(name), str) and cell]
        wordy = sum(bool(WORDS.search(cell)) for cell in cells) > len(cells) / 3
        if wordy and len(set(cells)) > min(len(cells) / 4, 15):
            unused.append(name)
    if not unused:
        return None
    texts = {*unused, *(roles[role] for role in text_roles(roles))}
    flags = " ".join(f"--text {shlex.quote(name)}" for name in columns if name in texts)
    return f"unused, though it looks like text: {', '.join(map(repr, unused))}; to join it: {flags}"


def ids_as_text(texts: Sequence[str], column: str) -> str | None:
    if sum(bool(ID.fullmatch(text.strip()[:200])) for text in texts) <= 0.8 * len(texts):
        return None
    return (
        f"Warning: the text column {column!r} holds ids or numbers, such as {texts[0][:40]!r}; "
        "choose the texts with --text"
    )


def mostly_different(values: Sequence[int]) -> bool:
    """As ids are, and labels or domains are not."""
    different = len(set(values))
    return different >= 8 and different > 0.7 * len(values)


def verdict_column(rows: Sequence[Mapping[str, Any]], roles: Mapping[str, str]) -> str | None:
    """An unused column that accepts and rejects rows. The reader itself obeys one: "answer"."""
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = {cell.strip().lower() for row in rows if isinstance(cell := row.get(name), str)}
        verdicts = all(VERDICT.fullmatch(cell) for cell in cells if cell)
        obeyed = name == "answer" and cells <= {"accept", "reject", "ignore", ""}
        if verdicts and cells & {"reject", "rejected"} and not (obeyed or name in roles.values()):
            return (
                f"Warning: the unused column {name!r} rejects some rows; if it is their label that "
                "was rejected, empty that label"
            )
    return None


def unlabelled_mark(labels: Sequence[str]) -> str | None:
    """-1 beside 0 and 1 is scikit-learn's mark for no label. Beside +1 alone it is a class."""
    names = [canonical(label) for label in labels]
    negative = [name for name in names if re.fullmatch(r"-\d+", name)]
    numbered = len(negative) == 1 and sum(name.isdecimal() for name in names) == len(names) - 1
    marks = [
        label
        for label, name in zip(labels, names, strict=True)
        if name in NO_LABEL
        or (NOT_LABELLED.fullmatch(name) and name.replace("-", "+") not in set(names) - {name})
        or ERROR_CODE.fullmatch(label)
        or (numbered and name in negative)
    ]
    if len(labels) <= 2 or not marks:
        return None
    flags = " ".join(f"--unlabelled={shlex.quote(mark)}" for mark in marks)
    if len(marks) == 1:
        return f"Note: {marks[0]!r} is taken for a class. If it marks no label, pass {flags}."
    listed = some_of([*map(repr, marks)])
    return f"Note: {listed} are taken for classes. If they mark no label, pass {flags}."


def stray_classes(
    labels: Sequence[Value | None],
    place: Callable[[int], str] = "row {}".format,
    tops: Collection[int] = (),
) -> str | None:
    """Classes of a row or two, where the others have many: a slip, a total, a second header.

    `labels` has each row's, in one spelling. `place` names a row by its index, and `tops` are the
    rows that come right under a header.
    """
    counts = Counter(label for label in labels if label is not None)
    # With several files, each may bring its own copy of a further header row.
    leading = Counter(
        labels[row] for row in {n for t in tops for n in range(t, t + FEW + 1)} if row < len(labels)
    )
    few = {name for name, n in counts.items() if n <= FEW or n == leading[name] <= len(tops)}
    others = [count for name, count in counts.items() if name not in few]
    if not (few and others) or median(others) < MANY:
        return None
    rows = defaultdict[Value, list[int]](list)
    under, joined = 0, False  # joined: only stray rows lie between this one and a header
    for row, label in enumerate(labels):
        joined = (joined or row in tops) and (label is None or label in few)
        if label is not None and label in few:
            rows[label].append(row)
            under += joined
    listed = [f"{str(name)[:40]!r} ({some_of([*map(place, at)], 3)})" for name, at in rows.items()]
    said = f"Warning: classes with a row or two, where the others have many: {some_of(listed, 5)}."
    if under:
        which = "All of these" if under == sum(map(len, rows.values())) else f"{under} of these"
        return f"{said} {which} rows sit right under the header: delete any that are a part of it."
    return f"{said} If they are slips, mend their labels; if they are rare, all is well."


def near_names(names: Sequence[Value], role: str) -> str | None:
    """Different labels, or domains, that may be one: `good` and `good.`, or the same in quotes."""
    alike = defaultdict[str, list[str]](list)
    for name in names:
        alike[canonical(name).strip("'\"").rstrip(".,;: ")].append(repr(name))
    if not (near := [" and ".join(group) for group in alike.values() if len(group) > 1]):
        return None
    return (
        f"Warning: these {role}s differ only in punctuation: {some_of(near, 5)}. If they mean the "
        "same, spell them alike."
    )


def scores_as_labels(labels: Sequence[Value]) -> str | None:
    """`labels` are the different ones. Whole numbers alone may well be the names of classes."""
    numbers = [name for name in map(canonical, labels) if SCORE.fullmatch(name)]
    if len(numbers) < max(5, 0.8 * len(labels)) or all(n.lstrip("-").isdecimal() for n in numbers):
        return None
    return (
        f"Warning: the labels look like scores, such as {some_of(numbers[:3])}, and each of the "
        f"{len(labels)} is a class, with no order among them. Round or bin them into a few "
        "classes, or choose another --label."
    )


def splits_as_domains(domains: Sequence[Value]) -> str | None:
    """Domains whose names differ only as "train" does from "test"."""
    alike = defaultdict[str, list[str]](list)
    for domain in domains:
        if SPLIT.search(name := canonical(domain)):
            alike[SPLIT.sub("", name)].append(repr(str(domain)))
    if not (splits := [name for names in alike.values() if len(names) > 1 for name in names]):
        return None
    return (
        f"Warning: the domains {some_of(splits, 6)} look like splits, yet all are trained on. Put "
        "the test rows in a file of their own for --test, and pass --no-domain or another --domain."
    )


def label_is_domain(counts: Sequence[Sequence[int]]) -> str | None:
    """`counts` holds the rows by domain and label."""
    rows = sum(map(sum, counts))
    missed = rows - sum(max(domain, default=0) for domain in counts)
    missed_without = rows - max(map(sum, zip(*counts, strict=True)), default=0)
    if rows < 10 or missed >= 0.1 * missed_without:
        return None
    return (
        f"Warning: the domain alone gives the label of {100 * (rows - missed) // rows}% of the "
        "labelled rows, so the scores say little about the text. Pass --no-domain or another "
        "--domain; or, if each file is a class, pass --label-from-name."
    )


def combination(labels: Sequence[Value]) -> int | None:
    """The first label that lists others, as `a|b` or `a / b` does beside `a` and `b`."""
    names = [canonical(label) for label in labels]
    pairs = [name.split(",") for name in names if "," in name]
    if all(map(SCORE.fullmatch, names)) and any(a >= b and len(b) == 1 for a, b in pairs):
        return None  # decimal commas, as a list would be in order and have no repeats
    parts = [_parts(label) for label in labels]
    lists = [listed for listed in parts if len(listed) > 1]
    alone = {listed[0] for listed in parts if len(listed) == 1}
    # A name that leads one list and follows in another is no level of a hierarchy.
    free = {p[0] for p in lists} & {name for p in lists for name in p[1:]}
    known = alone | free
    for number, label in enumerate(labels):
        if len(set(parts[number])) > 1 and known.issuperset(parts[number]):
            return number
        name = canonical(re.sub(r"[\t\r\n]+", "|", str(label).strip()))  # a line each is a list too
        if not all(map(WEAK_JOINT.fullmatch, _joints(name, names))):
            return number
    return None


def joined_labels(labels: Sequence[Value]) -> str | None:
    """Labels such as `a b` or `a+b`, beside `a` and `b`: they may be meant as classes."""
    names = [canonical(label) for label in labels]
    joined = [repr(label) for label in labels if _joints(canonical(label), names)]
    if not joined:
        return None
    return (
        f"Note: {MULTI_LABEL}, so each label that is made of others is a class of its own: "
        f"{some_of(joined, 5)}."
    )


def _joints(name: str, names: Sequence[str]) -> list[str]:
    """What stands between the other names that make up this one; nothing, if they do not."""
    inside = [other for other in names if other in name and other != name]
    inside = [other for other in inside if other.strip(string.punctuation)]
    if len(inside) < 2 or re.fullmatch(r"\W*[\d.,]+ ?[-\u2013.,:/] ?[\d.,]+\W*", name):
        return []  # a number, a range or a ratio
    longest_first = "|".join(map(re.escape, sorted(inside, key=len, reverse=True)))
    bare = re.sub(r"""["']\w+["']\s*:""", "", name)  # without the keys of any JSON
    pieces = re.split(rf"(?<![^\W_])({longest_first})(?![^\W_])", bare)
    between = pieces[::2]
    if len(set(pieces[1::2])) < 2 or any(re.search(r"\w", WEAK_JOINT.sub("", p)) for p in between):
        return []
    return [joint for joint in between[1:-1] if joint]


def _parts(label: Value) -> list[str]:
    name = canonical(label)
    if re.fullmatch(r"-?\d+,(5|50|25|75)|[(\[].*,.*[)\]]", name) and name[0] + name[-1] != "[]":
        return [name]  # a decimal comma, or an interval
    return [
        part
        for part in map(str.strip, re.split(r"[,;|]|(?<=\w)#(?=\w)|__label__", name.strip("[]")))
        if part
    ]
