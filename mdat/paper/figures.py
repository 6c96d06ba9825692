"""Saves figures, and draws a folder's curves. Drawing needs matplotlib, the `plots` extra."""

from collections.abc import Callable, Mapping, Sequence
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


def draw_curves(runs: Sequence[Mapping[str, Any]], file: Path) -> None:
    """A panel for each recorded value, and a line for each run, with a dot on the epoch kept."""
    names = list(dict.fromkeys(name for run in runs for name in run.get("curves", ())))
    titles = {"dev_accuracy": "development accuracy (%)", "j_c": "J_C", "j_d": "J_D"}

    def draw(figure: Any) -> None:
        for axis, name in zip(figure.subplots(1, len(names)), names, strict=True):
            for run in runs:
                values = run["curves"].get(name, [None] * run["epoch"])
                epochs, kept = range(1, len(values) + 1), [run["epoch"] - 1]
                axis.plot(epochs, values, marker="o", markevery=kept, label=run["name"])
            axis.set(title=titles.get(name, name), xlabel="epoch")
            axis.locator_params("x", integer=True)
        figure.legend(handles=axis.lines[:15], loc="outside lower center", ncols=5, frameon=False)

    if names and find_spec("matplotlib"):
        save_figure(file, (4 * len(names), 4), draw)
