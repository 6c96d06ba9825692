"""Saves the experiments' figures. Drawing needs matplotlib, the `plots` extra."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mdat import ranks
from mdat.errors import notice
from mdat.storage import atomic_write


def save_figure(file: Path, size: tuple[float, float], draw: Callable[[Any], None]) -> None:
    """`draw` fills a matplotlib figure of this size in inches."""
    if ranks.rank():
        return
    if not find_spec("matplotlib"):
        notice(f"To draw {file}, run `pip install matplotlib` and repeat this command.")
        return
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    draw(figure)
    with atomic_write(file) as binary:
        figure.savefig(binary, format="png", dpi=90)
    notice(f"Drew {file}.")
