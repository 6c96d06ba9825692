"""Figure 2 of Wu (2024): MDAT's accuracy on Amazon as beta, and then alpha, varies.

python -m experiments.sensitivity --out runs/evidence

Alpha is ramped as in the scripts, so the weight on J_D peaks at a tenth of it.
With --out and matplotlib, it also draws sensitivity.png.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from experiments.methods.catalogue import ALPHA_0, MDAT
from experiments.methods.contract import Method
from experiments.paired import Runs, change, score
from experiments.study import Study, StudyParser
from mdat.errors import one_line_errors
from mdat.paper.figures import save_figure
from train_amazon import ALPHA, BETA

FOLDS = 0, 1
SWEEPS = {"beta": (1.0, 2.0, 3.0, 4.0, 5.0), "alpha": (0.01, 0.1, 0.5, 1.0, 2.0)}
PAPERS = {"alpha": ALPHA, "beta": BETA}
POINTS = {
    (flag, x): MDAT if x == PAPERS[flag] else Method(f"{flag}-{x:g}", settings={flag: x})
    for flag, values in SWEEPS.items()
    for x in values
}
METHODS = ALPHA_0, *POINTS.values()


def table(methods: Mapping[str, Runs]) -> list[list[str]]:
    lines = [["setting", "average", f"change from {ALPHA_0.name}", "runs"]]
    for (flag, value), method in {("alpha", 0.0): ALPHA_0, **POINTS}.items():
        runs = methods[method.name]
        scores = [score(run) for run in runs]
        mean = f"{fmean(scores):.2f}" + (f" +- {stdev(scores):.2f}" if len(runs) > 1 else "")
        lines.append(
            [f"{flag} {value:g}", mean, change(runs, methods[ALPHA_0.name]), str(len(runs))]
        )
    return lines


def plot(methods: Mapping[str, Runs], file: Path, title: str) -> None:
    scores = {name: [score(run) for run in runs] for name, runs in methods.items()}

    def draw(figure: Any) -> None:
        axes = figure.subplots(1, 2, sharey=True)
        for axis, (flag, values) in zip(axes, SWEEPS.items(), strict=True):
            points = [scores[POINTS[flag, value].name] for value in values]
            spreads = [stdev(point) if len(point) > 1 else 0 for point in points]
            axis.plot(values, points, color="0.75", linewidth=1)[0].set_label("one run")
            bars = axis.errorbar(values, [*map(fmean, points)], spreads, fmt="o-", capsize=4)
            bars.set_label("mean and standard deviation")
            axis.axhline(fmean(scores[ALPHA_0.name]), color="C1", linestyle="--", label="alpha 0")
            (other,) = (f"{name} = {value:g}" for name, value in PAPERS.items() if name != flag)
            axis.set(xlabel=f"{flag}, with {other}", xscale="log" if flag == "alpha" else "linear")
            axis.set_xticks(values, [f"{value:g}" for value in values])
            axis.minorticks_off()
        axes[0].set_ylabel("average over domains")
        figure.suptitle(title)
        figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
        )

    save_figure(file, (9, 4.2), draw)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = StudyParser(__doc__, FOLDS).parse_args(argv)
    study = Study(args)
    methods = study.run(("amazon", method) for method in METHODS)["amazon"]
    study.print_tables({"amazon": table(methods)})
    if args.out:
        plot(methods, args.out / "sensitivity.png", study.heading("amazon"))


if __name__ == "__main__":
    main()
