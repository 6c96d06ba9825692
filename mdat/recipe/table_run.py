"""Runs `train.py` on a user's table: trains, scores beside the baseline, and saves the model."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from mdat import machine, ranks
from mdat.errors import UserError, notice
from mdat.pretrained.encode import Encoder
from mdat.recipe import scores
from mdat.recipe.corpus import Corpus, Tables
from mdat.recipe.count_model import CountModel
from mdat.recipe.saved_model import MANIFEST, Model
from mdat.recipe.task import Learner, Task
from mdat.runs.epochs import Epochs
from mdat.runs.folder import Folder
from mdat.runs.results import Record, write
from mdat.runs.trials import Plan


def run_table(
    learner: Learner, tables: Tables, plan: Plan, encoder_name: str | None, overwrite: bool
) -> None:
    if ranks.rank():
        notice("A table is one run, which rank 0 does.")
        return
    check_out(plan.out, overwrite)
    (seed,) = plan.seeds
    corpus = Corpus(tables, seed)
    encoder = Encoder(encoder_name, plan.device) if encoder_name else None
    settings = {"experiment": "train", **learner.settings, "seed": seed, "sample": plan.sample}
    settings |= {"data_hash": corpus.digest(), "encoder": encoder and encoder.fingerprint()}

    name = f"seed-{seed}"
    with resume_state(plan.out, settings, name) as folder:
        task, ngrams = corpus.task(encoder)
        if len(task.splits.unlabelled):
            print(
                f"Self-training on {len(task.guessed)} of the unlabelled rows; all count towards "
                "the choice of n-grams and their idf."
            )
        run = Epochs(name, seed, learner.epochs, plan.device, folder)
        network = learner.train(task, run)
        split = "dev" if plan.dev_only else "test"
        results = evaluate(network, task, corpus, getattr(task.splits, split))
        source = " of the generated sample" if plan.sample else ""
        print(f"Percent on the {split} rows{source}; the baseline is tf-idf logistic regression")
        print(scores.table(results, corpus.scored_domains))
        if plan.out:
            Model(network, ngrams, encoder, **corpus.description()).save(plan.out)
            results |= machine.provenance(plan.device) | {"runs": [run.history()]}
            write(plan.out / "results.json", settings, {"split": split} | results)
            notice(f"Saved the model in {plan.out}.")


def evaluate(network: CountModel, task: Task, corpus: Corpus, rows: np.ndarray) -> Record:
    """The model's scores on these rows, beside the baseline's."""
    from mdat.recipe.baseline import fit_baseline  # scikit-learn is slow to import

    notice("Fitting the baseline...")
    baseline = fit_baseline(task, corpus.examples.texts)
    ours = network.predict(task.inputs, rows).argmax(1)
    return scores.compare(
        task.labels[rows], ours, baseline(rows), corpus.domain_of[rows], corpus.scored_domains
    )


def check_out(out: Path | None, overwrite: bool) -> None:
    if out is None:
        notice("With no --out, the model is scored but not saved.")
    elif out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file; name a folder")
    elif (out / MANIFEST).exists() and not overwrite:
        raise UserError(f"{out} holds a finished model: pass --overwrite, or another --out")
    elif (out / "results.json").exists() and not (out / MANIFEST).exists():
        raise UserError(f"{out} holds a results.json but no model: move it, or pass another --out")


@contextmanager
def resume_state(out: Path | None, settings: Record, name: str) -> Iterator[Folder]:
    """The subfolder for the checkpoint, which goes once the model is saved."""
    folder = Folder(out / "resume" if out else None, settings)
    with folder.opened():
        yield folder
        folder.drop_checkpoint(name)
    if folder.path:
        with suppress(OSError):  # it stays if the user keeps something in it
            (folder.path / ".lock").unlink(missing_ok=True)
            folder.path.rmdir()
