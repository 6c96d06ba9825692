"""Runs `train.py --from`: adds a table to a saved model, and scores it before and after."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from mdat import machine
from mdat.align import align
from mdat.cli.out_folder import out_folder
from mdat.cli.training import Options, deliver
from mdat.errors import UserError, notice, show, some_of
from mdat.linear.backend import linear_backend
from mdat.linear.measure import FEWEST
from mdat.linear.settings import Recipe
from mdat.linear.update import ClassNotFound, Update, fresh_rows, update, usual_domain
from mdat.model.evaluation import of_update
from mdat.model.model import Model
from mdat.report.scores import Lead
from mdat.saved_model import load_model
from mdat.table.reading import Sources, digest, read_table
from mdat.table.summary import describe
from mdat.table.table import Table

SCORED = {
    "test": "the test rows",
    "random": "the rows drawn at random, each scored by an update that left it out",
    "cross-validated": "the new rows, which may not be typical, each by an update that left it out",
}


def run_update(
    source: Path, sources: Sources, recipe: Recipe, options: Options, new_classes: Sequence[str]
) -> None:
    in_place = bool(options.out and options.out.resolve() == source.resolve())
    with out_folder(options.out, options.overwrite) as folder:  # another update may come first
        old = load_model(source, options.device)
        table = _read(sources, old)
        settings = {"experiment": "update", **asdict(recipe), "data_hash": digest(table)}
        folder.check(settings)
        if in_place and not len(fresh_rows(old, table)) and folder.finish_stopped(settings, old):
            return notice(f"{source} has these rows, from a run that was stopped. It is whole now.")
        allowed = [*new_classes, *(table.labels if sources.classes else ())]
        described = dict.fromkeys(allowed, "") | dict(table.descriptions)
        try:
            found = update(old, table, recipe, described, sources.folds)
        except ClassNotFound as error:
            files = shlex.join(map(str, sources.files))
            raise UserError(f"{error}: train.py EARLIER_FILES {files} --out NEW_FOLDER") from None
        evaluation = of_update(found)
        evaluation.results.update(machine.provenance(options.device))
        show("\n".join([*_changes(old, found), *_scores(found, evaluation.results)]))

        warnings = [*_warnings(old, found)]
        if found.comparison and evaluation.results["gain"]["high"] < 0:
            warnings.append(worse := "the new model is clearly worse; check the rows' labels")
            if in_place:
                raise UserError(f"{worse}. {source} is unchanged: to save it, pass another --out")
        for warning in warnings:
            notice(f"warning: {warning}")
        deliver(replace(evaluation, warnings=warnings), folder, settings, options.pages)


def _read(sources: Sources, model: Model) -> Table:
    linear_backend(model, "learn more rows")
    layout = replace(sources.layout, trained=model.columns, trained_header=model.header)
    if sources.domain:  # it names every row's
        layout = replace(layout, columns=layout.columns | {"domain": ""})
    sources = replace(sources, known_labels=model.labels, known_domains=model.known_domains)
    table = read_table(replace(sources, layout=layout, usual_domain=usual_domain(model)))
    show(describe(table))
    named, waiting = sources.domain or table.columns.get("domain"), model.unlabelled_domains
    if waiting and not named and model.never_seen_slot in model.slots(table.domains):
        raise UserError(f"{some_of(waiting)} wait for labels: name the rows' with --as-domain")
    return table


def _changes(old: Model, found: Update) -> Iterator[str]:
    new, table = found.model, found.table
    taught = np.unique(new.slots(table.domain_names(found.rows))) - 1
    untaught = np.setdiff1d(table.domain_of[table.seen], table.domain_of[table.splits.train])
    changes: dict[str, list] = {
        "New classes": new.labels[len(old.labels) :],
        "New domains": new.domains[len(old.domains) :],
        "Domains corrected": [old.domains[n] for n in taught if n < len(old.domains)],
        "Left out, for want of labels": [table.domains[n] for n in untaught],
    }
    yield from (f"{title}: {some_of(names)}" for title, names in changes.items() if names)
    if skipped := len(table.splits.train) - len(found.rows):
        yield f"Left out, as copies or as an earlier update added them: {skipped} rows"


def _scores(found: Update, results: dict) -> Iterator[str]:
    compared, figures = found.comparison, found.model.new_domains
    tested = len(compared.rows) if compared and compared.split == "test" else 0
    if aside := len(found.table.splits.test) - tested:
        yield f"Set aside, as the model has learned their texts: {aside} test rows"
    if not compared:
        kind = "that are new" if found.table.at_random is None else "drawn at random"
        yield f"Not scored: that takes {FEWEST} different labelled texts {kind}, or --test."
        return
    lines = [["domain", "rows", "before", "after"]]
    for name, own in results["domains"].items():
        lines.append([name, str(own["rows"]), f"{own['before']:.2f}", f"{own['accuracy']:.2f}"])
    score = "Exact matches" if found.model.decision.several else "Accuracy"
    yield f"{score} in percent, on {SCORED[compared.split]}\n{align(lines)}"
    yield Lead(**results["gain"]).as_gain()
    yield from (figures[name].describe(name) for name in results["domains"] if name in figures)


def _warnings(old: Model, found: Update) -> Iterator[str]:
    table, strange = found.table, [n for n in found.model.domains if n not in old.known_domains]
    if named := [name for name in strange if name in (file.stem for file in table.files)]:
        yield f"the rows become the new domain {some_of(named)}; for another, pass --as-domain NAME"
    if len(found.model.labels) > len(old.labels) and not table.given_test:
        yield "only --test, with rows of the earlier classes, can show what they lose to a new one"
    if found.comparison and not len(linear_backend(old, "").memory.learned) and old.domains:
        yield "the old model cannot tell which rows trained it: any that are scored count too high"
