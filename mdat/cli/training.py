"""Runs `train.py` on a user's table: trains, saves the model, and puts the findings into words."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from joblib import cpu_count, effective_n_jobs
from tqdm import tqdm

from mdat import machine
from mdat.cli.memory import lack_of_memory
from mdat.cli.out_folder import RESUME, OutFolder, out_folder
from mdat.errors import notice, show
from mdat.linear.expectation import TO_LABEL
from mdat.linear.jobs import beside
from mdat.model.evaluation import Design, Evaluation, evaluate
from mdat.model.learner import Context, Learner, Progress, encoder_for
from mdat.paper.folder import Record
from mdat.report.scores import FEW_ROWS
from mdat.report.training import training_page
from mdat.report.wrong_labels import write_suspects
from mdat.table.reading import Sources, digest, read_table, split_table
from mdat.table.summary import describe
from mdat.table.table import Table

SHOWN = 10  # domains whose expected accuracy is printed
BESIDE = 100_000, 10_000_000  # characters of a table whose baselines run beside its training
SMALL = 20  # labelled rows a class, up to which an encoder is recommended


@dataclass(frozen=True)
class Pages:
    """What to write for people to read."""

    in_folder: bool = True  # the report that quotes no row
    quoting: Path | None = None
    suspects: Path | None = None


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    overwrite: bool = False
    seed: int = 0
    encoder: str | None = None
    device: Any = "cpu"
    dev_only: bool = False
    baselines: bool = True
    jobs: int | None = None
    pages: Pages = Pages()


def run_table(learner: Learner, sources: Sources, options: Options) -> Evaluation:
    with out_folder(options.out, options.overwrite) as folder:
        table = split_table(read_table(sources), options.seed, sources.folds)
        design, out = Design.of(table, options.dev_only), options.out
        show(describe(design.table))
        limit = machine.memory_limit()
        if lack := lack_of_memory(table, options.baselines, effective_n_jobs(None), limit):
            notice(f"warning: {lack}")
        encoder, why = encoder_for(options.encoder, table, options.device)
        if why:
            show(why)
        settings = {"experiment": "train", **learner.settings, "seed": options.seed}
        settings |= {"sample": not (sources.files or sources.classes), "data_hash": digest(table)}
        settings["encoder"] = encoder and encoder.fingerprint()
        if table.rounds:
            settings["cross_validate"] = len(table.rounds)
        folder.check(settings)

        context = Context(options.seed, encoder, resume=out and out / RESUME)
        compared = options.baselines and design.split
        with beside(design.baselines(), bool(compared) and _has_room(table, options)) as baselines:
            evaluation = evaluate(learner, design, context, bool(out), progress_bar)
            evaluation.results.update(machine.provenance(options.device))
            folder.save(evaluation.model, settings, evaluation.results)  # before what may yet fail
            if compared:
                notice("Fitting the baselines (--no-baselines skips them)...")
                evaluation = evaluation.measured(_or_none("baselines", baselines) or {})
        evaluation.results["peak_memory_mb"] = machine.peak_memory_mb()
        show("\n".join(_findings(evaluation, options, settings["sample"])))
        for warning in evaluation.warnings:
            notice(f"warning: {warning}")
        deliver(evaluation, folder, settings, options.pages)
    for advice in _advice(evaluation, options):
        notice(advice)
    return evaluation


def deliver(evaluation: Evaluation, folder: OutFolder, settings: Record, pages: Pages) -> None:
    """Saves the model with its results, and writes the pages."""
    page, html = cache(partial(training_page, evaluation, folder.path or "model")), None
    if pages.in_folder and folder.path:
        notice("Making the report (--no-report skips it)...")
        html = _or_none("report", lambda: page().html)
    folder.save(evaluation.model, settings, evaluation.results, html)
    if pages.quoting:
        page().with_quotes().save(pages.quoting)
        notice(f"Wrote the report that quotes rows to {pages.quoting}.")
    if pages.suspects and not evaluation.opinions:
        notice(f"warning: too few rows have labels to judge any: {pages.suspects} is not written")
    elif pages.suspects:
        for note in write_suspects(pages.suspects, evaluation):
            notice(note)


def _has_room(table: Table, options: Options) -> bool:
    """Whether the baselines are worth a process of their own, and the machine can spare one."""
    worth = BESIDE[0] <= sum(map(len, table.texts)) <= BESIDE[1] and cpu_count() > 1
    return (
        worth
        and options.jobs != 1
        and not lack_of_memory(table, True, 1, machine.memory_limit() / 2)
    )


def _or_none(what: str, work: Callable[[], Any]) -> Any:
    try:
        return work()
    except Exception as error:  # whatever it is, the model and its own scores stand
        notice(f"The {what} failed, and will be left out: {str(error) or type(error).__name__}")
        return None


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Shown on a terminal, once a fit has taken a second."""
    shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1, desc=title, bar_format=shape, leave=False, delay=1, disable=None) as bar:
        yield lambda share: bar.update(min(share, 1 - bar.n))


def _findings(evaluation: Evaluation, options: Options, sample: bool) -> Iterator[str]:
    table, learned, scored = evaluation.table, len(evaluation.learned), len(evaluation.rows)
    yield from evaluation.notes
    which, kept = f"a model fitted to {learned} labelled rows", ", which is the saved one"
    if table.rounds:
        which = f"{len(table.rounds)} models, each on the fold that it never saw"
        kept = f"; the saved one is fitted to all {learned} labelled rows"
    elif evaluation.refitted:
        kept = f"; the saved one is refitted to all {len(table.labelled(table.own_rows))}"
    if scored:
        which += " of the generated sample" * sample
        yield f"The scores are those of {which}{kept if options.out else ''}."
    yield str(evaluation)
    if 0 < scored < FEW_ROWS:
        cure = "label more" if table.rounds or table.given_test else "see --cross-validate"
        yield f"{scored} scored rows are too few to rely on: {cure}."
    expected = evaluation.model.new_domains
    yield from (expected[name].describe(name) for name in [*expected][-SHOWN:])
    if len(expected) > SHOWN:
        yield f"results.json has the same for {len(expected) - SHOWN} more domains."


def _advice(evaluation: Evaluation, options: Options) -> Iterator[str]:
    """What to do next. docs/few-examples.md has the first figure."""
    table = evaluation.table
    if options.out and not evaluation.split:
        out, rows = shlex.quote(str(options.out)), "to_label.csv"
        yield (
            f"To measure it: predict.py {out} YOUR_ROWS --next {TO_LABEL} --out {rows}, "
            f"fill in the labels, and then train.py {rows} --from {out} --out NEW_FOLDER"
        )
    if options.encoder:
        return
    if len(table.labelled(table.own_rows)) <= SMALL * len(table.labels):
        yield "With so few labels, try --encoder auto: at five rows a class it added 16 points."
    elif evaluation.model.unlabelled_domains:
        yield "On a new domain, try --encoder auto: it typically adds 4 to 12 points."
