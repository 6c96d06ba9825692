"""A learner on a user's table: one fit to score, and one on all the rows to keep."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from mdat import machine
from mdat.cli.progress import progress_bar
from mdat.model.learner import Context, Learner, Trained
from mdat.model.model import Model
from mdat.paper.trials import Plan
from mdat.report.scores import accuracy
from mdat.table.table import Table


def train_and_score(
    learner: Learner, table: Table, scored: np.ndarray, context: Context, plan: Plan
) -> Trained:
    """The development rows train too, unless they are scored or the learner needs them."""
    splits, started = table.splits, time.perf_counter()

    def fitted(fit: Callable[[np.ndarray, Context], Model], rows: np.ndarray, title: str) -> Model:
        with progress_bar(title) as progress:
            return fit(rows, replace(context, progress=progress))

    fit, rows = partial(learner.fit, table), table.seen
    if not (plan.dev_only or learner.needs_dev):
        rows = np.union1d(rows, splits.dev)
    model = fitted(fit, rows, "Training")
    training, learned = model.training, table.labelled(rows)
    for note in training.notes:
        print(note)
    folds = [
        fitted(fit, seen, f"Fold {number} of {len(table.rounds)}").answer(table, held)
        for number, (seen, held) in enumerate(table.rounds, 1)
    ]
    probabilities = np.concatenate(folds) if folds else model.answer(table, scored)
    run = {"name": context.name, "seed": context.seed, **training.record}
    if training.held_out is None:
        return Trained(probabilities, learned, model, run)

    def opinions() -> tuple[np.ndarray, np.ndarray]:
        if folds:
            return scored, probabilities
        copies = table.labelled(splits.unused)  # of test texts
        parts: list = [training.held_out, probabilities, model.answer(table, copies)]
        return np.concatenate([learned, scored, copies]), np.concatenate(parts)

    # A test file stays a test: only rows of the training files are added.
    kept, every = model, table.own_rows
    if training.refit and plan.out and len(every) > len(rows):
        kept = fitted(training.refit, every, "Refitting on all rows")
    print(_describe(table, len(learned), bool(plan.out), kept is not model))
    run |= {
        "dev_accuracy": round(accuracy(table.label_of[learned], training.held_out.argmax(1)), 4),
        "labelled_rows": len(learned),
        "refitted": kept is not model,
        "seconds": round(time.perf_counter() - started, 1),
        "peak_memory_mb": machine.peak_memory_mb(),
    } | machine.provenance(plan.device)
    return Trained(probabilities, learned, kept, run, opinions, training.gains, training.notes)


def _describe(table: Table, learned: int, saved: bool, refitted: bool) -> str:
    scored = f"a model fitted to {learned} labelled rows"
    if table.rounds:
        scored = f"{len(table.rounds)} models, each on the fold that it never saw"
        kept = f"; the saved one is fitted to all {learned} labelled rows"
    elif refitted:
        kept = f"; the saved one is refitted to all {len(table.labelled(table.own_rows))}"
    else:
        kept = ", which is the saved one"
    return f"The scores are those of {scored}{kept if saved else ''}."
