"""The report as one file, which holds no script and loads nothing."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path, PurePath
from typing import NamedTuple

from mdat.errors import notice, some_of
from mdat.report.markup import Markup, join, named, note, quoted, tag
from mdat.storage import atomic_write

REPORT = "report.html"
# A file that starts so is one of ours, and may be replaced.
START = (
    '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="generator" content="mdat">'
)
HEAD = (
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
    "style-src 'unsafe-inline'\">"
)


class Section(NamedTuple):
    name: str  # in the page's menu
    title: str
    body: Markup


def write_page(
    path: Path, title: str, summary: str, sections: Sequence[Section], files: Sequence[str] = ()
) -> None:
    """`files` are the names of the tables that the page is about."""
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    menu = [tag("a", "", part.name, href=f"#{part.name.lower()}") for part in sections]
    heading = tag("p", "kicker", "mdat report"), tag("h1", "", quoted(title, 120))
    origin = note("From ", named(some_of(files, 3))) if files else None
    body = [tag("section", "", tag("h2", "", s.title), s.body, id=s.name.lower()) for s in sections]
    page = join(
        Markup(START + HEAD),
        tag("title", "", f"{title}: mdat report"),
        tag("style", "", Markup(style)),
        tag("header", "", heading, tag("p", "", summary), origin, tag("nav", "", menu)),
        tag("main", "", body),
        tag("footer", "", "This page quotes rows of the table. Share it as you would share them."),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(f"{page}</html>\n".encode())
    notice(f"Wrote the report to {path}.")


def place(file: str, line: int) -> str:
    """Where a row stands, without the folders, which may name the user."""
    return f"{PurePath(file).name}:{line}" if file else ""


def is_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(START)) == START.encode()
    return False


def discard_report(folder: Path) -> None:
    """A replaced model's report must not pass for the new one's."""
    with suppress(OSError):
        if is_report(folder / REPORT):
            (folder / REPORT).unlink()
