"""The report's graphs, as inline SVG. Values are in percent, and colours are in page.css."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdat.report.markup import Markup, counted, join, percent, tag
from mdat.report.measures import Estimate

WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM = 440, 310, 50, 12, 424, 264
RADII = {"none": 3, "theirs": 6, "ours": 4}  # the ring shows around a dot in the same place
POINTS = 200  # of a curve, at most


@dataclass(frozen=True)
class Plot:
    """Its axes end at 100. The horizontal one starts at 0, and the other at `floor`."""

    floor: float = 0

    def x(self, value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * value / 100, 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - self.floor) / (100 - self.floor), 1)

    def line(self, style: str, x1: float, y1: float, x2: float, y2: float) -> Markup:
        return tag("line", style, x1=self.x(x1), y1=self.y(y1), x2=self.x(x2), y2=self.y(y2))

    def draw(self, across: str, up: str, *marks: object) -> Markup:
        parts = [tag("text", "", across, x=self.x(50), y=HEIGHT - 6)]
        parts.append(
            tag("text", "", up, transform=f"translate(12 {(TOP + BOTTOM) / 2}) rotate(-90)")
        )
        for x, y in zip(range(0, 101, 20), np.linspace(self.floor, 100, 6), strict=True):
            parts.append(self.line("grid", 0, y, 100, y))
            parts.append(tag("text", "", x, x=self.x(x), y=BOTTOM + 18))
            parts.append(tag("text", "end", f"{y:g}", x=LEFT - 8, y=self.y(y) + 4))
        described = {"viewBox": f"0 0 {WIDTH} {HEIGHT}", "aria-label": f"{up}, against {across}"}
        return tag("svg", "plot", parts, marks, role="img", **described)


def floor_below(lowest: float) -> float:
    """Where an axis that ends at 100 starts, so that its fifths are round numbers."""
    return next((100 - span for span in (5, 10, 20, 25, 50, 75) if 100 - span <= lowest), 0)


def reliability(bins: Sequence[tuple[float, Estimate, int]]) -> Markup:
    plot, most = Plot(), max(rows for *_, rows in bins)
    marks = [plot.line("ideal", 0, 0, 100, 100)]
    for sure, right, rows in bins:
        title = f"{counted(rows, 'row')}: {percent(sure)}% sure, {percent(right.value)}% right"
        place = {"cx": plot.x(sure), "cy": plot.y(right.value)}
        size = round(2.5 + 6 * math.sqrt(rows / most), 1)
        marks.append(plot.line("whisker", sure, right.low, sure, right.high))
        marks.append(tag("circle", "ours", tag("title", "", title), r=size, **place))
    return plot.draw("Confidence, %", "Right, %", marks)


def coverage(answered: np.ndarray, right: np.ndarray) -> Markup:
    """The curve starts at 5% of the rows, as fewer give only noise."""
    kept = np.unique(
        np.searchsorted(answered, np.linspace(5, 100, POINTS)).clip(max=len(right) - 1)
    )
    plot = Plot(floor_below(right[kept].min()))
    points = " ".join(f"{plot.x(answered[n])},{plot.y(right[n])}" for n in kept)
    end = tag("circle", "ours", cx=plot.x(100), cy=plot.y(right[-1]), r=4)
    curve = tag("polyline", "curve", points=points)
    return plot.draw("Rows answered, the surest first, %", "Right, %", curve, end)


def strip(floor: float, band: Estimate | None = None, **dots: float) -> Markup:
    """One line of a table's graph: an interval, and dots by their CSS classes."""

    def x(value: float) -> str:
        return f"{100 * (value - floor) / (100 - floor):.1f}%"

    marks = [tag("line", "grid", x1=0, x2="100%", y1=8, y2=8)]
    if band:
        marks.append(tag("line", "band", x1=x(band.low), x2=x(band.high), y1=8, y2=8))
    shown = {style: value for style, value in dots.items() if not math.isnan(value)}
    marks += [tag("circle", s, cx=x(value), cy=8, r=RADII[s]) for s, value in shown.items()]
    return tag("svg", "strip", marks, aria_hidden="true")


def scale(floor: float) -> Markup:
    """The heading of a column of strips."""
    return tag("span", "scale", tag("span", "", f"{floor:g}%"), tag("span", "", "100%"))


def key(style: str, name: str) -> Markup:
    return join(tag("svg", "key", tag("circle", style, cx=6, cy=6, r=4), aria_hidden="true"), name)
