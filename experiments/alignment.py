"""Do the domains align? The shared features in two dimensions, and a probe for their domain.

python -m experiments.alignment --out runs/evidence

The probe is a logistic regression, cross-validated on rows that no model trained on. With --out
and matplotlib, the first benchmark's first run is also drawn, as alignment.png.
"""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments.methods.catalogue import ALPHA_0, CENTROID, MAN_NLL, MDAT
from experiments.methods.contract import Method
from experiments.paired import change
from experiments.study import Results, Study, StudyParser, features_file
from mdat.align import align
from mdat.errors import UserError, one_line_errors
from mdat.paper.figures import save_figure
from mdat.paper.folder import Folder
from mdat.paper.results import Record
from mdat.paper.trials import Job, complete_jobs

METHODS = ALPHA_0, MAN_NLL, MDAT, CENTROID
DRAWN_ROWS = 150  # of each domain


def probe(features: Sequence[np.ndarray]) -> float:
    """The percentage of rows whose domain is told right; the domains get as many rows each."""
    rows = min(map(len, features))
    inputs = np.concatenate([part[:rows] for part in features])
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return 100 * cross_val_score(model, inputs, np.arange(len(features)).repeat(rows)).mean()


def read_features(file: Path) -> dict[str, np.ndarray]:
    if not file.exists():
        raise UserError(f"{file} is missing: delete {file.parent}, to train that method again")
    with np.load(file) as saved:
        return dict(saved)


def probed(file: Path, name: str) -> Record:
    features = list(read_features(file).values())
    chance = round(100 / len(features), 2)
    return {"name": name, "accuracy": round(probe(features), 2), "chance": chance, "domains": {}}


def projected(file: Path, name: str) -> Record:
    """Some of each domain's rows, in two dimensions by t-SNE."""
    features = read_features(file)
    rows = min(DRAWN_ROWS, *map(len, features.values()))
    inputs = np.concatenate([part[:rows] for part in features.values()])
    points = TSNE(random_state=0).fit_transform(inputs).astype(float).round(1)
    by_domain = points.reshape(len(features), rows, 2).tolist()
    return probed(file, name) | {"points": dict(zip(features, by_domain, strict=True))}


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
    return [*lines, ["runs of each", *(str(len(m[MDAT.name])) for m in runs.values())]]


def plot(methods: Mapping[str, Record], file: Path, where: str) -> None:
    """`methods` holds one `projected` run of each."""

    def draw(figure: Any) -> None:
        axes = figure.subplots(1, len(methods))
        for axis, (name, run) in zip(axes, methods.items(), strict=True):
            for domain, points in run["points"].items():
                axis.scatter(*np.transpose(points), s=9, alpha=0.75, linewidths=0, label=domain)
            title = f"{name}\nprobe {run['accuracy']:.0f}%, chance {run['chance']:.0f}%"
            axis.set(title=title, xticks=[], yticks=[])
        figure.suptitle(f"t-SNE of the shared features: {where}, {run['name']}")
        handles = axes[0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside lower center", ncols=8, markerscale=2, frameon=False)

    save_figure(file, (12, 4), draw)


def measure(study: Study, benchmarks: Sequence[str]) -> tuple[Results, dict[str, Record]]:
    """The probe for every run, and the first run's projections."""
    trained = study.run((benchmark, method) for benchmark in benchmarks for method in METHODS)

    def jobs(benchmark: str, method: Method, part: str, do: Callable[..., Record]) -> list[Job]:
        source = study.folder(benchmark, method)
        assert source.path
        settings = source.settings | {"experiment": f"{source.settings['experiment']} {part}"}
        folder = Folder(source.path / part, settings)
        names = [run["name"] for run in trained[benchmark][method.name]]
        return [Job(folder, n, partial(do, features_file(source.path, n), n)) for n in names]

    probes = {b: {m.name: jobs(b, m, "probe", probed) for m in METHODS} for b in benchmarks}
    drawn = {m.name: jobs(benchmarks[0], m, "projection", projected)[0] for m in METHODS}
    complete_jobs(chain(*(own for b in benchmarks for own in probes[b].values()), drawn.values()))
    found = {b: {m: [job.result() for job in own] for m, own in probes[b].items()} for b in probes}
    return found, {name: job.result() for name, job in drawn.items()}


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = StudyParser(__doc__)
    parser.add_benchmarks(["amazon"])
    args = parser.parse_args(argv)
    benchmarks, out = parser.benchmarks(args), args.out
    with tempfile.TemporaryDirectory() as scratch:
        args.out = out or Path(scratch)
        study = Study(args)
        runs, drawn = measure(study, benchmarks)
    print(f"Telling the domain from the shared features{study.source}\n{align(table(runs))}")
    print("In brackets: the change from alpha-0, paired over runs, and its 95% interval.")
    if out:
        plot(drawn, out / "alignment.png", benchmarks[0] + study.source)


if __name__ == "__main__":
    main()
