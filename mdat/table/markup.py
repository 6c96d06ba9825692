"""The text of a row that is HTML. Markup would fill an encoder's window, and says nothing."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from html.parser import HTMLParser

READS_HTML = {"markup": "html"}  # among the `columns` of a model that was trained this way
BLOCKS = "html head body div p br hr table tr td th ul ol li h1 h2 h3 h4 h5 h6 blockquote pre"
INLINE = "a b i u em strong span font small sub sup"
# An element that opens and closes, or a line break. A sentence about "the <div> tag" has neither.
ELEMENT = "|".join([*BLOCKS.split(), *INLINE.split(), "style"])
CLOSING = re.compile(rf"</({ELEMENT})\s*>|<br\s*/?>|^\s*<(?:!doctype html|html)\b", re.I)


def as_read(texts: Sequence[str], columns: Mapping[str, str]) -> Sequence[str]:
    """The texts as a model with these `columns` was trained to read them."""
    if "markup" not in columns:
        return texts
    return [plain_text(text) if "<" in text else text for text in texts]


def plain_text(text: str) -> str:
    """What a browser would show of a text that is HTML. Any other text is unchanged."""
    found = CLOSING.search(text)
    if not found or (found[1] and f"<{found[1].lower()}" not in text[: found.start()].lower()):
        return text
    parser = _Shown()
    with suppress(AssertionError):  # how the parser refuses a broken declaration
        parser.feed(text)
        parser.close()
        return " ".join("".join(parser.parts).split()) or text
    return text


class _Shown(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self.hidden = tag in ("style", "script")

    def handle_endtag(self, tag: str) -> None:
        self.hidden = False
        if tag not in INLINE.split():
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self.hidden:
            self.parts.append(data)
