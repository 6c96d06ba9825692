"""Rebuilds the manual's tables from the committed result files.

python -m experiments.pages

A table stands between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re

from experiments import (
    doubts,
    few_examples,
    new_domain,
    paper_tables,
    peers,
    several_labels,
    speed,
    tuning,
)
from experiments.runner import RESULTS, Lines, committed
from mdat.paper.report import published

PAGES = [RESULTS.parent / "README.md", *sorted(RESULTS.parent.glob("docs/*.md"))]
TABLE = re.compile(r"(?<=<!-- table: )(\S+) -->\n.*?(?=<!-- end -->)", re.DOTALL)
# Each benchmark's title, and the best figure that Wu (2024) cites for it.
BENCHMARKS = {
    "amazon": ("Amazon, 4 domains", "88.00"),
    "fdu": ("FDU-MTL, 16 domains", "90.2"),
    "msuda": ("Amazon, one domain unlabelled", "84.11"),
}


def headline() -> Lines:
    lines = [["", "`train.py`", "The paper's scripts", "MDAT (cited)", "Best cited"]]
    for name, (title, best) in BENCHMARKS.items():
        folders = f"recipe-{name}", paper_tables.SCRIPT[name]
        ours = (f"{committed(folder)['average']:.2f}" for folder in folders)
        lines.append([title, *ours, str(published("mdat")[name]["average"]), best])
    return lines


TABLES = {"headline": headline} | paper_tables.tables(RESULTS)
for study in (doubts, few_examples, new_domain, peers, several_labels, speed, tuning):
    TABLES |= study.TABLES


def rebuilt(page: str) -> str:
    def markdown(found: re.Match[str]) -> str:
        head, *body = (f"| {' | '.join(line)} |\n" for line in TABLES[found[1]]())
        rule = "|---" * (head.count("|") - 1) + "|\n"
        table = f"{head}{rule}{''.join(body)}".replace("+-", "±").replace("*", r"\*")
        return f"{found[1]} -->\n{table}"

    return TABLE.sub(markdown, page)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rebuilt(page.read_text(encoding="utf-8")), encoding="utf-8")
