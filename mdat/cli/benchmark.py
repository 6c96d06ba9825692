"""Runs `train.py` on the paper's benchmarks, split by the protocol of the paper's scripts."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from scipy import sparse

from mdat import data, machine
from mdat.cli.out_folder import refuse_older_run
from mdat.cli.training import progress_bar
from mdat.errors import notice, show
from mdat.flags import choose
from mdat.model.learner import Context, Learner, encoder_for
from mdat.model.model import Model
from mdat.paper.folder import Folder, Record, unfinished, variant_name
from mdat.paper.report import accuracies, benchmark_table, run_record
from mdat.rows import Rows
from mdat.table.names import UNLABELLED
from mdat.table.splits import Splits
from mdat.table.table import Table

FLAGGED = {"metric", "self_training", "tuning"}  # the settings that a flag can change
UNUSED = "bayes fitting blending adapting hiding updating".split()  # which a folder may name


def run_benchmark(learner: Learner, args: Namespace, device: Any) -> None:
    """Trains on every fold or target with every seed, and prints the table."""
    name, out, encoder = args.benchmark, args.out, None
    domains = data.domains_of(name, args.sample)
    folds = choose("--folds", args.folds, range(data.FOLDS))
    parts = folds if name == "amazon" else choose("--target", args.target, domains)
    if out:
        refuse_older_run(out)
    cases: dict[str, Any]
    if name == "fdu":
        files = data.read_fdu(domains, args.data, args.sample)
        digest, cases, table = data.text_digest(files), {"": None}, texts_table(files)
        encoder, _ = encoder_for(args.encoder, table, device)
    else:
        datasets = data.load_benchmark(name, parts, domains, args.data, args.sample)
        digest, cases = datasets[0].digest, {variant_name(d.variant): d for d in datasets}
    settings = {"experiment": f"train {name}", **learner.settings, "sample": args.sample}
    settings |= {"dev_only": args.dev_only, "data_hash": digest[:16]}
    settings["encoder"] = encoder and encoder.fingerprint()
    folder = Folder(out, settings, domains, free=[*learner.settings.keys() - FLAGGED, *UNUSED])

    for trial in unfinished(folder.trials(cases, range(args.seed, args.seed + args.trials))):
        table = counts_table(trial.case, domains) if trial.case else table
        with progress_bar(trial.name) as progress:  # development rows do not train here
            model = learner.fit(table, table.splits.seen, Context(trial.seed, encoder, progress))
        if out and not trial.case:
            model.save(out / trial.name)
            notice(f"Saved a model for predict.py in {out / trial.name}; its label 1 is positive.")
        variant = trial.case.variant if trial.case else {}
        trial.finish(_record(model, table, variant, args.dev_only), device)
    show(benchmark_table(folder.settings, folder.runs, domains, name))
    if encoder and not args.sample:
        show("Our figures use a pretrained encoder; the paper's do not.")


def _record(model: Model, table: Table, variant: Mapping[str, Any], dev_only: bool) -> Record:
    splits = table.splits
    dev = {name: s["accuracy"] for name, s in domain_scores(model, table, splits.dev).items()}
    tested = dict.fromkeys(table.domain_names(splits.test))
    test = tested if dev_only else domain_scores(model, table, splits.test)
    history = model.training.record | {"peak_memory_mb": machine.peak_memory_mb()}
    return run_record(variant, history | {"dev_accuracy": round(fmean(dev.values()), 4)}, dev, test)


def domain_scores(model: Model, table: Table, rows: np.ndarray) -> dict[str, Record]:
    """Accuracy on these rows; where they are texts, also on those that repeat no training row."""
    correct = model.decision.decide(model.answer(table, rows)) == table.label_of[rows]
    unrepeated, scores = None, {}
    if len(table.texts):
        seen = set(table.inputs(table.splits.train))
        unrepeated = np.array([text not in seen for text in table.inputs(rows)])
    for domain in np.unique(table.domain_of[rows]):
        own = table.domain_of[rows] == domain
        fresh = None if unrepeated is None else unrepeated[own]
        scores[table.domains[domain]] = accuracies(correct[own], fresh)
    return scores


def counts_table(dataset: data.Dataset, domains: Sequence[str]) -> Table:
    """An Amazon fold or an adaptation target."""
    unlabelled = {
        domain: data.Split(rows, torch.full((len(rows),), UNLABELLED))
        for domain, rows in dataset.unlabelled.items()
    }
    groups = [
        (split, domains.index(domain), part)
        for part, splits in enumerate((dataset.train, unlabelled, dataset.dev, dataset.test))
        for domain, split in splits.items()
    ]
    splits, *marks = zip(*groups, strict=True)
    domain_of, part_of = (np.repeat(mark, [len(split.rows) for split in splits]) for mark in marks)
    counts = as_matrix(Rows.join([split.rows for split in splits]), dataset.inputs)
    labels = torch.cat([split.labels for split in splits]).numpy()
    return Table((), labels, domain_of, [0, 1], list(domains), _splits(part_of), counts=counts)


def texts_table(files: Mapping[str, data.TextFiles]) -> Table:
    """FDU-MTL."""
    rows = []
    for domain, file in enumerate(files.values()):
        unlabelled = file.unlabelled, [UNLABELLED] * len(file.unlabelled)
        for part, labelled in enumerate((file.train, unlabelled, file.dev, file.test)):
            rows += [(text, label, domain, part) for text, label in zip(*labelled, strict=True)]
    texts, *marks = zip(*rows, strict=True)
    labels, domain_of, part_of = map(np.array, marks)
    return Table(texts, labels, domain_of, [0, 1], list(files), _splits(part_of))


def as_matrix(rows: Rows, features: int) -> sparse.csr_array:
    """With 32-bit indices, which liblinear needs."""
    assert rows.counts is not None
    places = rows.ids.numpy().astype(np.int32), np.asarray(rows.offsets, np.int32)
    return sparse.csr_array((rows.counts.float().numpy(), *places), (len(rows), features))


def _splits(part_of: np.ndarray) -> Splits:
    """`part_of` numbers each row's part in the order of the fields of `Splits`."""
    return Splits(*(np.flatnonzero(part_of == part) for part in range(5)))
