"""When two texts, labels or domains count as the same."""

import re
import unicodedata
from functools import lru_cache

Value = str | int | float | bool  # a label or a domain, as the user gave it
UNLABELLED = -100  # as in losses.py, which would bring torch with it


def normalise(text: str) -> str:
    """One spelling for texts that differ only in case, spacing or Unicode form."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return " ".join(text.split())


@lru_cache(4096, typed=True)
def canonical(value: Value) -> str:
    """What two spellings of one label or domain share: `Positive` and `positive `, 1 and 1.0."""
    text = unicodedata.normalize("NFKC", str(value)).casefold().replace("\u200b", "")
    text = " ".join(text.replace("\u2212", "-").split())
    whole = re.fullmatch(r"(?:\+|(-))?(\d+)(?:\.0+|,00?)?", text)
    return (whole[1] or "") + whole[2] if whole else text
