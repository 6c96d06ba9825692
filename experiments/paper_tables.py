"""The tables of docs/results.md, from the committed result files."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean

from experiments import bound, comparison
from experiments.baselines import STUDIES
from experiments.comparison import Lines, Runs, change, cited_beside, reread, score
from experiments.methods.catalogue import TRIED
from mdat.paper import report
from mdat.paper.folder import Record, read

BENCHMARKS = "amazon", "fdu", "msuda"
# Three seeds of each script's defaults. FDU-MTL's ledger has other word vectors.
SCRIPT = {name: f"ledger/{name}/mdd-clock" for name in BENCHMARKS} | {"fdu": "scripts/fdu"}
TUNED_FOLDS = 0, 1  # Amazon's other development folds are not for tuning


def load(folder: Path) -> Record:
    return read(folder / "results.json", "runs")


def study(folder: Path, name: str) -> dict[str, Runs]:
    """By method, those of the study's that were run."""
    return {m: load(folder / m)["runs"] for m in STUDIES[name].split() if (folder / m).exists()}


def across(columns: Mapping[str, Mapping[str, str]]) -> Lines:
    """Columns of named cells, as one table."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return [["", *columns], *([n, *(c.get(n, "-") for c in columns.values())] for n in names)]


def by_domain(folders: Mapping[str, Path], cited: Mapping[str, float]) -> Lines:
    columns = {}
    for heading, folder in folders.items():
        rows = load(folder)["domains"] | {"average": report.average(load(folder))}
        keys = {"source_only_accuracy": f"{heading}, source only", "accuracy": heading}
        for key, title in (keys | {"unrepeated_accuracy": f"{heading}, unrepeated"}).items():
            if key in rows["average"]:
                columns[title] = {domain: report.cell(rows[domain], key) for domain in cited}
    return across(columns | {"Cited": {domain: str(one) for domain, one in cited.items()}})


def baselines(folder: Path, name: str) -> Lines:
    methods = study(folder, name)
    cited = cited_beside(load(folder / "mdat")["settings"], methods["mdat"])
    kept = (m for m in cited if m.lower() in methods or (name == "baselines" and m != "MDAT-l1"))
    return comparison.brief(methods, next(iter(methods)), {m: cited[m] for m in kept})


def ledger(results: Path) -> Lines:
    """Each cause's change from `mdat`, with its number of runs; then its development scores."""
    columns: dict[str, dict[str, str]] = {}
    for benchmark in BENCHMARKS:
        (_, ours), *causes = study(results / "ledger" / benchmark, "ledger").items()
        for rule in ("no averaging", *comparison.RULES[2:]):
            causes.append((rule, [reread(run, rule) for run in ours]))
        columns[benchmark] = {"mdat": f"{fmean(map(score, ours)):.2f} ({len(ours)})"}
        columns[benchmark] |= {name: f"{change(runs, ours)} ({len(runs)})" for name, runs in causes}
    for name in ("amazon", "fdu"):
        columns[f"{name}, dev."] = tuning(results / "ledger" / name, "ledger", "dev_accuracy")
    return across(columns | {"proxies": tuning(results / "stand-in/msuda", "ledger", "accuracy")})


def tuning(folder: Path, name: str, key: str) -> dict[str, str]:
    """Each method's mean of this score, over the runs that all have: seed 0 on the tuned folds."""
    cells = {}
    for method, runs in study(folder, name).items():
        runs = [run for run in runs if run["seed"] == 0 and run.get("fold", 0) in TUNED_FOLDS]
        cells[method] = f"{fmean(run[key] for run in runs):.2f}"
        if "unaveraged dev" in runs[0]["curves"]:
            cells["no averaging"] = f"{fmean(reread(r, 'no averaging')[key] for r in runs):.2f}"
    return {method: cell for method, cell in cells.items() if method != "other-folds"}


def joint(folder: Path) -> Lines:
    found = ((b, *method) for b in BENCHMARKS for method in study(folder / b, "joint").items())
    return comparison.by_rule({f"{benchmark}, {name}": runs for benchmark, name, runs in found})


def semi_supervised(results: Path) -> Lines:
    columns = {}
    for name in BENCHMARKS:
        folder, plain = results / "semi-supervised" / name, load(results / SCRIPT[name])
        ours, without = load(folder / "mdat"), load(folder / "alpha-0")["runs"]
        gains = [score(own) - score(plain["domains"][d]) for d, own in ours["domains"].items()]
        columns[name] = {
            "the script": f"{plain['average']:.2f}",
            "with the flag": f"{ours['average']:.2f}",
            "change": change(ours["runs"], plain["runs"]),
            "worst domain's change": f"{min(gains):+.2f}",
            "what J_D adds to it, on seed 0": change(ours["runs"], without),
        }
    return across(columns)


def weights(folder: Path) -> Lines:
    scored = tuning(folder, "weights", "dev_accuracy")
    tried = ((name, values) for name, (_, values) in TRIED.items())
    lines = ([n, *(f"{scored[f'{n}-{x:g}']} at {x:g}" for x in values)] for n, values in tried)
    return [["development accuracy", "low weight", "middle", "high"], *lines]


def tables(results: Path) -> dict[str, Callable[[], Lines]]:
    evidence, causes = results / "evidence", results / "ledger"
    images = {"ResNet-50": results / "office", "DINOv2": results / "office-dinov2"}
    swept = evidence / "amazon", "sensitivity", "accuracy"
    found: dict[str, Callable] = {
        "joint": partial(joint, causes),
        "ledger": partial(ledger, results),
        "semi-supervised": partial(semi_supervised, results),
        "ablation": partial(baselines, evidence / "amazon", "ablation"),
        "sensitivity": lambda: [*zip(*across({"average": tuning(*swept)}), strict=True)],
        "weights": lambda: weights(results / "weights/amazon"),
        "bound": lambda: bound.table(load(evidence / "bound")["runs"][0]),
        "office": partial(by_domain, images, report.published("mdd")),
    }
    for b in BENCHMARKS:
        folders = {"The script": results / SCRIPT[b], "`train.py`": results / f"recipe-{b}"}
        found[b] = partial(by_domain, folders, report.published("mdat")[b])
        found[f"baselines-{b}"] = partial(baselines, evidence / b, "baselines")
    return found
