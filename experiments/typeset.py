"""The results of some runs as one table for a paper or a page: mean and spread, a row a folder.

python -m experiments.typeset runs/evidence/amazon/* --format latex
"""

import re
from collections.abc import Mapping, Sequence
from os.path import commonpath
from pathlib import Path

from mdat.cli.flags import Parser, path
from mdat.errors import UserError, one_line_errors
from mdat.paper import report
from mdat.paper.results import Record, read

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
Lines = Sequence[Sequence[str]]


def lines_of(results: Mapping[str, Record]) -> list[list[str]]:
    """Test accuracy by domain. The spread is the standard deviation over seeds and folds."""
    domains = [*dict.fromkeys(domain for own in results.values() for domain in own["domains"])]
    lines = [["", *domains, "average", "seeds"]]
    for name, own in results.items():
        scores = [*map(own["domains"].get, domains), report.average(own)]
        cells = (report.cell(each, "accuracy") if each else "-" for each in scores)
        lines.append([name, *cells, str(len({run["seed"] for run in own["runs"]}))])
    return lines


def markdown(lines: Lines) -> str:
    def row(cells: Sequence[str]) -> str:
        plain = (re.sub(r"([\\|*_])", r"\\\1", cell).replace(" +- ", " ± ") for cell in cells)
        return f"| {' | '.join(plain)} |"

    head, *body = map(row, lines)
    return "\n".join([head, "|---|" + "---:|" * (len(lines[0]) - 1), *body])


def latex(lines: Lines) -> str:
    """It needs the `booktabs` package."""

    def escaped(cell: str) -> str:
        cell = re.sub(r"[\\~^&%$#_{}]", lambda found: LATEX.get(found[0], f"\\{found[0]}"), cell)
        return cell.replace(" +- ", r" $\pm$ ")

    head, *body = (" & ".join(map(escaped, cells)) + r" \\" for cells in lines)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(lines[0]) - 1)}}}"
    return "\n".join(
        [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    formats, parser = {"markdown": markdown, "latex": latex}, Parser(__doc__)
    text = "the --out of a script, or a method's folder in that of a study"
    parser.add_argument("folders", type=path, nargs="+", metavar="DIR", help=text)
    parser.add_argument("--format", choices=list(formats), default="markdown")
    args = parser.parse_args(argv)
    folders: list[Path] = [folder.resolve() for folder in args.folders]
    top, results = commonpath([folder.parent for folder in folders]), {}
    for folder in folders:
        own = results[folder.relative_to(top).as_posix()] = read(folder / "results.json", "runs")
        if "spread" not in own or own["average"] is None:
            raise UserError(f"{folder} holds no test scores of a paper's script or its baselines")
    print(formats[args.format](lines_of(results)))


if __name__ == "__main__":
    main()
