"""Image transfer tasks for `train_office.py`: their flags, features, batches and results."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from mdat import flags, ranks
from mdat.checkpoints import load_weights
from mdat.data import shuffled
from mdat.errors import UserError, notice, show
from mdat.losses import UNLABELLED
from mdat.office import images
from mdat.office.model import ImageEncoder, ImageModel
from mdat.paper import report
from mdat.paper.folder import Folder, Record, unfinished
from mdat.table.output import write_rows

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
    """The source and target pairs that the flags choose, with features computed on first use."""

    def __init__(self, args: Namespace, plan: flags.Plan) -> None:
        if bool(args.source) != bool(args.target):
            raise UserError("give --source and --target together")
        if args.source and (args.tasks or args.dataset or args.sample):
            raise UserError("--tasks, --dataset and --sample are not for --source")
        if args.sample and args.dataset == "office31":
            raise UserError("--sample has Office-Home's layout: leave out --dataset")
        only_home = images.find_home(args.data) and not (args.data / "office31").exists()
        self.home = args.sample or (args.dataset == "office-home" if args.dataset else only_home)
        self.encoder = args.encoder  # with none, the generated images' pixels are read
        self.device = plan.device
        if args.source:
            self.pairs = {OWN_TASK: ("source", "target")}
            sets = {side: images.read_folder(vars(args)[side]) for side in self.pairs[OWN_TASK]}
        else:
            tasks = flags.choose(
                "--tasks", args.tasks, images.HOME_TASKS if self.home else images.OFFICE_TASKS
            )
            self.pairs = {task: task.partition("-")[::2] for task in tasks}
            load = images.load_home if self.home else images.load_office
            sets = load(images.generate_home() if plan.sample else plan.data)
        self.sets, self.classes = sets, next(iter(sets.values())).class_names()
        self.labels = {name: found.labels(self.classes) for name, found in sets.items()}
        if not plan.out and (self.labels.get("target", torch.zeros(1)) == UNLABELLED).all():
            raise UserError("the target has no labels to score: pass --out DIR for its predictions")
        for name, labels in self.labels.items():
            known = labels[labels != UNLABELLED]
            counts = f"{len(known)} of them labelled, in {len(known.unique())} classes"
            notice(f"{sets[name].folder}: {len(labels)} images, {counts}.")
        encoder = ImageEncoder(self.encoder, self.device) if self.encoder else None
        encode = encoder.encode_cached if encoder else images.Images.pixels
        self._features = cache(lambda name: encode(sets[name]).to(self.device))
        self.settings = {"encoder": encoder.fingerprint if encoder else "pixels"}
        self.settings["data_hash"] = images.digest([*sets.values()])[:16]

    def transfer(self, task: str) -> Transfer:
        source, target = self.pairs[task]
        labels = self.labels[source].to(self.device)
        return Transfer(self._features(source), labels, self._features(target), len(self.classes))

    def accuracy(self, task: str, model: ImageModel) -> float | None:
        """In percent, on the target's labelled images, if it has any."""
        target = self.pairs[task][1]
        labels = self.labels[target]
        correct = model.predict(self._features(target)).argmax(1).cpu() == labels
        return report.accuracies(correct[labels != UNLABELLED].numpy())["accuracy"]

    def write_predictions(self, model: ImageModel, file: Path) -> None:
        confidences, numbers = model.predict(self._features("target")).max(1)
        columns = "file", "prediction", "confidence"
        rows = zip(self.sets["target"].names(), numbers.tolist(), confidences.tolist(), strict=True)
        cells = ((name, self.classes[label], round(sure, 4)) for name, label, sure in rows)
        for note in write_rows(file, columns, (dict(zip(columns, c, strict=True)) for c in cells)):
            notice(note)


def run_transfers(train: Callable, source_only: Callable, args: Namespace, used: Record) -> None:
    """Train both models on every task with every seed, skipping finished runs; print the table."""
    tasks = Tasks(args, plan := flags.start(args))
    settings = {"experiment": "office", **used, **tasks.settings}
    settings |= {"sample": True} if plan.sample else {}
    folder = Folder(plan.out, settings, [*images.OFFICE_TASKS, *images.HOME_TASKS, OWN_TASK])
    trials = folder.trials({task: task for task in tasks.pairs}, plan.seeds)
    for trial in unfinished(trials):
        task, name, transfer = trial.case, trial.name, tasks.transfer(trial.case)
        notice(f"{name}: training...")
        started, model = time.perf_counter(), train(transfer, trial.seed)
        if not all(weights.isfinite().all() for weights in model.parameters()):
            raise UserError(f"{name}: the weights are not finite; use a smaller --gamma")
        scores = {"accuracy": tasks.accuracy(task, model), "source_only_accuracy": None}
        if scores["accuracy"] is not None:
            scores["source_only_accuracy"] = tasks.accuracy(task, source_only(transfer, trial.seed))
            notice("{}  MDD {:.2f}  source only {:.2f}".format(name, *scores.values()))
        folder.save_weights(name, model, tasks.classes)
        if plan.out and args.source:  # also replaces one that an earlier run left
            tasks.write_predictions(model, plan.out / f"predictions-seed-{trial.seed}.csv")
        run = {"task": task, "accuracy": scores["accuracy"], "domains": {task: scores}}
        trial.finish(run | {"seconds": round(time.perf_counter() - started, 1)}, plan.device)

    if (summary := report.summarise(folder.runs, folder.domains))["average"] is not None:
        source = f"frozen {tasks.encoder}" if tasks.encoder else "pixels"
        source += " of generated images" if plan.sample else ""
        show(f"Target accuracy in percent, over {len(folder.runs)} run(s), on {source}")
        slides = report.published("mdd-home" if tasks.home else "mdd")
        show(report.table(summary, cited := {} if args.source or plan.sample else slides, "slides"))
        if cited:
            show("The slides fine-tune an older ResNet-50 checkpoint; ours is not fine-tuned.")
    if plan.out and args.source and not ranks.rank():
        for trial in trials:
            if not (file := plan.out / f"predictions-seed-{trial.seed}.csv").exists():
                model, _ = load_weights(plan.out / f"{trial.name}.pt")
                tasks.write_predictions(model.to(tasks.device), file)
            show(f"The target's predictions are in {file}")
