"""The paper's benchmarks as tasks for `train.py`, split by the protocol of the paper's scripts."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from mdat import data
from mdat.commands.table_flags import TABLE_FLAGS
from mdat.corpora import generated
from mdat.corpora.published import PAPER
from mdat.errors import notice
from mdat.fast.rows import Rows
from mdat.flags import Parser, choose, number
from mdat.losses import UNLABELLED
from mdat.pretrained.encode import Encoder
from mdat.recipe.count_model import CountModel
from mdat.recipe.ngrams import Ngrams
from mdat.recipe.saved_model import Model
from mdat.recipe.splits import Splits
from mdat.recipe.task import Task, count_task, text_task
from mdat.runs.epochs import Epochs
from mdat.runs.folder import Folder, Record
from mdat.runs.jobs import Job, complete_jobs
from mdat.runs.trials import accuracies, print_table, run_name, run_record


@dataclass(frozen=True)
class Benchmark:
    """One fold or target, or all of FDU-MTL."""

    task: Task
    domains: Sequence[str]  # the names of `task.domain_of`
    variant: Mapping[str, int | str] = field(default_factory=dict)
    ngrams: Ngrams | None = None  # where the rows were text
    unrepeated: np.ndarray | None = None  # for each row: its text is in no training row

    def scores(self, model: CountModel, rows: np.ndarray) -> dict[str, Record]:
        """Accuracy on these rows, by domain."""
        task = self.task
        correct = model.predict(task.inputs, rows).argmax(1) == task.labels[rows]
        scores = {}
        for domain in np.unique(task.domain_of[rows]):
            own = task.domain_of[rows] == domain
            unrepeated = None if self.unrepeated is None else self.unrepeated[rows[own]]
            scores[self.domains[domain]] = accuracies(correct[own], unrepeated)
        return scores

    def result(self, model: CountModel, run: Epochs, dev_only: bool) -> Record:
        """The finished run as `results.json` holds it. Only this reads test rows."""
        splits = self.task.splits
        dev = {name: scores["accuracy"] for name, scores in self.scores(model, splits.dev).items()}
        tested = [self.domains[domain] for domain in np.unique(self.task.domain_of[splits.test])]
        test = dict.fromkeys(tested) if dev_only else self.scores(model, splits.test)
        history = run.history() | {"dev_accuracy": round(fmean(dev.values()), 4)}
        return run_record(self.variant, history, dev, test)


def from_counts(dataset: data.Dataset, domains: Sequence[str]) -> Benchmark:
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
    counts = Rows.join([split.rows for split in splits])
    labels = torch.cat([split.labels for split in splits]).numpy()
    task = count_task(counts, np.zeros(dataset.inputs, int), labels, domain_of, _splits(part_of), 2)
    return Benchmark(task, domains, dataset.variant)


def from_texts(files: Mapping[str, data.TextFiles], encoder: Encoder | None) -> Benchmark:
    """FDU-MTL."""
    rows = []
    for domain, file in enumerate(files.values()):
        unlabelled = file.unlabelled, [UNLABELLED] * len(file.unlabelled)
        for part, labelled in enumerate((file.train, unlabelled, file.dev, file.test)):
            rows += [(text, label, domain, part) for text, label in zip(*labelled, strict=True)]
    texts, *marks = zip(*rows, strict=True)
    labels, domain_of, part_of = map(np.array, marks)
    task, ngrams = text_task(texts, labels, domain_of, _splits(part_of), 2, encoder)
    seen = {texts[row] for row in task.splits.train}
    return Benchmark(task, list(files), {}, ngrams, np.array([text not in seen for text in texts]))


def add_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the paper's benchmarks, in place of a table").add_argument
    add("--benchmark", choices=list(PAPER), help="run this one; --out then works as in its script")
    add("--folds", nargs="+", metavar="K", help="for amazon: from 0 to 4 (default: all)")
    add("--target", nargs="+", metavar="NAME", help="for msuda: a domain (default: each)")
    add("--trials", type=number(int, 1), default=1, help="seeds to run (default: 1)")


def check_flags(parser: Parser, args: Namespace) -> None:
    """Refuse a flag that would have no effect."""
    uses: dict[str, list[str | None]] = {"folds": ["amazon"], "target": ["msuda"]}
    uses |= {"trials": [*PAPER], "encoder": ["fdu", None]}  # None is a user's table
    uses |= {flag: [None] for flag in ("test", "overwrite", *TABLE_FLAGS)}
    if args.benchmark and args.files:
        parser.error("give the files to train on, or --benchmark, but not both")
    for flag, benchmarks in uses.items():
        if getattr(args, flag) != parser.get_default(flag) and args.benchmark not in benchmarks:
            where = (f"--benchmark {name}" if name else "your own table" for name in benchmarks)
            parser.error(f"--{flag.replace('_', '-')} is only for {' or '.join(where)}")


def run_benchmark(
    train: Callable[[Task, Epochs], CountModel],
    args: Namespace,
    settings: Record,
    device: torch.device,
) -> None:
    """Train on every fold or target with every seed, skipping finished runs; print the table."""
    name = args.benchmark
    options = data.FDU_DOMAINS if name == "fdu" else data.AMAZON_DOMAINS
    domains = list(generated.DOMAINS if args.sample else options)
    encoder = Encoder(args.encoder, device) if args.encoder else None
    digest, loaders = _load(args, domains, encoder)
    settings = {"experiment": f"train {name}", **settings, "dev_only": args.dev_only}
    settings |= {"encoder": encoder and encoder.fingerprint(), "data_hash": digest[:16]}
    folder = Folder(args.out, settings, domains)

    def complete(label: str, seed: int, load: Callable[[], Benchmark]) -> Record:
        run, benchmark = Epochs(label, seed, args.epochs, device, folder), load()
        model = train(benchmark.task, run)
        if benchmark.ngrams is None:
            folder.save_weights(run.name, model, [])
        elif args.out:
            _save(model, benchmark.ngrams, encoder, domains, args.out / run.name)
        return benchmark.result(model, run, args.dev_only)

    seeds = range(args.seed, args.seed + args.trials)
    runs = [(run_name(variant, seed), seed, load) for seed in seeds for variant, load in loaders]
    complete_jobs(Job(folder, run[0], partial(complete, *run)) for run in runs)
    print_table(folder, name)
    if encoder and not args.sample:
        print("Our figures use a pretrained encoder; the paper's do not.")


def _load(
    args: Namespace, domains: Sequence[str], encoder: Encoder | None
) -> tuple[str, list[tuple[Mapping[str, int | str], Callable[[], Benchmark]]]]:
    """The data's hash and, for each fold or target, the function that makes its features."""
    if args.benchmark == "fdu":
        files = data.read_fdu(domains, args.data, args.sample)
        return data.text_digest(files), [({}, cache(partial(from_texts, files, encoder)))]
    folds = choose("--folds", args.folds, range(data.FOLDS))
    targets = choose("--target", args.target, domains)
    reviews = data.load_amazon(domains, args.data, args.sample)
    amazon = args.benchmark == "amazon"
    datasets = list(map(reviews.fold, folds) if amazon else map(reviews.adaptation, targets))
    return datasets[0].digest, [(d.variant, partial(from_counts, d, domains)) for d in datasets]


def _save(
    network: CountModel, ngrams: Ngrams, encoder: Encoder | None, domains: list[str], folder: Path
) -> None:
    columns = {role: role for role in ("text", "label", "domain")}
    Model(network, ngrams, encoder, [0, 1], domains, [], columns, header=True).save(folder)
    notice(f"Saved a model for predict.py in {folder}; its label 1 is positive.")


def _splits(part_of: np.ndarray) -> Splits:
    """`part_of` numbers each row's part in the order of the fields of `Splits`."""
    return Splits(*(np.flatnonzero(part_of == part) for part in range(5)))
