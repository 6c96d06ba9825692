"""The report on a training or an update."""

from pathlib import PurePath
from typing import Any

import numpy as np

from mdat.model.evaluation import Evaluation
from mdat.model.model import DomainGains
from mdat.report import baseline
from mdat.report.answers import Answers, Lines, lines
from mdat.report.flips import find_flips, telling
from mdat.report.page import Page
from mdat.report.scores import Z, wilson
from mdat.table.copies import merge_copies

MORE = 100  # labels that the advice is about
NEAR = 0.9  # of the greatest need; a need above this ties with it, however many rows there are


def training_page(run: Evaluation, folder: str | PurePath = "model") -> Page:
    """`folder` is the model's, for the commands that the page suggests."""
    table, decision, folder = run.table, run.model.decision, PurePath(folder)
    everywhere = run.split != "dev" and not table.given_test  # the saved model has all the rows
    labelled = table.labelled(table.own_rows) if everywhere else run.learned
    values: dict[str, Any] = vars(run) | {"baseline": baseline.DESCRIPTION, "labelled": labelled}
    values |= {"folder": folder.name if folder.is_absolute() else folder.as_posix(), "more": MORE}
    values["warnings"] = [*(f.for_command() for f in table.findings if f.advice), *run.warnings]
    if run.split is None:
        return Page(values)

    def answers(rows: np.ndarray, shares: np.ndarray, guess: np.ndarray) -> Answers:
        truth = decision.targets(table, rows)
        return Answers(table, rows, truth, guess, decision.confidence(shares))

    different = merge_copies(table, table.labelled(np.arange(len(table)))).rows  # no copy counts
    values["scored"] = values["held"] = answers(run.rows, run.probabilities, run.guesses)
    if run.opinions and not table.rounds:
        rows, shares = run.opinions()
        kept = np.isin(rows, different) | np.isin(rows, run.rows)
        values["held"] = answers(rows[kept], shares[kept], decision.decide(shares[kept]))
    if len(table.domains) > 1 and not decision.several:
        columns = table.inputs(labelled), table.label_of[labelled], table.domain_of[labelled]
        values["flips"] = flips = find_flips(*columns)
        values["telling"] = telling(flips or {}, table.texts)
    if run.gains and len(run.model.domains) > 1:
        kept = np.isin(run.learned, different)
        gains = DomainGains(*(right[kept] for right in run.gains()))
        owners = table.domain_of[np.intersect1d(labelled, different)]
        labels = np.bincount(owners, minlength=len(table.domains))
        values["worth"] = worth(gains, table.domain_of[run.learned[kept]], labels)
    return Page(values)


def worth(gains: DomainGains, domain: np.ndarray, labels: np.ndarray) -> Lines:
    """Each domain's accuracies, or NaN; the greatest need of labels first, and `tied` with it.

    `domain` is that of each row of `gains`, and `labels` counts each domain's labelled rows.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(domain, values, len(labels))

    def need(accuracy: np.ndarray | float, labels: np.ndarray) -> np.ndarray:
        """The errors, times the share of the domain's labels that the new ones would be."""
        return np.where(labels, np.nan_to_num(100 - accuracy) * MORE / (labels + MORE), np.inf)

    with np.errstate(invalid="ignore"):
        shares = {name: 100 * total(r > 0) / total(r >= 0) for name, r in gains._asdict().items()}
    change, needs = gains.together - gains.alone, need(shares["together"], labels)
    clear = np.abs(total(change)) - 1 > Z * np.sqrt(total(change != 0))  # McNemar's test
    first = needs.argmax()  # whose error is known only within its interval
    at_best = wilson(shares["together"][first] / 100, max(labels[first], 1)).high
    tied = needs >= min(need(at_best, labels[first]), NEAR * needs[first])
    found = lines(domain=range(len(labels)), labels=labels, clear=clear, tied=tied, **shares)
    return found[np.argsort(-needs, kind="stable")]
