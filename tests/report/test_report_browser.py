"""The report in Chromium: on a desktop, on a phone and in print."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from mdat.model.model import DomainGains
from mdat.report import domains, sections
from mdat.report.flips import Flip, Flips, Leaning
from mdat.report.measures import Answers
from mdat.report.page import write_page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
).split()
WIDTHS = {"desktop": 1200, "tablet": 700, "phone": 390, "print": 680}  # A4 less 15 mm margins
NAMES = {
    "short": (2, "{}"),
    "words": (6, "billing no {}"),
    "unbroken": (8, "W" * 90 + "{}"),
    "matrix": (16, "a request about one of the usual things, of kind {}"),
    "many": (150, "intent_{}"),
}
# The report allows no script, so a page around it measures it, in a frame of each width.
MEASURE = """<script>onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = (what) => [...page.querySelectorAll(what)];
    const seen = (node) => node.checkVisibility();
    const closed = all("details table").filter((table) => !seen(table)).length;
    all("details").forEach((details) => details.open = true);
    found[frame.name] = {
      closed,
      tables: all(".table").filter(seen).length,
      hidden: [...new Set(all(".table:not(.roomy) td").filter((cell) => !seen(cell))
        .map((cell) => cell.className))],
      wide: all("html, .table, th, td").filter((box) => box.scrollWidth > box.clientWidth + 1)
        .map((box) => box.tagName + " " + box.textContent.slice(0, 40)).slice(0, 3),
      scrolling: all(".long").filter((box) => box.scrollHeight > box.clientHeight + 1).length,
    };
  }
  document.body.textContent = JSON.stringify(found);
}</script>"""


def report(path, classes, pattern, rows=3000):
    random = np.random.RandomState(0)
    truth, other = random.randint(classes, size=(2, rows))
    guess, domain = np.where(random.rand(rows) < 0.8, truth, other), np.arange(rows) % 3
    labels, names = ([pattern.format(n) for n in range(count)] for count in (classes, 3))
    texts = ["see https://example.org/" + "a" * 200] * rows
    places = [f"{pattern.format('file')}.csv:{100_000 + n}" for n in range(rows)]
    answers = Answers(texts, places, truth, guess, random.rand(rows), domain, labels, names)
    best = dict.fromkeys(sections.SCORES, "per domain, balanced")
    baselines = sections.Baselines({"per domain, balanced": other}, best, "a linear model")
    flip = Flip("runs fast", (Leaning(0, 0, 30, 31, 0.5), Leaning(1, 1, 30, 31, 0.5)))
    moved = DomainGains(*random.randint(2, size=(3, rows)))
    parts = [
        sections.scores(answers, baselines),
        domains.flips(Flips([flip], rows, True), answers),
        domains.worth(moved, domain, np.full(3, 100_000), names),
        *sections.details(answers),
    ]
    write_page(path, "A title", "A summary.", parts, places[:5])
    return path.read_text(encoding="utf-8")


def as_printed(page):
    """Chromium's command line cannot measure a printed page, so the two media change places."""
    return page.replace("@media screen", "@media speech").replace("@media print", "@media screen")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("browser"), []
    for name, (classes, pattern) in NAMES.items():
        page = report(folder / "report.html", classes, pattern)
        for medium, width in WIDTHS.items():
            content = html.escape(as_printed(page) if medium == "print" else page)
            frames.append(f'<iframe name="{name} {medium}" width={width} srcdoc="{content}">')
    around = f"<!doctype html><meta charset=utf-8>{MEASURE}{'</iframe>'.join(frames)}</iframe>"
    (folder / "frames.html").write_text(around, encoding="utf-8")
    command = [CHROMIUM, *FLAGS, "--hide-scrollbars", f"--user-data-dir={folder / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium does not start as root without it
    command += ["--dump-dom", (folder / "frames.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("medium", WIDTHS)
def test_no_table_is_wider_than_its_box_and_no_figure_is_hidden(measured, name, medium):
    found = measured[f"{name} {medium}"]
    assert found["tables"] >= 10 and found["wide"] == []
    assert found["hidden"] == (["g"] if medium == "phone" else [])  # graphs repeat the figures


def test_what_is_closed_or_scrolls_on_a_screen_is_whole_in_print(measured):
    assert measured["many desktop"]["closed"] and measured["many desktop"]["scrolling"]
    assert not measured["many print"]["closed"] and not measured["many print"]["scrolling"]
