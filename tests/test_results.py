"""The committed results are those of today's defaults, and the manual's tables agree with them."""

import json

import pytest

import msuda
import train
import train_amazon
import train_fdu
import train_office
from experiments import pages
from report import summarise
from trials import constants

SCRIPTS = {"amazon": train_amazon, "fdu": train_fdu, "msuda": msuda, "office": train_office}
SCRIPTS["office-dinov2"] = train_office
SCRIPTS |= {f"recipe-{name}": train for name in ("amazon", "fdu", "fdu-e5", "msuda")}


@pytest.mark.parametrize("name", SCRIPTS)
def test_committed_results_match_the_scripts(name):
    results, script = pages.load(name), SCRIPTS[name]
    assert json.loads(json.dumps(constants(vars(script)))).items() <= results["settings"].items()
    assert summarise(results["runs"], list(results["domains"])).items() <= results.items()


@pytest.mark.parametrize("name", ["amazon", "fdu", "msuda"])
def test_the_ablation_starts_from_the_headline_runs(name):
    def first_seed(results):
        return [(run["name"], run["accuracy"]) for run in results["runs"] if run["seed"] == 0]

    ablated, headline = pages.load(f"ingredients/{name}/nothing"), pages.load(f"recipe-{name}")
    assert first_seed(ablated) == first_seed(headline)


def test_every_table_is_in_the_manual_and_up_to_date():
    manual = "".join(page.read_text(encoding="utf-8") for page in pages.PAGES)
    assert set(pages.TABLE.findall(manual)) == set(pages.TABLES)
    assert pages.rebuilt(manual) == manual, "run `make results`"
