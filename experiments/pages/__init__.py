"""Rebuilds the manual's tables, and its plots, from the committed result files.

python -m experiments.pages

A table stands between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re

from experiments import alignment, gamma, sensitivity
from experiments.pages.tables import RESULTS, ROOT, TABLES, evidence, load, sweeps

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLE = re.compile(r"(?<=<!-- table: )(\S+) -->\n.*?(?=<!-- end -->)", re.DOTALL)


def rebuilt(page: str) -> str:
    def markdown(found: re.Match[str]) -> str:
        head, *body = (f"| {' | '.join(line)} |\n" for line in TABLES[found[1]]())
        rule = "|---" * (head.count("|") - 1) + "|\n"
        table = f"{head}{rule}{''.join(body)}".replace("+-", "±").replace("*", r"\*")
        return f"{found[1]} -->\n{table}"

    return TABLE.sub(markdown, page)


def main() -> None:
    for page in PAGES:
        page.write_text(rebuilt(page.read_text(encoding="utf-8")), encoding="utf-8")
    gamma.plot(load("gamma")["runs"], RESULTS / "gamma" / "curves.png")
    sensitivity.plot(
        sweeps(), RESULTS / "evidence/sensitivity.png", "Amazon: test accuracy, in percent"
    )
    drawn = {m: runs[0] for m, runs in evidence("amazon", alignment.METHODS, "projection").items()}
    alignment.plot(drawn, RESULTS / "evidence/alignment.png", "Amazon")
