"""The report in Chromium: on a desktop, on a phone and in print."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from report_page import evaluation_of

from mdat.linear.expectation import Expectation
from mdat.model.model import DomainGains
from mdat.report.training import training_page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
).split()
WIDTHS = {"desktop": 1200, "tablet": 700, "phone": 360, "print": 680}  # A4 less 15 mm margins
NAMES = {
    "short": (2, "{}"),
    "unbroken": (8, "W" * 90 + "{}"),
    "matrix": (16, "a request about one of the usual things, of kind {}"),
    "many": (150, "intent_{}"),
}
# The report allows no script, so a page around it measures it, in a frame of each width.
MEASURE = r"""<script>onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = (what) => [...page.querySelectorAll(what)];
    const seen = (node) => node.checkVisibility();
    const closed = all("details table").filter((table) => !seen(table)).length;
    all("details").forEach((details) => details.open = true);
    found[frame.name] = {
      closed,
      tables: all(".table").filter(seen).length,
      hidden: [...new Set(all(".table td").filter((cell) => !seen(cell))
        .map((cell) => cell.className))],
      wide: all("html, .table:has(.list), th, td")
        .filter((box) => box.scrollWidth > box.clientWidth + 1)
        .map((box) => box.tagName + " " + box.textContent.slice(0, 40)).slice(0, 3),
      broken: all(".list th").filter((cell) => [...cell.childNodes].some((node) =>
        [...(node.data || "").matchAll(/\w+/g)].some((word) => {
          const range = page.createRange();
          range.setStart(node, word.index), range.setEnd(node, word.index + word[0].length);
          return range.getClientRects().length > 1;
        }))).map((cell) => cell.textContent),
      sideways: all(".table:has(.matrix)").some((box) => box.scrollWidth > box.clientWidth + 1),
      noted: all(".narrow").some(seen),
      scrolling: all(".long").filter((box) => box.scrollHeight > box.clientHeight + 1).length,
    };
  }
  document.body.textContent = JSON.stringify(found);
}</script>"""


def report(classes, pattern, rows=450):
    random = np.random.RandomState(0)
    truth, other = random.randint(classes, size=(2, rows))
    guess, moved = (
        np.where(random.rand(rows) < 0.8, truth, other),
        random.randint(2, size=(3, rows)),
    )
    labels, names = ([pattern.format(n) for n in range(count)] for count in (classes, 3))
    texts = [f"w{n} k{(truth[n] + n % 3) % classes} example.org/{'a' * 200}" for n in range(rows)]
    run = evaluation_of(
        *(truth, guess, labels, names * (rows // 3), texts, [f"{names[0]}.csv"] * rows),
        peers={"per domain, balanced": other},
        gains=lambda: DomainGains(*moved),
        new_domains={pattern.format("new"): Expectation(reason="why")},
    )
    return training_page(run).with_quotes().html


def as_printed(page):
    """Chromium's command line cannot measure a printed page, so the two media change places."""
    return page.replace("@media screen", "@media speech").replace("@media print", "@media screen")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("browser"), []
    for name, (classes, pattern) in NAMES.items():
        page = report(classes, pattern)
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
    assert found["tables"] >= 10 and found["wide"] == found["broken"] == []
    assert found["noted"] or not found["sideways"]
    assert found["hidden"] == (["g"] if medium == "phone" else [])  # graphs repeat the figures


def test_what_is_closed_or_scrolls_on_a_screen_is_whole_in_print(measured):
    assert measured["many desktop"]["closed"] and measured["many desktop"]["scrolling"]
    assert not measured["many print"]["closed"] and not measured["many print"]["scrolling"]
