"""Compares folders of runs, as one table for a paper or a page.

python -m experiments.typeset runs/mine runs/amazon --names Ours MDAT --against MDAT --format latex

Folders whose runs are on other data, folds or splits are refused.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from os.path import commonpath
from pathlib import Path

from experiments.comparison import PAIRED, Lines, cited_beside, compare
from mdat.errors import UserError, one_line_errors, show
from mdat.flags import Parser, choose, path
from mdat.paper.folder import Record, read

LATEX = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
LATEX |= {"<": "textless", ">": "textgreater"}


def case_of(run: Record) -> str:
    """Its fold, target or task."""
    return run["name"].rpartition("seed-")[0].rstrip("-")


def scored(folder: Path) -> Record:
    """The folder's results, less the runs of any target that has no labels to score."""
    results = read(folder / "results.json", "runs") if (folder / "results.json").is_file() else {}
    dev_only = results.get("settings", {}).get("dev_only")
    if "spread" not in results or (results["average"] is None and not dev_only):
        raise UserError(f"{folder} holds no test scores of a paper's script or its baselines")
    runs = [run for run in results["runs"] if dev_only or run["accuracy"] is not None]
    if len(runs) < len({*map(case_of, runs)}) * len({run["seed"] for run in runs}):
        raise UserError(f"{folder} has a seed that lacks some folds or targets: finish its runs")
    return results | {"runs": runs}


def require_alike(results: Mapping[str, Record]) -> None:
    """The methods and their seeds may differ, and not what they were trained and scored on."""
    first: dict[str, tuple[str, object]] = {}
    for name, own in results.items():
        settings, runs = own["settings"], own["runs"]
        kind = settings["experiment"].split()[-1]
        facts = {
            "data": ("generated " if settings.get("sample") else "") + settings["data_hash"],
            "scored rows": "development" if settings.get("dev_only") else "test",
            "folds or targets": " ".join(sorted({*map(case_of, runs)})) or "none",
            "domains": " ".join(sorted({domain for run in runs for domain in run["domains"]})),
            "seeds of the split": settings["seed"]
            if kind == "table"
            else int(kind == "other-folds"),
        }
        facts |= {f"splits {case_of(run)}".strip(): run["split"] for run in runs if "split" in run}
        for what, fact in facts.items():
            other, known = first.setdefault(what, (name, fact))
            if known != fact:
                raise UserError(
                    f"{other} and {name} cannot be compared: they have other {what} "
                    f"({known}; {fact})"
                )


def marked(lines: Lines, rows: int, escape: Callable[[str], str], bold: str) -> Lines:
    """Every cell escaped. Of the first `rows` methods, each accuracy's best is in `bold`."""
    cells = [[escape(" ".join(cell.split())) for cell in line] for line in lines]
    for column in range(1, len(lines[0]) - 2) if rows > 1 else ():
        means = {row: float(lines[row][column].split()[0]) for row in range(1, rows + 1)}
        for row in (row for row, mean in means.items() if mean == max(means.values())):
            cells[row][column] = bold.format(cells[row][column])
    return cells


def markdown(lines: Lines, rows: int, notes: Sequence[str]) -> list[str]:
    def escape(cell: str) -> str:
        return re.sub(r"([\\|*_<`]|\](?=\())", r"\\\1", cell).replace(" +- ", " ± ")

    head, *body = (f"| {' | '.join(line)} |" for line in marked(lines, rows, escape, "**{}**"))
    return [head, "|---|" + "---:|" * (len(lines[0]) - 1), *body, "", *notes]


def latex(lines: Lines, rows: int, notes: Sequence[str]) -> list[str]:
    """It needs the `booktabs` package."""

    def escape(cell: str) -> str:
        cell = re.sub(r"[\\~^|<>&%$#_{}]", named, cell)
        return re.sub(r"(?<![\w])-(?=\d)", "$-$", cell.replace(" +- ", r" $\pm$ "))

    def named(sign: re.Match[str]) -> str:
        return rf"\{LATEX[sign[0]]}{{}}" if sign[0] in LATEX else f"\\{sign[0]}"

    head, *body = (" & ".join(c) + r" \\" for c in marked(lines, rows, escape, r"\textbf{{{}}}"))
    body[rows:rows] = [r"\midrule"] if body[rows:] else []
    begin = rf"\begin{{tabular}}{{l{'r' * (len(lines[0]) - 1)}}}"
    table = begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"
    return [*table, *(f"% {note}" for note in notes)]


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    formats, parser = {"markdown": markdown, "latex": latex}, Parser(__doc__)
    add, text = parser.add_argument, "the --out of a script, or a method's folder in a study's"
    add("folders", type=path, nargs="+", metavar="DIR", help=text)
    add("--names", nargs="+", metavar="NAME", help="one for each folder (default: the folders')")
    add("--against", metavar="NAME", help="the row that changes are from (default: the first)")
    add("--cited", nargs="*", metavar="NAME", help="only these published rows; with no name, none")
    add("--format", choices=list(formats), default="markdown")
    args = parser.parse_args(argv)
    folders = [folder.resolve() for folder in args.folders]
    top = commonpath([folder.parent for folder in folders])
    names = args.names or [folder.relative_to(top).as_posix() for folder in folders]
    if not len(folders) == len(names) == len({*names}):
        parser.error(f"the {len(folders)} folders need a name each, and no name twice")
    if args.against not in (None, *names):
        parser.error(f"--against {args.against}: choose from {', '.join(names)}")
    results = dict(zip(names, map(scored, args.folders), strict=True))
    require_alike(results)

    settings = results[names[0]]["settings"]
    cited = cited_beside(settings, results[names[0]]["runs"])
    if args.cited and not cited:
        parser.error("--cited is only for test scores on the whole of a benchmark")
    chosen = [] if args.cited == [] else choose("--cited", args.cited, [*cited])
    methods = {name: own["runs"] for name, own in results.items()}
    lines = compare(methods, args.against or names[0], {name: cited[name] for name in chosen})
    rows = "Development" if settings.get("dev_only") else "Test"
    source = " on generated sample data" if settings.get("sample") else ""
    spread = ", with its standard deviation over runs" * any("±" in c for c in chain(*lines))
    notes = [f"{rows} accuracy{source} in percent{spread}.", PAIRED]
    notes += ["Cited rows are from Wu (2024), and are never in bold."] if chosen else []
    show("\n".join(formats[args.format](lines, len(names), notes)))


if __name__ == "__main__":
    main()
