"""The default recipe on a user's table: one fit to score, and one on all the rows to keep."""

import time
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from mdat import machine
from mdat.names import UNLABELLED
from mdat.pretrained.encode import Encoder
from mdat.recipe.blend import Blend
from mdat.recipe.corpus import Corpus
from mdat.recipe.fit import Fitted, fit
from mdat.recipe.progress import progress_bar
from mdat.recipe.scores import accuracy
from mdat.recipe.settings import SOLVER, Recipe
from mdat.recipe.table_run import Trained, Trainer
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

    def fit_rows(rows: np.ndarray, title: str, blend: Blend | None = None) -> Fitted:
        labels = [None if n == UNLABELLED else corpus.labels[n] for n in corpus.label_of[rows]]
        table = (
            [texts[row] for row in rows],
            labels,
            [corpus.domains[n] for n in corpus.domain_of[rows]],
        )
        with progress_bar(title) as progress:
            return fit(
                *table,
                None,
                recipe,
                classes=corpus.labels,
                encoder=encoder,
                blend=blend,
                progress=progress,
            )

    unscored = np.sort(np.concatenate([splits.seen, splits.dev]))
    rows = np.sort(splits.seen) if plan.dev_only else unscored
    fitted, labelled = fit_rows(rows, "Training"), corpus.label_of[rows] != UNLABELLED
    _report_unlabelled(corpus, fitted)
    known = [
        corpus.domains[n] if n < len(corpus.domains) else None for n in corpus.domain_of[scored]
    ]
    slots = fitted.model.slots(known) * [name is not None for name in known]
    probabilities = fitted.model.probabilities([texts[row] for row in scored], slots, cached=True)
    assert fitted.held_out is not None
    held_out = accuracy(corpus.label_of[rows[labelled]], fitted.held_out[labelled].argmax(1))

    # A test file stays a test: only rows of the training files are added.
    every = unscored if corpus.tables.test else np.arange(len(texts))
    refit = bool(plan.out) and len(every) > len(rows)
    count, model = int(labelled.sum()), fitted.model
    note = f"The scores are those of a model fitted to {count} labelled rows"
    if refit:
        model = fit_rows(every, "Refitting on all rows", fitted.blend).model
        note += f"; the saved one is refitted to all {np.sum(corpus.label_of[every] != UNLABELLED)}"
    print(note + (", which is the saved one." if plan.out and not refit else "."))
    run = {
        "name": f"seed-{recipe.seed}",
        "seed": recipe.seed,
        "solver": SOLVER,
        "dev_accuracy": round(held_out, 4),
        "blend": asdict(fitted.blend),
        "labelled_rows": count,
        "refitted": refit,
        "seconds": round(time.perf_counter() - started, 1),
        "peak_memory_mb": machine.peak_memory_mb(),
    }
    model = replace(model, columns=corpus.columns, header=corpus.header)
    return Trained(probabilities, rows[labelled], model, run | machine.provenance(plan.device))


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
