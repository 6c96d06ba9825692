"""The command's checks of a table, as warnings for a Python caller."""

import re
import warnings
from collections.abc import Iterator

import numpy as np

from mdat.table import checks
from mdat.table.table import Table

# The command's advice, in the estimator's terms.
ADVICE = {
    r"--unlabelled=.*": "unlabelled= with that value, or make it None.",
    r"; choose the texts with --text": "",
    r",? or choose another --label": "",
    r" (Put the test rows|Pass --no-domain).*": " Give other domains, or none.",
    r"^(Warning|Note): ": "",
}


def warn_of_table(table: Table) -> None:
    for message in filter(None, _messages(table)):
        for flags, own in ADVICE.items():
            message = re.sub(flags, own, message)
        warnings.warn(message, stacklevel=3)


def _messages(table: Table) -> Iterator[str | None]:
    rows, train = table.seen, table.splits.train
    labels = [str(label) for label in table.labels]
    if checks.mostly_different(table.domain_of[rows].tolist()):
        yield (
            f"{len(table.domains)} different domains in {len(rows)} rows. The second column of X "
            "is read as the domain: if it is more text, join the two"
        )
    else:
        counts = np.zeros((len(table.domains), len(labels)), int)
        np.add.at(counts, (table.domain_of[train], table.label_of[train]), 1)
        yield checks.label_is_domain(counts.tolist())
    if checks.mostly_different(table.label_of[train].tolist()):
        yield f"{len(labels)} different labels in {len(train)} rows: is y a column of ids?"
    if (number := checks.combination(labels)) is not None:
        yield f"{labels[number]!r} looks like several labels, and becomes a class of its own"
    else:
        yield checks.joined_labels(labels)
    each = [labels[number] if number >= 0 else None for number in table.label_of]
    yield checks.scores_as_labels(labels) or checks.stray_classes(each)
    yield checks.unlabelled_mark(labels)
    yield checks.near_names(labels, "label")
    yield checks.near_names(table.domains, "domain")
    yield checks.splits_as_domains(table.domains)
    if len(rows):
        yield checks.ids_as_text(table.inputs(rows[:500]), "X")
