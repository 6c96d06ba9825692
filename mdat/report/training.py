"""What `train.py` writes for people to read, once the model is safe on disk."""

from pathlib import Path

import numpy as np

from mdat.errors import notice
from mdat.model.learner import Outcome
from mdat.model.model import DomainGains
from mdat.report import baseline, domains, sections
from mdat.report.flips import find_flips
from mdat.report.markup import counted
from mdat.report.measures import Answers
from mdat.report.new_domains import expectations
from mdat.report.page import REPORT, Section, is_report, place, write_page
from mdat.report.scores import Lead
from mdat.report.wrong_labels import write_suspects
from mdat.table.copies import merge_copies
from mdat.table.table import Table


def review(outcome: Outcome, out: Path | None, suspects: Path | None) -> None:
    """The report goes into the folder `out`."""
    if out and (out / REPORT).exists() and not is_report(out / REPORT):
        notice(f"warning: {out / REPORT} is not mdat's, so it stays, and no report is written")
    elif out:
        notice("Making the report (--no-report skips it)...")
        try:
            _write_report(outcome, out / REPORT)
        except Exception as error:  # whatever it is, the model and its scores stand
            notice(f"The report failed, and is left out: {str(error) or type(error).__name__}")
    if suspects:
        assert outcome.trained.opinions
        write_suspects(suspects, outcome.table, *outcome.trained.opinions())


def _write_report(outcome: Outcome, path: Path) -> None:
    table, trained, rows, results = outcome.table, outcome.trained, outcome.scored, outcome.results
    examples, probabilities = table.examples, trained.probabilities
    assert examples
    answers = Answers(
        texts=[examples.texts[row] for row in rows],
        places=[place(examples.files[row], examples.lines[row]) for row in rows],
        truth=table.label_of[rows],
        guess=probabilities.argmax(1),
        confidence=probabilities.max(1),
        domain=table.domain_of[rows],
        labels=[str(name) for name in table.all_labels],
        domains=table.all_domains,
    )
    best = results.get("best_baselines")
    baselines = sections.Baselines(outcome.peers, best, baseline.DESCRIPTION) if best else None
    parts = [sections.scores(answers, baselines)]
    if (expected := trained.model.new_domains) and "gain" not in results:
        parts.append(expectations(expected, trained.notes))
    if len(table.domains) > 1:
        counted_rows = trained.rows if results["split"] == "dev" else _own_labelled(outcome)
        texts = [examples.texts[row] for row in counted_rows]
        flips = find_flips(texts, table.label_of[counted_rows], table.domain_of[counted_rows])
        parts.append(domains.flips(flips, answers))
        if trained.transfer and len(trained.model.domains) > 1:
            parts.append(_worth(table, trained.transfer(), trained.rows, counted_rows))
    files = [file.name for file in table.files]
    size = counted(len(table.labels), "class", "classes"), counted(len(table.domains), "domain")
    title = " in ".join(size) if files else "The generated sample"
    parts += sections.details(answers)
    write_page(path, title, _describe(outcome), parts, files)


def _worth(table: Table, gains: DomainGains, fitted: np.ndarray, labelled: np.ndarray) -> Section:
    """`gains` are of the `fitted` rows. A row's copies count neither as labels nor as evidence."""
    first = np.isin(fitted, merge_copies(table, fitted).rows)
    different = table.domain_of[merge_copies(table, labelled).rows]
    labels = np.bincount(different, minlength=len(table.domains))
    gains = DomainGains(*(right[first] for right in gains))
    return domains.worth(gains, table.domain_of[fitted[first]], labels, table.domains)


def _own_labelled(outcome: Outcome) -> np.ndarray:
    """The labelled rows that the saved model stands for: those of a test file are not."""
    table = outcome.table
    if table.given_test:
        return outcome.trained.rows
    return table.labelled(table.own_rows)


def _describe(outcome: Outcome) -> str:
    table, trained, rows, results = outcome.table, outcome.trained, outcome.scored, outcome.results
    start = "" if table.files else "Nobody wrote these reviews. "
    if "gain" in results:
        how = "each by an update that left it out" if table.rounds else "from the test file"
        gain = Lead(**results["gain"]).as_gain()
        return f"A saved model, updated with these rows. {len(rows):,} are scored, {how}. {gain}"
    if table.rounds:
        return (
            f"{start}Each of the {len(rows):,} labelled rows is scored by the one of "
            f"{len(table.rounds)} models that never saw it. The saved model is fitted to them all."
        )
    kind = "development row" if results["split"] == "dev" else "test row"
    saved = "The saved model is refitted to all the rows." if trained.run.get("refitted") else ""
    return (
        f"{start}The scores are those of a model fitted to {len(trained.rows):,} labelled rows, "
        f"on {counted(len(rows), kind)} that it never saw. {saved or 'That is the saved model.'}"
    )
