"""The committed results are those of today's defaults, and the manual's tables agree with them."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

import msuda
import train_amazon
import train_fdu
import train_office
from experiments import ablation, baselines, pages, sensitivity
from experiments.study import Study, StudyParser
from mdat.encoder.tuning import Tuning
from mdat.linear.fit import LinearLearner
from mdat.linear.settings import Updating
from mdat.network.settings import NetworkSettings
from mdat.paper.report import summarise
from mdat.paper.results import current

LINEAR = {k: v for k, v in LinearLearner().settings.items() if k != "updating"}
SCRIPTS = {"amazon": train_amazon, "fdu": train_fdu, "msuda": msuda}
# test_ledger.py holds that this schedule is the scripts' own.
SETTINGS = {
    pages.tables.SCRIPTS[name]: replace(s.settings(), ramp_steps=0).record() | {"schedule": "mdd"}
    for name, s in SCRIPTS.items()
}
SETTINGS |= dict.fromkeys(("office", "office-dinov2"), train_office.settings())
SETTINGS |= {
    f"network-{name}": vars(NetworkSettings()) for name in ("amazon", "fdu", "fdu-e5", "msuda")
}
SETTINGS |= {f"recipe-{name}": LINEAR for name in SCRIPTS}


@pytest.mark.parametrize("name", SETTINGS)
def test_committed_results_match_the_scripts(name):
    results, settings = pages.load(name), SETTINGS[name]
    assert json.loads(json.dumps(settings)).items() <= results["settings"].items()
    assert summarise(results["runs"], list(results["domains"])).items() <= results.items()


@pytest.mark.parametrize("name", ["peers", "new-domain"])
def test_the_recipes_studies_are_of_its_defaults(name):
    settings = json.loads(json.dumps(LINEAR))
    assert settings.items() <= pages.load(name)["settings"].items()


@pytest.mark.parametrize("name", ["updating", "new-domain"])
def test_the_studies_of_updates_are_of_their_defaults(name):
    assert pages.load(name)["settings"]["updating"] == vars(Updating())


def test_the_tuned_results_are_of_todays_defaults():
    runs = [run for run in pages.load("tuning")["runs"] if run["method"] == "tuned"]
    assert runs and all(run["settings"]["tuning"] == vars(Tuning()) for run in runs)


def test_every_table_is_in_the_manual_and_up_to_date():
    manual = "".join(page.read_text(encoding="utf-8") for page in pages.PAGES)
    assert set(pages.TABLE.findall(manual)) == set(pages.TABLES)
    assert pages.rebuilt(manual) == manual, "run `make results`"


@pytest.mark.parametrize("benchmark", baselines.METHODS)
def test_the_evidence_is_from_todays_settings_on_the_scripts_data(benchmark):
    study, script = (
        Study(StudyParser("").parse_args([])),
        pages.load(pages.tables.SCRIPTS[benchmark]),
    )
    study.datasets = lambda _: [SimpleNamespace(digest=script["settings"]["data_hash"])]
    others = [*ablation.METHODS, *sensitivity.METHODS] if benchmark == "amazon" else []
    for method in baselines.METHODS[benchmark] + others:
        results = pages.load(f"evidence/{benchmark}/{method.name}")
        assert current(results["settings"]) == study.folder(benchmark, method).settings


def test_an_accuracy_in_the_prose_is_in_a_table_of_its_own_section():
    figure, checked = re.compile(r"(?<![\d.])\d\d\.\d\d(?!\d)"), 0
    for page in pages.PAGES:
        for section in re.split(r"\n##+ ", page.read_text("utf-8")):
            tables = "".join(found[0] for found in pages.TABLE.finditer(section))
            said = figure.findall(pages.TABLE.sub("", section))
            assert set(said) <= set(figure.findall(tables)), section[:40]
            checked += len(said)
    assert checked


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]

    for page in pages.PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                file,
                anchor,
            )
