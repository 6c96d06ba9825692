"""When two texts, labels or domains count as the same."""

import re
import unicodedata
from collections.abc import Callable, Collection
from functools import lru_cache

Value = str | int | float | bool  # a label or a domain, as the user gave it
UNLABELLED = -100  # as in losses.py, which would bring torch with it
NO_DOMAIN = "(no domain)"  # of the rows that name none, where others do


def normalise(text: str) -> str:
    """One spelling for texts that differ only in case, spacing or Unicode form."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return " ".join(text.split())


@lru_cache(4096, typed=True)
def canonical(value: Value) -> str:
    """What two spellings of one label or domain share: `Positive` and `positive `, 1 and 1.0.

    Turkish pairs the cases of i otherwise than English, so all four count as one letter. The
    selectors that choose how an emoji is drawn do not count.
    """
    text = re.sub("[\ufe00-\ufe0f]", "", strict_canonical(value))
    return text.replace("\u0131", "i").replace("i\u0307", "i")


@lru_cache(4096, typed=True)
def strict_canonical(value: Value) -> str:
    """As `canonical`, but it tells Turkish i's and emoji styles apart, as some saved models do."""
    text = unicodedata.normalize("NFKC", str(value)).casefold().replace("\u200b", "")
    text = " ".join(text.replace("\u2212", "-").split())
    whole = re.fullmatch(r"(?:\+|(-))?(\d+)(?:\.0+|,00?)?", text)
    return (whole[1] or "") + whole[2] if whole else text


def key_among(names: Collection[Value]) -> Callable[[Value], str]:
    """How to look a name up among a saved model's: by `canonical`, unless that merges two."""
    if len(set(map(canonical, names))) < len(set(map(strict_canonical, names))):
        return strict_canonical
    return canonical


def speller(known: Collection[Value], exact: bool = False) -> Callable[[Value], Value]:
    """Gives every spelling of a name as a `known` one, or else as the first that it was given.

    Unless `exact`, quotes around a name and a stop after it do not count.
    """

    def key(value: Value) -> str:
        name = canonical(value)
        return name if exact else canonical(name.lstrip("'\"*`").rstrip("'\"*`.,;: ")) or name

    same = {strict_canonical(name): name for name in known}
    alike = {key(name): name for name in reversed([*known])}

    def spell(value: Value) -> Value:
        usual = alike.setdefault(key(value), value.strip() if isinstance(value, str) else value)
        return same.get(strict_canonical(value), usual)

    return spell
