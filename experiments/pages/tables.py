"""The manual's tables, from the committed result files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

from experiments import (
    ablation,
    adaptation,
    alignment,
    baselines,
    bound,
    discrepancy,
    doubts,
    exporting,
    first_run,
    gamma,
    new_domain,
    own_table,
    peers,
    scale,
    sensitivity,
    serving,
    speed,
    tuning,
    updating,
)
from experiments.ledger.causes import CAUSES, JOINT, OURS
from experiments.ledger.tables import choices, joint, ledger
from experiments.methods.contract import Method
from mdat.paper import report
from mdat.paper.published import PAPER, SLIDES
from mdat.paper.results import Record, read

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"
SCRIPTS = {name: f"ledger/{name}/mdd-clock" for name in PAPER}  # their results
Lines = Sequence[Sequence[str]]


def load(name: str) -> Record:
    return read(RESULTS / name / "results.json", "runs")


def evidence(benchmark: str, methods: Iterable[Method], part: str = "") -> dict[str, list[Record]]:
    return {m.name: load(f"evidence/{benchmark}/{m.name}/{part}")["runs"] for m in methods}


def sweeps() -> dict[str, list[Record]]:
    """The baselines leave more folds of two of the points."""
    methods = evidence("amazon", sensitivity.METHODS).items()
    return {name: [r for r in runs if r["fold"] in sensitivity.FOLDS] for name, runs in methods}


def probes() -> Lines:
    return alignment.table({b: evidence(b, alignment.METHODS, "probe") for b in baselines.METHODS})


def other_targets() -> Lines:
    folders = sorted(RESULTS.glob("adaptation/*/*/*"))
    return adaptation.table({f.parts[-3:]: load(str(f))["runs"] for f in folders})


def causes(name: str) -> dict[str, list[Record]]:
    return {folder.name: load(str(folder))["runs"] for folder in (RESULTS / name).iterdir()}


def ledgers() -> Lines:
    found = {}
    for benchmark in PAPER:
        runs = causes(f"ledger/{benchmark}")
        found[benchmark] = {
            m.name: runs[m.name] for m in [OURS, *CAUSES[benchmark]] if m.name in runs
        }
    return ledger(found)


def joint_runs() -> Lines:
    found = {benchmark: causes(f"ledger/{benchmark}") for benchmark in JOINT}
    return joint(
        {b: {m.name: own[m.name] for m in JOINT[b] if m.name in own} for b, own in found.items()},
        cite=True,
    )


def defaults() -> Lines:
    """Seed 0, which every cause has. Amazon's other development folds are not for tuning."""

    def tuned(name: str) -> dict[str, list[Record]]:
        first = {k: [r for r in runs if r["seed"] == 0] for k, runs in causes(name).items()}
        return {k: [r for r in runs if r.get("fold", 0) < 2] for k, runs in first.items()}

    return choices(
        {
            "Amazon": (tuned("ledger/amazon"), "dev_accuracy"),
            "FDU-MTL": (tuned("ledger/fdu"), "dev_accuracy"),
            "Proxy targets": (tuned("stand-in/msuda"), "accuracy"),
        }
    )


def discrepancies() -> Lines:
    def runs(name: str, benchmark: str) -> dict[str, list[Record]]:
        methods = (method.name for method in discrepancy.METHODS[benchmark])
        return {m: load(f"discrepancy/{name}/{benchmark}/{m}")["runs"] for m in methods}

    cases = product(discrepancy.TABLES, discrepancy.METHODS)
    return discrepancy.summary({case: runs(*case) for case in cases})


def against_baselines(benchmark: str) -> Lines:
    return baselines.table(benchmark, evidence(benchmark, baselines.METHODS[benchmark]))


def timings() -> Record:
    return read(RESULTS / "speed" / "results.json", "speedup")


def headline() -> Lines:
    titles = {
        "amazon": "Amazon, 4 domains",
        "fdu": "FDU-MTL, 16 domains",
        "msuda": "Amazon, one domain unlabelled",
    }
    best = {"amazon": "88.00", "fdu": "90.2", "msuda": "84.11"}  # cited: Wu (2024)
    lines = [["", "`train.py`", "The paper's scripts", "MDAT (cited)", "Best cited"]]
    for name, title in titles.items():
        ours = (f"{load(run)['average']:.2f}" for run in (f"recipe-{name}", SCRIPTS[name]))
        lines.append([title, *ours, str(PAPER[name]["average"]), best[name]])
    return lines


def beside(names: Mapping[str, str], cited: Mapping[str, float]) -> Lines:
    """By domain: the results in each of `names`, under its heading, and then the cited figures."""
    columns = {}
    for heading, name in names.items():
        results = load(name)
        rows = results["domains"] | {"average": report.average(results)}
        scores = {"source_only_accuracy": "Source only", "accuracy": heading}
        for score, title in (scores | {"unrepeated_accuracy": "unrepeated"}).items():
            if score in rows["average"]:
                columns[heading, title] = [report.cell(rows[domain], score) for domain in cited]
    lines = zip(cited, *columns.values(), map(str, cited.values()), strict=True)
    return [["", *(title for _, title in columns), "Cited"], *lines]


def benchmark(name: str) -> Lines:
    names = {"The paper's script": SCRIPTS[name], "`train.py`": f"recipe-{name}"}
    names |= {"`--network`": f"network-{name}"}
    names |= {"The same, with a pretrained encoder": "network-fdu-e5"} if name == "fdu" else {}
    return beside(names, PAPER[name])


def network() -> Lines:
    def first_seed(name: str) -> str:
        return f"{fmean(run['accuracy'] for run in load(name)['runs'] if run['seed'] == 0):.2f}"

    rows = {"--network": "", "--alpha 0": "-alpha-0"}.items()
    lines = ([f"`{flag}`", *(first_seed(f"network-{b}{end}") for b in PAPER)] for flag, end in rows)
    return [["`train.py --benchmark`", *PAPER], *lines]


TABLES: dict[str, Callable[[], Lines]] = {
    "headline": headline,
    **{name: partial(benchmark, name) for name in PAPER},
    **{f"baselines-{name}": partial(against_baselines, name) for name in PAPER},
    "joint": joint_runs,
    "ledger": ledgers,
    "defaults": defaults,
    "own-table": lambda: own_table.table({n: load(f"own-table/{n}") for n in own_table.RUNS}),
    "ablation": lambda: ablation.table(evidence("amazon", ablation.METHODS)),
    "probe": probes,
    "adaptation": other_targets,
    "bound": lambda: bound.table(load("evidence/bound")["runs"][0]),
    "speed": lambda: speed.speed_table(timings()),
    "limits": lambda: speed.limits_table(timings()),
    "gpu-calls": lambda: speed.gpu_calls_table(timings()),
    "network": network,
    "new-domain": lambda: new_domain.table(load("new-domain")["runs"]),
    "new-domain-trust": lambda: new_domain.trust_table(load("new-domain")["runs"]),
    "new-domain-labels": lambda: new_domain.labels_table(load("new-domain")["runs"]),
    "scale": lambda: scale.table_of(load("scale")["runs"]),
    "first-run": lambda: first_run.table(read(RESULTS / "first-run/results.json", "phases")),
    "tuning": lambda: tuning.table_of(load("tuning")["runs"]),
    "exporting": lambda: exporting.table_of(load("exporting")["runs"]),
    "discrepancy": discrepancies,
    "peers": lambda: peers.summary(load("peers")["runs"]),
    "peers-grid": lambda: peers.grid(load("peers")["runs"]),
    "suspects": lambda: doubts.suspects_table(load("suspects")["runs"]),
    "out-of-scope": lambda: doubts.scope_table(load("out-of-scope")["runs"]),
    "office": lambda: beside({"MDD, ResNet-50": "office", "MDD, DINOv2": "office-dinov2"}, SLIDES),
    "serving": lambda: serving.table_of(load("serving")["runs"]),
    "updating": lambda: updating.table_of(load("updating")["runs"]),
    "gamma": lambda: gamma.table(load("gamma")["runs"]),
}
