"""The committed results are those of today's defaults, and the README quotes them."""

import json
from pathlib import Path

import pytest

import msuda
import train_amazon
import train_fdu
from checkpoints import read
from report import summarise
from trials import constants

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("name", "script"), [("amazon", train_amazon), ("fdu", train_fdu), ("msuda", msuda)]
)
def test_committed_results_match_the_scripts_and_the_readme(name, script):
    results = read(ROOT / "results" / name / "results.json", "runs")
    assert json.loads(json.dumps(constants(vars(script)))).items() <= results["settings"].items()
    assert summarise(results["runs"], list(results["domains"])).items() <= results.items()
    row = f"| {results['average']:.2f} | {script.PAPER['average']} |"
    assert row in (ROOT / "README.md").read_text(encoding="utf-8")
