"""Signs that a table does not mean what its reading would teach. Each gives a message, or None."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from mdat.files.columns import text_roles
from mdat.names import Value, canonical

NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "?", "\\n", "unlabeled", "unlabelled"}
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


def unlabelled_mark(labels: Sequence[str]) -> str | None:
    """-1 beside 0 and 1 is scikit-learn's mark for no label. Beside +1 alone it is a class."""
    names = [canonical(label) for label in labels]
    negative = [name for name in names if re.fullmatch(r"-\d+", name)]
    numbered = len(negative) == 1 and sum(name.isdecimal() for name in names) == len(names) - 1
    for label, name in zip(labels, names, strict=True):
        if len(labels) > 2 and (name in NO_LABEL or (numbered and name in negative)):
            flag = f"--unlabelled={shlex.quote(label)}"
            return f"Note: {label!r} is taken for a class. If it marks no label, pass {flag}."
    return None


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
        "--domain; or, if each file is a class, put them in one."
    )


def combination(labels: Sequence[Value]) -> int | None:
    """The first label that lists others, as `a|b` does beside `a` and `b`."""
    parts = [_parts(label) for label in labels]
    lists = [listed for listed in parts if len(listed) > 1]
    alone = {listed[0] for listed in parts if len(listed) == 1}
    # A name that leads one list and follows in another is no level of a hierarchy.
    free = {p[0] for p in lists} & {name for p in lists for name in p[1:]}
    known = alone | free
    several = (n for n, p in enumerate(parts) if len(set(p)) > 1 and known.issuperset(p))
    return next(several, None)


def _parts(label: Value) -> list[str]:
    name = canonical(label)
    if re.fullmatch(r"-?\d+,(5|50|25|75)|[(\[].*,.*[)\]]", name) and name[0] + name[-1] != "[]":
        return [name]  # a decimal comma, or an interval
    return [part for part in map(str.strip, re.split(r"[,;|]|__label__", name.strip("[]"))) if part]
