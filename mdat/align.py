"""Tables for a terminal, and text that cannot command one."""

import re
from collections.abc import Sequence

# Control characters, but for tabs and line ends, and the marks that reverse what follows them.
# A file name may hold 0x80 to 0x9f undecoded.
CONTROL = re.compile(r"(?![\t\n]|\r\n)[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\udc80-\udc9f]")


def printable(text: str) -> str:
    """The text with its control characters spelt out, as `repr` spells them."""
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def align(lines: Sequence[Sequence[str]]) -> str:
    """Cells in columns: the first to the left, the others to the right."""
    lines = [[re.sub(r"[\t\n]|\r\n", " ", printable(cell)) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in lines
    )
