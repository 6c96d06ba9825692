"""The manual's tables agree with the committed results, and its links lead somewhere."""

import re

from experiments import pages


def test_every_table_is_in_the_manual_and_up_to_date():
    manual = "".join(page.read_text(encoding="utf-8") for page in pages.PAGES)
    assert set(pages.TABLE.findall(manual)) == set(pages.TABLES)
    assert pages.rebuilt(manual) == manual, "run `make results`"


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
