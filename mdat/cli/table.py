"""Runs `train.py` on a user's table: trains, saves the model, and scores it beside baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from joblib import effective_n_jobs

from mdat import machine, ranks
from mdat.cli.memory import lack_of_memory
from mdat.cli.out_folder import SAVING, Saved, check_out, finish_saving, out_folder, save_model
from mdat.cli.training import train_and_score
from mdat.errors import notice, some_of, warn_of
from mdat.model.learner import Context, Learner, Outcome, Trained
from mdat.paper.results import Record, write
from mdat.paper.trials import Plan
from mdat.report import baseline, scores
from mdat.table.copies import scored_once
from mdat.table.reading import Sources, digest, read_and_split
from mdat.table.splits import Round
from mdat.table.table import Table

SHOWN = 10  # domains whose expected accuracy is printed


@dataclass(frozen=True)
class Options:
    encoder: str | None = None
    overwrite: bool = False
    baselines: bool = True
    saved: Saved | None = None


def run_table(
    learner: Learner,
    sources: Sources,
    plan: Plan,
    options: Options,
    train: Callable[[Learner, Table, np.ndarray, Context, Plan], Trained] = train_and_score,
) -> Outcome | None:
    if ranks.rank():
        notice("A table is one run, which rank 0 does.")
        return None
    out, (seed,) = plan.out, plan.seeds
    if not (out and (out / "resume").is_dir()):  # else only the settings can tell
        check_out(out, options.overwrite)
    table = read_and_split(sources, seed, partial(print, flush=True))
    if lack := lack_of_memory(
        table, options.baselines, effective_n_jobs(None), machine.memory_limit()
    ):
        notice(f"warning: {lack}")
    encoder = None
    if options.encoder:
        from mdat.encoder.encode import training_encoder

        encoder = training_encoder(options.encoder, plan.device, learner.prompted)
    settings = {"experiment": "train", **learner.settings, "seed": seed, "sample": plan.sample}
    settings |= {"data_hash": digest(table), "encoder": encoder and encoder.fingerprint()}
    split = "dev" if plan.dev_only else "test"
    rows = _scored(table, split)
    if plan.dev_only or not table.given_test:  # a test file is scored as it is
        table, count = scored_once(table, split), len(rows)
        if copies := count - len(rows := _scored(table, split)):
            print(f"Scoring {len(rows)} different rows, and not their {copies} copies.")
    if table.rounds:
        settings["cross_validate"], split = len(table.rounds), "cross-validated"
    truth, domains, names = table.label_of[rows], table.domain_of[rows], table.all_domains

    with out_folder(out, settings, options.overwrite) as folder:
        unscored = [table.labels[n] for n in np.setdiff1d(np.arange(len(table.labels)), truth)]
        warn_of(f"the scores say nothing of classes with no {split} row", unscored)
        context = Context(seed, encoder, None, f"seed-{seed}", plan.device, folder)
        trained = train(learner, table, rows, context, plan)
        ours = trained.probabilities.argmax(1)
        results = {"split": split} | scores.compare(truth, ours, None, domains, names)
        results["calibration_error"] = scores.calibration_error(truth, trained.probabilities)
        results |= machine.provenance(plan.device) | {"runs": [trained.run]}
        if expected := trained.model.new_domains:
            results["new_domains"] = {name: each._asdict() for name, each in expected.items()}
        if out:
            save_model(out, trained.model, settings, results, options.saved)
        rounds = table.rounds or [Round(trained.rows, rows)]
        if peers := _peers(table, [*rounds]) if options.baselines else {}:
            results |= scores.compare_with_best(truth, ours, peers, domains, names)
        if out:
            results["peak_memory_mb"] = machine.peak_memory_mb()
            write(out / SAVING, settings, results)
            finish_saving(out)
    folds_help = not table.rounds and trained.model.backend.kind != "tuned"
    cure = "see --cross-validate" if folds_help else "label more"
    _print_scores(results, names, plan.sample, cure)
    _print_trust(table, trained, rows)
    return Outcome(table, trained, rows, peers, results)


def _scored(table: Table, split: str) -> np.ndarray:
    if table.rounds:
        return np.concatenate([each.scored for each in table.rounds])
    return getattr(table.splits, split)


def _peers(table: Table, rounds: list[Round]) -> dict[str, np.ndarray]:
    notice("Fitting the baselines (--no-baselines skips them)...")
    try:
        columns = table.texts, table.label_of, table.domain_of
        each = [
            baseline.peer_predictions(*columns, table.labelled(seen), scored)
            for seen, scored in rounds
        ]
        return {name: np.concatenate([found[name] for found in each]) for name in each[0]}
    except Exception as error:  # whatever it is, the model and its own scores stand
        notice(f"The baselines failed, and are left out: {str(error) or type(error).__name__}")
        return {}


def _print_scores(results: Record, names: list[str], sample: bool, cure: str) -> None:
    heading = f"Percent on the {results['split']} rows"
    if sample:
        heading += " of the generated sample"
    if "baselines" in results:
        heading += f"; the baseline is the best of four kinds of {baseline.DESCRIPTION}"
    print(f"{heading}\n{scores.table(results, names)}")
    if "baselines" in results:
        print(scores.verdict(results))
    if (rows := results["all_rows"]["rows"]) < scores.FEW_ROWS:
        print(f"{rows} scored rows are too few to rely on: {cure}.")


def _print_trust(table: Table, trained: Trained, scored: np.ndarray) -> None:
    """What the scores do not say."""
    expected = trained.model.new_domains
    for name in [*expected][-SHOWN:]:
        print(expected[name].describe(name))
    if len(expected) > SHOWN:
        print(f"results.json has the same for {len(expected) - SHOWN} more domains.")
    if not expected and trained.model.unlabelled_domains:
        unknown = some_of(trained.model.unlabelled_domains)
        notice(f"warning: nothing says how well the model does on {unknown}: label some rows")
    known, ours = table.label_of[trained.rows], trained.probabilities.argmax(1)
    weak = scores.against_commonest(known, table.label_of[scored], ours)
    if not weak and trained.opinions:  # a few test rows may be lucky
        rows, probabilities = trained.opinions()
        weak = scores.against_commonest(known, table.label_of[rows], probabilities.argmax(1))
    if weak:
        notice(f"warning: {weak}")
