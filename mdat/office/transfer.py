"""Image transfer tasks for `train_office.py`: their flags, features, batches and results."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from mdat import machine, ranks
from mdat.data import shuffled
from mdat.errors import UserError, notice
from mdat.files.output import row_writer
from mdat.flags import Parser, add_data_folder_flag, add_gpu_flag, add_trial_flags, choose, path
from mdat.losses import UNLABELLED
from mdat.office import images
from mdat.office.image_encoder import ImageEncoder
from mdat.office.image_model import ImageModel
from mdat.runs import report
from mdat.runs.folder import Folder, Record
from mdat.runs.jobs import Job, complete_jobs
from mdat.runs.trials import accuracies
from mdat.weights import load_weights

OFFICE_TASKS = "A-W", "D-W", "W-D", "A-D", "D-A", "W-A"  # source first
OWN_TASK = "target"


@dataclass(frozen=True)
class Transfer:
    """All that training may read. The target's labels are not here."""

    source: Tensor  # (images, dimension)
    labels: Tensor
    target: Tensor
    classes: int

    def batches(self, size: int, steps: int, seed: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Each step's source rows, their labels, and as many target rows."""
        orders = (
            torch.from_numpy(shuffled(len(rows), 0, size * steps, seed, key)).to(rows.device)
            for key, rows in enumerate((self.source, self.target))
        )
        pairs = zip(*(order.split(size) for order in orders), strict=True)
        for source, target in tqdm(pairs, total=steps, leave=False, disable=None):
            yield self.source[source], self.labels[source], self.target[target]


class Tasks:
    """The source and target pairs that the flags name, with features computed on first use."""

    def __init__(self, args: Namespace) -> None:
        self.device = machine.choose_device(args.gpu)
        machine.tune_process()
        if args.source:
            sets = {"source": images.read_folder(args.source)}
            sets["target"] = images.read_folder(args.target)
            self.pairs = {OWN_TASK: ("source", "target")}
        else:
            self.pairs = {t: (t[0], t[-1]) for t in choose("--tasks", args.tasks, OFFICE_TASKS)}
            sets = images.load_office(args.data)
        self.sets = sets
        self.classes = next(iter(sets.values())).class_names()
        self.labels = {name: found.labels(self.classes) for name, found in sets.items()}
        if not args.out and (self.labels.get("target", torch.zeros(1)) == UNLABELLED).all():
            raise UserError("the target has no labels to score: pass --out DIR for its predictions")
        for name, labels in self.labels.items():
            known = labels[labels != UNLABELLED]
            notice(
                f"{sets[name].folder}: {len(labels)} images, {len(known)} of them labelled, "
                f"in {len(known.unique())} classes."
            )
        encoder = ImageEncoder(args.encoder, self.device)
        self._features = cache(lambda name: encoder.encode_cached(sets[name]).to(self.device))
        digest = images.digest(list(sets.values()))
        self.settings = {"encoder": encoder.fingerprint, "data_hash": digest[:16]}

    def transfer(self, task: str) -> Transfer:
        source, target = self.pairs[task]
        labels = self.labels[source].to(self.device)
        return Transfer(self._features(source), labels, self._features(target), len(self.classes))

    def accuracy(self, task: str, model: ImageModel) -> float | None:
        """In percent, on the target's labelled images, if it has any."""
        target = self.pairs[task][1]
        labels = self.labels[target]
        correct = model.predict(self._features(target)).argmax(1).cpu() == labels
        return accuracies(correct[labels != UNLABELLED].numpy())["accuracy"]

    def write_predictions(self, model: ImageModel, file: Path) -> None:
        confidences, numbers = model.predict(self._features("target")).max(1)
        columns = "file", "prediction", "confidence"
        rows = zip(self.sets["target"].names(), numbers.tolist(), confidences.tolist(), strict=True)
        with row_writer(file, "csv", columns) as write:
            for name, label, confidence in rows:
                values = name, self.classes[label], round(confidence, 4)
                write(dict(zip(columns, values, strict=True)))


class TransferParser(Parser):
    """The flags that say which images to use, and where results go."""

    def __init__(self, description: str | None, encoder: str) -> None:
        super().__init__(description)
        add = self.add_argument
        add_data_folder_flag(self)
        add("--tasks", nargs="+", metavar="NAME", help=f"only these of: {' '.join(OFFICE_TASKS)}")
        add("--encoder", metavar="NAME", default=encoder, help=f"hub name or folder ({encoder})")
        add("--out", type=path, metavar="DIR", help="keep the results here, and resume from them")
        add_gpu_flag(self)
        add_trial_flags(self)
        self.set_defaults(source=None, target=None)


def run_transfers(
    train: Callable[[Transfer, int], ImageModel],
    train_source_only: Callable[[Transfer, int], ImageModel],
    args: Namespace,
    settings: Record,
    slides: Mapping[str, float],
) -> None:
    """Train both models on every task with every seed, skipping finished runs; print the table."""
    tasks = Tasks(args)
    settings = {"experiment": "office", **settings, **tasks.settings}
    folder = Folder(args.out, settings, [*OFFICE_TASKS, OWN_TASK])

    def complete(name: str, task: str, seed: int) -> Record:
        transfer = tasks.transfer(task)
        notice(f"{name}: training...")
        started = time.perf_counter()
        model = train(transfer, seed)
        if not all(weights.isfinite().all() for weights in model.parameters()):
            raise UserError(f"{name}: the weights are not finite; use a smaller --gamma")
        scores = {"accuracy": tasks.accuracy(task, model), "source_only_accuracy": None}
        if scores["accuracy"] is not None:
            scores["source_only_accuracy"] = tasks.accuracy(task, train_source_only(transfer, seed))
            notice("{}  MDD {:.2f}  source only {:.2f}".format(name, *scores.values()))
        folder.save_weights(name, model, tasks.classes)
        if args.out and args.source:  # also replaces one that an earlier run left
            tasks.write_predictions(model, args.out / f"predictions-seed-{seed}.csv")
        return {
            "name": name,
            "task": task,
            "seed": seed,
            "accuracy": scores["accuracy"],
            "domains": {task: scores},
            "seconds": round(time.perf_counter() - started, 1),
            **machine.provenance(tasks.device),
        }

    seeds = range(args.seed, args.seed + args.trials)
    names = {f"{task}-seed-{seed}": (task, seed) for seed in seeds for task in tasks.pairs}
    complete_jobs(Job(folder, name, partial(complete, name, *run)) for name, run in names.items())
    summary = report.summarise(folder.runs, folder.domains)
    if summary["average"] is not None:
        print(
            f"Target accuracy in percent, over {len(folder.runs)} run(s), on frozen {args.encoder}"
        )
        print(report.table(summary, {} if args.source else slides, "slides"))
        if not args.source:
            print("The slides fine-tune an older ResNet-50 checkpoint; ours is not fine-tuned.")
    for seed in seeds if args.out and args.source and not ranks.rank() else ():
        file = args.out / f"predictions-seed-{seed}.csv"
        if not file.exists():
            model, _ = load_weights(args.out / f"{OWN_TASK}-seed-{seed}.pt")
            assert isinstance(model, ImageModel)
            tasks.write_predictions(model.to(tasks.device), file)
        print(f"The target's predictions are in {file}")
