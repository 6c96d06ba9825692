"""Runs `train.py --from`: adds a table to a saved model, and scores it before and after."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from mdat import machine, ranks
from mdat.align import align
from mdat.commands.out_folder import RESULTS, check_out, resume_state
from mdat.commands.table import Options
from mdat.errors import UserError, notice, some_of
from mdat.estimator.backends import load_model
from mdat.files.examples import Examples
from mdat.files.sources import stem
from mdat.linear.backend import linear_backend
from mdat.linear.settings import Recipe
from mdat.linear.update import update
from mdat.model.model import Model
from mdat.names import UNLABELLED, canonical
from mdat.runs.results import Record, write
from mdat.runs.trials import Plan
from mdat.table.reading import Sources
from mdat.table.splits import hold_out

FEWEST = 100  # labelled rows, for a tenth of them to be worth scoring


def run_update(source: Path, tables: Sources, recipe: Recipe, plan: Plan, options: Options) -> None:
    if ranks.rank():
        return
    check_out(plan.out, options.overwrite)
    old = load_model(source, plan.device)
    linear_backend(old, "learn more rows")
    examples = _read(tables.files, tables, old, Examples())
    print(examples.describe(), flush=True)
    every = np.arange(len(examples.texts))
    if tables.test:
        _read([tables.test], tables, old, examples)
    labels, domains = np.array(examples.labels), np.array(examples.domains)
    seen, scored = every, every[:0]
    if tables.test:
        scored = np.flatnonzero(labels[len(every) :] != UNLABELLED) + len(every)
    elif np.sum(labels != UNLABELLED) >= FEWEST:
        splits = hold_out(examples.texts, labels, domains, recipe.seed)
        seen, scored = np.sort(np.concatenate([splits.seen, splits.dev])), splits.test

    settings = {"experiment": "update", **asdict(recipe)}
    with resume_state(plan.out, settings, "update"):
        new = update(old, *_columns(examples, seen), None, recipe)
        by_domain = _scores({"before": old, "accuracy": new}, examples, scored)
        if plan.out and len(seen) < len(every):
            new = update(old, *_columns(examples, every), None, recipe)
        _describe(old, new, _columns(examples, every))
        if plan.out:
            new.save(plan.out)
            if options.saved:
                options.saved(plan.out)
            average = fmean(d["accuracy"] for d in by_domain.values()) if by_domain else None
            results = {"split": "test", "average": average, "domains": by_domain}
            write(plan.out / RESULTS, settings, results | machine.provenance(plan.device))
            notice(f"Saved the model in {plan.out}.")
    if not by_domain:
        print(f"Not scored: that takes {FEWEST} labelled rows, or --test.")
        return
    print(f"Accuracy in percent, on {tables.test or 'a held-out tenth of the new rows'}")
    lines = [
        [n, str(d["rows"]), f"{d['before']:.2f}", f"{d['accuracy']:.2f}"]
        for n, d in by_domain.items()
    ]
    print(align([["domain", "rows", "before", "after"], *lines]))


def _read(paths: Sequence[Path], tables: Sources, model: Model, examples: Examples) -> Examples:
    """A file with no domain column is of the model's only domain, or else named after the file."""
    known = model.domains + model.unlabelled_domains
    layout = replace(tables.layout, trained=model.columns, trained_header=model.header)
    start = len(examples.labels)
    for path in paths:
        table = examples.read(path, layout, known[0] if len(known) == 1 else stem(path))
        for role in filter(layout.columns.get, layout.columns):
            table.require(role)
    if set(examples.labels[start:]) == {UNLABELLED}:
        table.require("label")
        raise UserError(f"{', '.join(map(str, paths))}: no row has a label")
    return examples


def _columns(examples: Examples, rows: np.ndarray) -> tuple[list, list, list]:
    labels = {UNLABELLED: None, **dict(enumerate(examples.label_names.usual()))}
    domains = examples.domain_names.usual()
    return (
        [examples.texts[row] for row in rows],
        [labels[examples.labels[row]] for row in rows],
        [str(domains[examples.domains[row]]) for row in rows],
    )


def _scores(models: dict[str, Model], examples: Examples, rows: np.ndarray) -> dict[str, Record]:
    texts, labels, domains = _columns(examples, rows)
    found: dict[str, Record] = {d: {"rows": domains.count(d)} for d in dict.fromkeys(domains)}
    for name, model in models.items():
        slots = model.slots(domains, quiet=True)
        guesses = model.probabilities(texts, slots, cached=True).argmax(1)
        pairs = zip(guesses, labels, strict=True)
        right = np.array([canonical(model.labels[n]) == canonical(label) for n, label in pairs])
        for domain, scores in found.items():
            scores[name] = round(100 * float(right[np.array(domains) == domain].mean()), 4)
    return found


def _describe(old: Model, new: Model, columns: tuple[list, list, list]) -> None:
    rows = list(zip(*columns, strict=True))
    taught = {canonical(domain) for _, label, domain in rows if label is not None}
    changes: dict[str, list] = {
        "New classes": new.labels[len(old.labels) :],
        "New domains": new.domains[len(old.domains) :],
        "Domains corrected": [name for name in old.domains if canonical(name) in taught],
        "Left out, for want of labels": [*{d: 0 for *_, d in rows if canonical(d) not in taught}],
    }
    for title, names in changes.items():
        if names:
            print(f"{title}: {some_of(names)}")
