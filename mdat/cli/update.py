"""Runs `train.py --from`: adds a table to a saved model, and scores it before and after."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mdat import machine, ranks
from mdat.align import align
from mdat.cli.out_folder import check_out, finish_saving, out_folder, save_model
from mdat.cli.table import Options
from mdat.errors import UserError, notice, some_of
from mdat.linear.settings import Recipe
from mdat.linear.update import Updater
from mdat.model.learner import Outcome, Trained
from mdat.model.model import Model
from mdat.paper.results import Record
from mdat.paper.trials import Plan
from mdat.report import scores
from mdat.saved_model import load_model
from mdat.table.examples import Examples
from mdat.table.names import UNLABELLED
from mdat.table.reading import Sources, digest, table_of
from mdat.table.sources import stem
from mdat.table.splits import deal_rounds, text_numbers
from mdat.table.table import Table

FEWEST = 10  # different labelled texts that are worth scoring
FOLDS = 5


def run_update(
    source: Path,
    tables: Sources,
    recipe: Recipe,
    plan: Plan,
    options: Options,
    as_domain: str | None = None,
) -> Outcome | None:
    """The outcome, if the rows were scored."""
    if ranks.rank():
        return None
    out = plan.out
    if not (out and (out / "resume").is_dir()):  # else only the settings can tell
        check_out(out, options.overwrite)
    updater = Updater(load_model(source, plan.device), recipe)
    table = updater.aligned(_read(tables, updater.model, as_domain))
    settings = {"experiment": "update", **updater.settings, "data_hash": digest(table)}
    rows, in_place = (
        updater.fresh(table, table.seen),
        bool(out and out.resolve() == source.resolve()),
    )

    with out_folder(out, settings, options.overwrite):
        if out and in_place and not len(rows) and finish_saving(out, options.saved):
            notice(
                f"{out} has these rows already, from a run that was stopped. It is complete now."
            )
            return None
        new = updater.fit(table, table.seen)
        _describe(updater.model, new, table, rows, named_after_file=not as_domain)
        outcome = _score(updater, new, table, rows, tables.folds or FOLDS)
        results = outcome.results if outcome else {"split": "test", "average": None, "domains": {}}
        unscored = f"Not scored: that takes {FEWEST} different labelled texts, or --test."
        print(_table(results, tables.test) if outcome else unscored)
        if outcome and results["gain"]["high"] < 0:
            worse = "the new model is clearly worse on these rows; check their labels"
            if in_place:
                raise UserError(f"{worse}. {out} is unchanged: to save it, pass another --out")
            notice(f"warning: {worse}")
        if out:
            save_model(out, new, settings, results | machine.provenance(plan.device), options.saved)
            finish_saving(out)
    return outcome


def _read(tables: Sources, model: Model, as_domain: str | None) -> Table:
    """A file with no domain column is of the model's only domain, or else named after the file."""
    known, examples = model.known_domains, Examples()
    layout = replace(tables.layout, trained=model.columns, trained_header=model.header)
    if as_domain:
        layout = replace(layout, columns=layout.columns | {"domain": ""})

    def read(paths: list[Path]) -> None:
        start = len(examples.labels)
        for path in paths:
            usual = known[0] if len(known) == 1 else stem(path)
            file = examples.read(path, layout, as_domain or usual)
            for role in filter(layout.columns.get, layout.columns):
                file.require(role)
        if set(examples.labels[start:]) == {UNLABELLED}:
            file.require("label")
            raise UserError(f"{', '.join(map(str, paths))}: no row has a label")

    read([*tables.files])
    add_test = partial(read, [tables.test]) if tables.test else None
    return table_of(examples, tables, partial(print, flush=True), add_test)


def _score(
    updater: Updater, new: Model, table: Table, rows: np.ndarray, folds: int
) -> Outcome | None:
    """On a test file, or else on each new row, by an update that left it out."""
    texts, old = table.inputs(rows), updater.model
    if table.given_test:
        scored, probabilities = table.splits.test, new.answer(table, table.splits.test)
    elif text_numbers(texts).max() + 1 >= max(FEWEST, folds):
        dealt = deal_rounds(
            texts, table.label_of[rows], table.domain_of[rows], updater.recipe.seed, folds
        )
        table = replace(table, rounds=dealt)
        scored = np.concatenate([rows[each.scored] for each in dealt])
        probabilities = np.concatenate(
            [updater.fit(table, rows[seen]).answer(table, rows[held]) for seen, held in dealt]
        )
    else:
        return None
    truth, domains = table.label_of[scored], table.domain_of[scored]
    after, before = probabilities.argmax(1), old.answer(table, scored).argmax(1)
    results: Record = {"split": "cross-validated" if table.rounds else "test"}
    results |= scores.compare(truth, after, None, domains, table.all_domains)
    for name, own in scores.compare(truth, before, None, domains, table.all_domains)[
        "domains"
    ].items():
        results["domains"][name]["before"] = own["accuracy"]
    gain = scores.paired_lead(truth, after, before, domains)["accuracy"]
    results["gain"] = {name: round(value, 2) for name, value in gain._asdict().items()}
    return Outcome(table, Trained(probabilities, rows, new, {}), scored, {}, results)


def _table(results: Record, test: Path | None) -> str:
    lines = [
        [name, str(own["rows"]), f"{own['before']:.2f}", f"{own['accuracy']:.2f}"]
        for name, own in results["domains"].items()
    ]
    where = test or "the new rows, each scored by an update that left it out"
    table = align([["domain", "rows", "before", "after"], *lines])
    return f"Accuracy in percent, on {where}\n{table}\n{scores.Lead(**results['gain']).as_gain()}"


def _describe(
    old: Model, new: Model, table: Table, rows: np.ndarray, named_after_file: bool
) -> None:
    taught = np.unique(new.slots(table.domain_names(rows), quiet=True)) - 1
    untaught = np.setdiff1d(table.domain_of[table.seen], table.domain_of[table.splits.train])
    changes: dict[str, list] = {
        "New classes": new.labels[len(old.labels) :],
        "New domains": new.domains[len(old.domains) :],
        "Domains corrected": [old.domains[n] for n in taught if n < len(old.domains)],
        "Left out, for want of labels": [table.domains[n] for n in untaught],
    }
    for title, names in changes.items():
        if names:
            print(f"{title}: {some_of(names)}")
    if skipped := len(table.splits.train) - len(rows):
        print(f"Left out, as an earlier update added them: {skipped} rows")
    strange = [name for name in new.domains if name not in old.known_domains]
    if strange and named_after_file and "domain" not in table.columns:
        notice(
            f"warning: with no domain column, the rows become the new domain {some_of(strange)}, "
            "after their file. If they belong to another, pass --as-domain NAME."
        )
    if changes["Domains corrected"] and table.label_of[rows].min() >= len(old.labels):
        notice(
            "warning: the rows are all of new classes. Add some of the domain's other classes, "
            "or the new ones are seldom found, and the scores cannot show what the others lose."
        )
