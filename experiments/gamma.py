"""The analysis of MDD's slides 27 and 28 on Office-31: accuracy by gamma, and training curves.

python -m experiments.gamma --out runs/gamma

Writes results.json and curves.png, which needs matplotlib (the `plots` extra).
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from math import log
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import nn

import train_office
from experiments.margins import margin_disparity
from mdat.align import align
from mdat.cli.plan import start
from mdat.errors import notice, one_line_errors
from mdat.office.flags import TransferParser, choice_from
from mdat.office.image_model import ImageModel
from mdat.office.transfer import Tasks
from mdat.paper.figures import save_figure
from mdat.paper.folder import Folder
from mdat.paper.results import Record
from mdat.paper.trials import Experiment, run_trials

GAMMAS = 1, 2, 3, 4, 5, 6
CURVE_TASK, CURVE_GAMMAS, CURVE_POINTS = "D-A", (1, 2, 4), 30
RHOS = {"DD": 0.0, "log 2-MDD": log(2), "log 4-MDD": log(4)}
SLIDES = {
    "A-W": (92.5, 93.7, 94.0, 94.5, 93.8, 93.5),
    "D-A": (72.4, 73.0, 73.7, 74.6, 74.3, 74.2),
    "average": (87.6, 88.1, 88.5, 88.9, 88.7, 88.6),
}


def measure(tasks: Tasks, task: str, seed: int, gamma: float, eta: float) -> Record:
    """The last step's accuracy and, for the figure's runs, what the heads did on the way."""
    transfer, curves = tasks.transfer(task), dict[str, list[float]]()

    @torch.no_grad()
    def watch(step: int, model: ImageModel, auxiliary: nn.Module) -> None:
        if step % max(train_office.STEPS // CURVE_POINTS, 1):
            return
        point: Record = {"step": step, "accuracy": tasks.accuracy(task, model)}
        networks = nn.ModuleList([model, auxiliary]).eval()
        heads = {}
        for side in ("source", "target"):
            features = model.bottleneck(getattr(transfer, side))
            heads[side] = other, own = auxiliary(features), model.classifier(features)
            point[side] = other.softmax(1).gather(1, own.argmax(1, keepdim=True)).mean().item()
        for name, rho in RHOS.items():
            source, target = (margin_disparity(*pair, rho) for pair in heads.values())
            point[name] = target - source
        for name, value in point.items():
            curves.setdefault(name, []).append(round(value, 4))
        networks.train()

    watched = task == CURVE_TASK and gamma in CURVE_GAMMAS
    model = train_office.train(transfer, seed, gamma, eta, watch if watched else None)
    return {"accuracy": tasks.accuracy(task, model), "curves": curves}


def table(runs: Sequence[Record]) -> list[list[str]]:
    """Accuracy by task and gamma, as means over seeds; the slides' figures are in brackets."""
    runs = [run for run in runs if run["eta"]]
    names = list(dict.fromkeys(run["task"] for run in runs))
    lines = [["gamma", *map(str, GAMMAS)]]
    for name in [*names, "average"] if len(names) == 6 else names:
        lines.append([name])
        for column, gamma in enumerate(GAMMAS):
            chosen = [r for r in runs if r["gamma"] == gamma and name in (r["task"], "average")]
            cited = f" ({SLIDES[name][column]})" if name in SLIDES else ""
            lines[-1].append(f"{fmean(run['accuracy'] for run in chosen):.1f}{cited}")
    return lines


def plot(runs: Sequence[Record], file: Path) -> None:
    save_figure(file, (12, 5.5), partial(draw, runs))


def draw(runs: Sequence[Record], figure: Any) -> None:
    """The first seed's curves."""
    panels = [
        ("accuracy", True, "Target accuracy (%)"),
        ("source", True, "p on the source"),
        ("target", True, "p on the target"),
        ("log 4-MDD", False, "log 4-MDD, no adversarial term"),
        *((name, True, name) for name in ("log 4-MDD", "log 2-MDD", "DD")),
    ]
    axes = list(figure.subplots(2, 4).flat)
    key = axes.pop(3)
    for axis, (curve, adversarial, title) in zip(axes, panels, strict=True):
        for colour, gamma in enumerate(CURVE_GAMMAS):
            curves = next(
                run["curves"]
                for run in runs
                if run["curves"] and (run["gamma"], bool(run["eta"])) == (gamma, adversarial)
            )
            axis.plot(curves["step"], curves[curve], f"C{colour}", label=f"gamma = {gamma}")
            if curve in ("source", "target"):
                axis.axhline(gamma / (1 + gamma), color=f"C{colour}", linestyle="--", linewidth=1)
        axis.set(title=title, xlabel="step")
    for axis in axes[4:]:
        axis.sharey(axes[3])
        axis.autoscale()
    note = "dslr to amazon\np: what f' gives to f's class\ndashed: gamma / (1 + gamma)"
    key.legend(*axes[0].get_legend_handles_labels(), title=note, loc="center", frameon=False)
    key.axis("off")


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = TransferParser(__doc__, train_office.ENCODER).parse_args(argv)
    plan = start(args)
    tasks = Tasks(choice_from(args), plan)
    folder = Folder(plan.out, {"experiment": "gamma", **train_office.settings(), **tasks.settings})
    points = list(product(tasks.pairs, GAMMAS, [train_office.ETA]))
    points += [(CURVE_TASK, gamma, 0) for gamma in CURVE_GAMMAS if CURVE_TASK in tasks.pairs]

    def complete(case: Record, name: str, seed: int) -> Record:
        notice(name)
        return case | measure(tasks, seed=seed, **case)

    cases = {f"{t}-gamma-{g}-eta-{e}": dict(task=t, gamma=g, eta=e) for t, g, e in points}
    run_trials(plan, Experiment(folder, cases, complete))
    print("Target accuracy in percent; in brackets, the slides' (cited)")
    print(align(table(folder.runs)))
    if args.out and CURVE_TASK in tasks.pairs:
        plot(folder.runs, args.out / "curves.png")


if __name__ == "__main__":
    main()
