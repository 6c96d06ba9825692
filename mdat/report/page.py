"""The report as one file, which holds no script and loads nothing."""

import html
import shlex
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any

from mdat.align import printable
from mdat.errors import UserError
from mdat.linear.expectation import NEVER_SEEN, TO_LABEL
from mdat.report import scores
from mdat.storage import atomic_write

REPORT = "report.html"
# A file that starts so is one of ours, and may be replaced.
START = (
    '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="generator" content="mdat">'
)


@dataclass(frozen=True)
class Page:
    """It names a row by its file and line, and quotes it only if asked."""

    values: dict[str, Any] = field(repr=False)
    quotes: bool = False

    def with_quotes(self) -> "Page":
        return replace(self, quotes=True)

    @cached_property
    def html(self) -> str:
        files = _short_names({*self.values["table"].file_of})
        page = START + _template().render(self.values, quotes=self.quotes, files=files)
        return printable(page).encode(errors="backslashreplace").decode()

    def _repr_html_(self) -> str:
        """In a frame, which keeps the page's style from the notebook."""
        page = self.html.replace("<title>", '<base href="about:srcdoc"><title>', 1)  # for the menu
        size = 'width="100%" height="640"'
        return f'<iframe title="Report" {size} srcdoc="{html.escape(page)}"></iframe>'

    def save(self, path: str | Path) -> None:
        check_report_file(path := Path(path).expanduser())
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(self.html.encode())


def is_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(START)) == START.encode()
    return False


def check_report_file(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    if path.resolve() in [other.resolve() for other in inputs if other]:
        raise UserError(f"--report {path} is the input or the output; name another file")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UserError(f"--report {path}: name a file that ends in .html")
    if path.exists() and not is_report(path):
        raise UserError(f"--report {path} is a page that mdat did not write; name another file")


def _short_names(files: set[str]) -> dict[str, str]:
    """With only the folders that tell the files apart, as the others may name the user."""
    paths = {file: PurePath(file).parts for file in sorted(files - {""})}
    ends = {file: [PurePath(*own[n:]) for n in range(len(own))] for file, own in paths.items()}
    shared = Counter(end for each in ends.values() for end in each)
    return {file: min(each[::-1], key=shared.__getitem__).as_posix() for file, each in ends.items()}


def _percent(value: float, style: str = "{:.1f}%") -> str:
    if value != value:
        return "\N{EN DASH}"
    return style.format(round(float(value), 1) + 0).replace("-", "\N{MINUS SIGN}")


def _counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _floor(values: Iterable[float], *more: float) -> int:
    """Where an axis that ends at 100 starts."""
    lowest = min((value for value in (*values, *more) if value >= 0), default=0)
    return next(start for start in (95, 90, 80, 75, 50, 25, 0) if start <= lowest)


@cache
def _template() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    found = Environment(loader=PackageLoader("mdat.report"), autoescape=True)
    found.trim_blocks, found.lstrip_blocks, found.undefined = True, True, StrictUndefined
    found.filters.update(percent=_percent, points=lambda value: _percent(value, "{:+.1f}"))
    found.filters.update(counted=_counted, thousands="{:,}".format, floor=_floor, shell=shlex.quote)
    found.globals.update(scores=scores, NEVER_SEEN=NEVER_SEEN, TO_LABEL=TO_LABEL)
    return found.get_template("page.html")
