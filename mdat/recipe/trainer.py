"""The default recipe on a user's table: one fit to score, and one on all the rows to keep."""

import time
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from mdat import machine
from mdat.names import UNLABELLED
from mdat.pretrained.encode import Encoder
from mdat.recipe.blend import HeldOut
from mdat.recipe.corpus import Corpus
from mdat.recipe.experts import Sample
from mdat.recipe.fit import Fitted, fit
from mdat.recipe.progress import progress_bar
from mdat.recipe.saved_model import Model
from mdat.recipe.scores import accuracy
from mdat.recipe.settings import SOLVER, Recipe
from mdat.recipe.table_run import Trained, Trainer
from mdat.recipe.transfer import measure_transfer
from mdat.runs.folder import Folder
from mdat.runs.trials import Plan


def linear_trainer(recipe: Recipe) -> Trainer:
    return Trainer(partial(_train, recipe), asdict(recipe), prompted=True)


def _train(
    recipe: Recipe,
    corpus: Corpus,
    scored: np.ndarray,
    encoder: Encoder | None,
    plan: Plan,
    folder: Folder,
) -> Trained:
    """Cross-validation does the development rows' job, so they train too, unless scored."""
    texts, splits, started = corpus.examples.texts, corpus.splits, time.perf_counter()
    validated: list[tuple[Sample, HeldOut]] = []

    def fit_rows(rows: np.ndarray, title: str, **more: Any) -> Fitted:
        labels = [None if n == UNLABELLED else corpus.labels[n] for n in corpus.label_of[rows]]
        domains = [corpus.domains[n] for n in corpus.domain_of[rows]]
        table = [texts[row] for row in rows], labels, domains, None, recipe
        with progress_bar(title) as progress:
            return fit(*table, classes=corpus.labels, encoder=encoder, progress=progress, **more)

    rows = np.sort(splits.seen if plan.dev_only else np.concatenate([splits.seen, splits.dev]))
    fitted = fit_rows(rows, "Training", observe=lambda *found: validated.append(found))
    _report_unlabelled(corpus, fitted)
    assert fitted.held_out is not None
    labelled = corpus.label_of[rows] != UNLABELLED
    learned, held_out = rows[labelled], fitted.held_out[labelled]
    folds = [
        _predict(fit_rows(seen, f"Fold {n} of {len(corpus.rounds)}").model, corpus, held)
        for n, (seen, held) in enumerate(corpus.rounds, 1)
    ]
    probabilities = np.concatenate(folds) if folds else _predict(fitted.model, corpus, scored)

    def opinions() -> tuple[np.ndarray, np.ndarray]:
        if folds:
            return scored, probabilities
        copies = splits.unused[corpus.label_of[splits.unused] != UNLABELLED]  # of test texts
        parts = [held_out, probabilities, _predict(fitted.model, corpus, copies)]
        return np.concatenate([learned, scored, copies]), np.concatenate(parts)

    # A test file stays a test: only rows of the training files are added.
    every = np.arange(corpus.own_rows)
    refit, model = bool(plan.out) and len(every) > len(rows), fitted.model
    note = f"The scores are those of a model fitted to {len(learned)} labelled rows"
    note += ", which is the saved one" * (bool(plan.out) and not refit)
    if refit:
        model = fit_rows(every, "Refitting on all rows", blend=fitted.blend).model
        note += f"; the saved one is refitted to all {np.sum(corpus.label_of[every] != UNLABELLED)}"
    if folds:
        note = f"The scores are those of {len(folds)} models, each on the fold that it never saw"
        note += f"; the saved one is fitted to all {len(learned)} labelled rows" * bool(plan.out)
    print(f"{note}.")
    run = {
        "name": f"seed-{recipe.seed}",
        "seed": recipe.seed,
        "solver": SOLVER,
        "dev_accuracy": round(accuracy(corpus.label_of[learned], held_out.argmax(1)), 4),
        "blend": asdict(fitted.blend),
        "labelled_rows": len(learned),
        "refitted": refit,
        "seconds": round(time.perf_counter() - started, 1),
        "peak_memory_mb": machine.peak_memory_mb(),
    } | machine.provenance(plan.device)
    model = replace(model, columns=corpus.columns, header=corpus.header)
    transfer = partial(measure_transfer, *validated[0], fitted.blend, recipe)
    return Trained(probabilities, learned, model, run, opinions, transfer)


def _predict(model: Model, corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    """A domain that only these rows have gets the shared features, with no notice."""
    known = {*model.domains, *model.unlabelled_domains}
    named = (corpus.scored_domains[n] for n in corpus.domain_of[rows])
    names = [name if name in known else None for name in named]
    slots = model.slots(names) * np.array([name is not None for name in names], int)
    return model.probabilities([corpus.examples.texts[row] for row in rows], slots, cached=True)


def _report_unlabelled(corpus: Corpus, fitted: Fitted) -> None:
    counts = np.bincount(corpus.domain_of[corpus.splits.unlabelled], minlength=len(corpus.domains))
    by_reason: dict[str, list[str]] = {}
    for name, count in zip(corpus.domains, counts, strict=True):
        if count:
            by_reason.setdefault(fitted.unused.get(name, ""), []).append(f"{name} ({count})")
    for reason, names in by_reason.items():
        listed = ", ".join(names[:20]) + f" and {len(names) - 20} more" * (len(names) > 20)
        if reason:
            print(f"No self-training on the unlabelled rows of {listed}: {reason}.")
        else:
            print(f"Self-training on the unlabelled rows of {listed}.")
