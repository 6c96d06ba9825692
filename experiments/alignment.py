"""Do the domains align? The shared features in two dimensions, and a probe for their domain.

python -m experiments.alignment --out runs/evidence

The probe is a logistic regression, cross-validated on rows that no model trained on. With --out
and matplotlib, the first benchmark's first run is also drawn, as alignment.png.
"""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from checkpoints import Folder, Record
from errors import UserError, one_line_errors
from experiments.baselines import MAN_NLL
from experiments.figures import save_figure
from experiments.paired import Runs, change
from experiments.study import (
    ALPHA_0,
    CENTROID,
    MDAT,
    SCRIPTS,
    Results,
    Study,
    StudyParser,
    features_file,
)
from flags import choose
from jobs import Job, complete_jobs

METHODS = ALPHA_0, MAN_NLL, MDAT, CENTROID
DRAWN_ROWS = 150  # of each domain


def probe(features: Sequence[np.ndarray]) -> float:
    """The percentage of rows whose domain is told right; the domains get as many rows each."""
    rows = min(map(len, features))
    inputs = np.concatenate([part[:rows] for part in features])
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return 100 * cross_val_score(model, inputs, np.arange(len(features)).repeat(rows)).mean()


def measure(file: Path, name: str, drawn: bool) -> Record:
    if not file.exists():
        raise UserError(f"{file} is missing: delete {file.parent}, to train that method again")
    with np.load(file) as saved:
        features = dict(saved)
    entry: Record = {"name": name, "accuracy": round(probe([*features.values()]), 2), "domains": {}}
    entry["chance"] = round(100 / len(features), 2)
    if drawn:
        rows = min(DRAWN_ROWS, *map(len, features.values()))
        inputs = np.concatenate([part[:rows] for part in features.values()])
        points = TSNE(random_state=0).fit_transform(inputs).reshape(len(features), rows, 2)
        entry["points"] = dict(zip(features, points.astype(float).round(1).tolist(), strict=True))
    return entry


def table(runs: Results) -> list[list[str]]:
    """The probe's accuracy, and its change from alpha 0's."""
    lines = [["probe (%)", *runs]]
    lines.append(
        ["chance", *(f"{methods[MDAT.name][0]['chance']:.1f}" for methods in runs.values())]
    )
    for method in METHODS:
        lines.append([method.name])
        for methods in runs.values():
            own = methods[method.name]
            mean, moved = fmean(run["accuracy"] for run in own), change(own, methods[ALPHA_0.name])
            lines[-1].append(f"{mean:.1f} ({moved})".removesuffix(" (-)"))
    return lines


def plot(methods: Mapping[str, Runs], file: Path) -> None:
    def draw(figure: Any) -> None:
        axes = figure.subplots(1, len(methods))
        for axis, (name, runs) in zip(axes, methods.items(), strict=True):
            run = next(run for run in runs if "points" in run)
            for domain, points in run["points"].items():
                axis.scatter(*np.transpose(points), s=9, alpha=0.75, linewidths=0, label=domain)
            title = f"{name}\nprobe {run['accuracy']:.0f}%, chance {run['chance']:.0f}%"
            axis.set(title=title, xticks=[], yticks=[])
        handles = axes[0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside lower center", ncols=8, markerscale=2, frameon=False)

    save_figure(file, (12, 3.7), draw)


def measure_all(study: Study, benchmarks: Sequence[str]) -> Results:
    trained = study.run((benchmark, method) for benchmark in benchmarks for method in METHODS)
    jobs, folders = [], {}
    for benchmark in benchmarks:
        for method in METHODS:
            source = study.folder(benchmark, method)
            assert source.path
            folder = folders[benchmark, method.name] = Folder(
                source.path / "probe", source.settings
            )
            for number, run in enumerate(trained[benchmark][method.name]):
                file, drawn = features_file(source.path, run["name"]), number == 0
                do = partial(measure, file, run["name"], drawn)
                jobs.append(Job(folder, run["name"], do))
    complete_jobs(jobs)
    return {b: {m.name: folders[b, m.name].runs for m in METHODS} for b in benchmarks}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = StudyParser(__doc__)
    parser.add_benchmarks(["amazon"])
    args = parser.parse_args(argv)
    benchmarks, out = choose("--benchmarks", args.benchmarks, list(SCRIPTS)), args.out
    with tempfile.TemporaryDirectory() as scratch:
        args.out = out or Path(scratch)
        study = Study(args)
        runs = measure_all(study, benchmarks)
    study.print_tables({"Telling the domain from the shared features": table(runs)}, runs)
    if out:
        plot(runs[benchmarks[0]], out / "alignment.png")


if __name__ == "__main__":
    main()
