"""Image transfer tasks for `train_office.py`: their flags, features, batches and results."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from mdat import ranks
from mdat.data import shuffled
from mdat.errors import UserError, notice
from mdat.losses import UNLABELLED
from mdat.office import home, images
from mdat.office.image_encoder import ImageEncoder
from mdat.office.image_model import ImageModel
from mdat.paper import report
from mdat.paper.folder import Folder
from mdat.paper.restore import restore_network
from mdat.paper.results import Record
from mdat.paper.scoring import accuracies
from mdat.paper.trials import Experiment, Plan, run_trials
from mdat.table.output import row_writer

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


@dataclass(frozen=True)
class Choice:
    """Some of Office-31's or Office-Home's tasks, or a user's own source and target."""

    encoder: str | None  # None reads the generated images' pixels
    tasks: Sequence[str] = OFFICE_TASKS
    folders: tuple[Path, Path] | None = None


class Tasks:
    """The chosen source and target pairs, with features computed on first use."""

    def __init__(self, choice: Choice, plan: Plan) -> None:
        self.device = plan.device
        if choice.folders:
            self.pairs = {OWN_TASK: ("source", "target")}
            found = map(images.read_folder, choice.folders)
            sets = dict(zip(self.pairs[OWN_TASK], found, strict=True))
        else:
            self.pairs = {task: task.partition("-")[::2] for task in choice.tasks}
            load = home.load if choice.tasks[0] in home.TASKS else images.load_office
            sets = load(home.generate() if plan.sample else plan.data)
        self.sets = sets
        self.classes = next(iter(sets.values())).class_names()
        self.labels = {name: found.labels(self.classes) for name, found in sets.items()}
        if not plan.out and (self.labels.get("target", torch.zeros(1)) == UNLABELLED).all():
            raise UserError("the target has no labels to score: pass --out DIR for its predictions")
        for name, labels in self.labels.items():
            known = labels[labels != UNLABELLED]
            notice(
                f"{sets[name].folder}: {len(labels)} images, {len(known)} of them labelled, "
                f"in {len(known.unique())} classes."
            )
        encoder = ImageEncoder(choice.encoder, self.device) if choice.encoder else home.Pixels()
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


def run_transfers(
    train: Callable[[Transfer, int], ImageModel],
    train_source_only: Callable[[Transfer, int], ImageModel],
    choice: Choice,
    plan: Plan,
    settings: Record,
    slides: Mapping[str, float],
) -> None:
    """Train both models on every task with every seed, skipping finished runs; print the table."""
    tasks = Tasks(choice, plan)
    settings = {"experiment": "office", **settings, **tasks.settings}
    settings |= {"sample": True} if plan.sample else {}
    folder = Folder(plan.out, settings, [*OFFICE_TASKS, *home.TASKS, OWN_TASK])

    def complete(task: str, name: str, seed: int) -> Record:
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
        if plan.out and choice.folders:  # also replaces one that an earlier run left
            tasks.write_predictions(model, plan.out / f"predictions-seed-{seed}.csv")
        run = {"task": task, "accuracy": scores["accuracy"], "domains": {task: scores}}
        return run | {"seconds": round(time.perf_counter() - started, 1)}

    run_trials(plan, Experiment(folder, {task: task for task in tasks.pairs}, complete))
    summary = report.summarise(folder.runs, folder.domains)
    if summary["average"] is not None:
        source = f"frozen {choice.encoder}" if choice.encoder else "pixels"
        if plan.sample:
            source += " of generated images"
        print(f"Target accuracy in percent, over {len(folder.runs)} run(s), on {source}")
        cited = {} if choice.folders or plan.sample else slides
        print(report.table(summary, cited, "slides"))
        if cited:
            print("The slides fine-tune an older ResNet-50 checkpoint; ours is not fine-tuned.")
    if not (plan.out and choice.folders) or ranks.rank():
        return
    for seed in plan.seeds:
        file = plan.out / f"predictions-seed-{seed}.csv"
        if not file.exists():
            weights = plan.out / f"{OWN_TASK}-seed-{seed}.pt"
            model, _ = restore_network(weights, {ImageModel.kind: ImageModel}.get)
            tasks.write_predictions(model.to(tasks.device), file)
        print(f"The target's predictions are in {file}")
