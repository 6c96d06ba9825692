"""One run of a training loop: its epochs, batches, curves, checkpoints and scores."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from math import isfinite
from statistics import fmean
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from mdat import machine
from mdat.data import Batches, Dataset, Split
from mdat.errors import UserError, notice
from mdat.paper.folder import Folder, Record, run_name, variant_name
from mdat.paper.report import accuracies, run_record
from mdat.paper.settings import EncoderSettings, S
from mdat.rows import Batch

CPU = torch.device("cpu")
INTERVAL = 25  # steps between the average's looks at the weights; a look costs about a step
Part = nn.Module | torch.optim.Optimizer


def score(model: Any, domain: str, split: Split) -> Record:
    """`model` is anything with the `predict` of `SharedPrivate`."""
    correct = model.predict(split.rows, domain).argmax(1).cpu() == split.labels
    unrepeated = None if split.unrepeated is None else split.unrepeated.numpy()
    return accuracies(correct.numpy(), unrepeated)


def scores(model: Any, splits: Mapping[str, Split], as_domain: str = "") -> dict[str, Record]:
    """Each domain's, from its own private extractor or from that of `as_domain`."""
    return {domain: score(model, as_domain or domain, split) for domain, split in splits.items()}


def accuracy(model: Any, splits: Mapping[str, Split], as_domain: str = "") -> float:
    """In percent. Every domain has the same weight."""
    return fmean(each["accuracy"] for each in scores(model, splits, as_domain).values())


class Run(Generic[S]):
    """One seed on one dataset, from its last checkpoint in `folder` to its last epoch."""

    patience: int | None = None  # stop once this many epochs have brought no better score
    later = 0  # runs that follow this one, for the time left

    def __init__(
        self,
        dataset: Dataset,
        settings: S,
        seed: int,
        folder: Folder | None = None,
        device: torch.device = CPU,
    ) -> None:
        torch.manual_seed(seed)
        self.dataset, self.settings, self.seed, self.device = dataset, settings, seed, device
        self.folder, self.batch_size = folder or Folder(None, {}), settings.batch_size
        self.name = run_name(variant_name(dataset.variant), seed)
        self.curves: dict[str, list[Any]] = {"dev_accuracy": []}
        self.best: Record = {}  # the chosen epoch's number and weights
        self.step, self.progress, self.seconds = 0, 0.0, 0.0
        self._logged: dict[str, list[Any]] = defaultdict(list)
        self._started = time.perf_counter()

    def epochs(self, model: nn.Module, *others: Part) -> Iterator[int]:
        """The epochs still to do. Each ends in a checkpoint of `model` and the `others`."""
        s, self.model = self.settings, model
        self._draw = Batches(self.dataset, self.batch_size, self.seed, self.device)
        self._length = length = self.dataset.steps_per_epoch(self.batch_size)
        self._set_rates = s.schedule(model, [p for p in others if not isinstance(p, nn.Module)])
        self._average = Average(model) if s.averaging else None
        parts: list[Any] = [model, *others, *filter(None, [self._average])]
        if state := self.folder.checkpoint(self.name):
            self._resume(state, parts)
        done, whole = len(self.curves["dev_accuracy"]), s.epochs * (1 + self.later)
        bar = tqdm(None, self.name, whole * length, False, initial=done * length, disable=None)
        with bar as self._bar:
            for epoch in range(done, s.epochs):
                if self.patience and epoch - self.best.get("epoch", 0) >= self.patience:
                    break
                started = time.perf_counter()
                # Seeding each epoch means that a checkpoint needs no generator's state.
                torch.manual_seed(np.random.SeedSequence([self.seed, epoch]).generate_state(1)[0])
                yield epoch
                self.seconds += time.perf_counter() - started
                self._extend_curves(epoch)
                state = {"curves": self.curves, "best": self.best, "seconds": self.seconds}
                state["parts"] = [part.state_dict() for part in parts]
                self.folder.save_checkpoint(self.name, state)
                self._say(epoch + 1, left=self.seconds * (whole / (epoch + 1) - 1))

    def batches(self, epoch: int) -> Iterator[tuple[int, Batch]]:
        """The epoch's steps, each with its batch. `progress` is the share of the training done."""
        steps = range(epoch * self._length, (epoch + 1) * self._length)
        drawn: Iterable[Batch] = self._draw(steps)
        if self.settings.semi_supervised and epoch:  # the first has no teacher yet
            from mdat.paper.teacher import taught

            with self.averaged():
                drawn = taught(self.model, self._linear, self.dataset.classes, [*drawn])
        self.model.train()
        for step, batch in zip(steps, drawn, strict=True):
            self.step, self.progress = step, step / (self.settings.epochs * self._length)
            self._set_rates(self.progress)
            yield step, batch
            self._bar.update()
            if self._average and (steps[-1] - step) % INTERVAL == 0:
                self._average.update(step + 1)

    def record(self, j_c: Tensor, j_d: Tensor, **others: Tensor | float) -> None:
        """Keep a step's losses, and any other numbers; each gets a curve of its means by epoch."""
        self.log(j_c=j_c, j_d=j_d, **others)

    def log(self, **values: Tensor | float) -> None:
        """They are read once an epoch, as reading waits for the GPU."""
        if "dev_accuracy" in values:
            raise ValueError("dev_accuracy is the run's own curve: choose another name")
        for name, value in values.items():
            self._logged[name].append(torch.as_tensor(value).detach().float().mean())

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Inside, the model has the running average of its weights, if the settings keep one."""
        own = _copy(self.model) if self._average else self.model.state_dict()
        self.model.load_state_dict(self._average.weights if self._average else own)
        yield
        self.model.load_state_dict(own)

    def keep_if_best(self, dev_accuracy: float) -> None:
        """Keep the model's weights, unless an earlier epoch scored as well."""
        earlier, losses = self.curves["dev_accuracy"], [self._mean("j_c"), self._mean("j_d")]
        finite = all(isfinite(loss) for loss in losses if loss is not None)
        if not (finite and all(weights.isfinite().all() for weights in self.model.parameters())):
            raise UserError(
                f"{self.name}: the loss or the weights are not finite in epoch {len(earlier) + 1}; "
                "use a smaller --alpha or --beta, and keep the ramp"
            )
        if round(dev_accuracy, 4) > max(earlier, default=-1):
            self.best = {"epoch": len(earlier) + 1, "weights": _copy(self.model, CPU)}
        earlier.append(round(dev_accuracy, 4))

    def best_model(self) -> Any:
        self.model.load_state_dict(self.best["weights"])
        return self.model

    def steps(self, size: int, model: nn.Module, *others: Part) -> Iterator[tuple[float, Batch]]:
        """The scripts' two loops as one: each step's progress, and its batch of this `size`."""
        self.batch_size = size
        for epoch in self.epochs(model, *others):
            for _, batch in self.batches(epoch):
                yield self.progress, batch
            with self.averaged():
                self.keep_if_best(accuracy(model, self.dataset.dev, self.dataset.target))
        self.best_model()

    def fit(self, model: nn.Module, solve: Callable[[], Record]) -> None:
        """In place of epochs, for a model that `solve` fits in one go. It returns what it chose."""
        self.best = solve()
        self.seconds = time.perf_counter() - self._started

    def result(self, model: nn.Module, test: Mapping[str, Record] | None) -> Record:
        """The finished run as results.json holds it, given its test scores, if any."""
        dataset = self.dataset
        dev = {d: s["accuracy"] for d, s in scores(model, dataset.dev, dataset.target).items()}
        run = {key: value for key, value in self.best.items() if key != "weights"}
        run |= {"dev_accuracy": round(fmean(dev.values()), 4), "split": dataset.split_digest()}
        if "epoch" in run:
            lazy = self.device == CPU and any(getattr(m, "sparse", 0) for m in model.modules())
            run |= {"curves": self.curves, "adam": "lazy" if lazy else "dense"}
        run |= {"seconds": round(self.seconds, 1), "peak_memory_mb": machine.peak_memory_mb()}
        run["model"] = getattr(model, "kind", None)
        return run_record(dataset.variant, run, dev, test or dict.fromkeys(dataset.test))

    @cached_property
    def _linear(self) -> Any:
        from mdat.paper.bayes import Regression

        if isinstance(self.settings, EncoderSettings):  # which knows more than it could teach
            return None
        return Regression(self.dataset.train, self.dataset.classes)

    def _resume(self, state: Record, parts: list[Any]) -> None:
        try:
            for part, saved in zip(parts, state["parts"], strict=True):
                part.load_state_dict(saved)
        except (RuntimeError, ValueError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"{self.name}'s checkpoint is of another network ({cause})") from None
        self.curves, self.best, self.seconds = state["curves"], state["best"], state["seconds"]
        notice(f"{self.name}: resuming after epoch {len(self.curves['dev_accuracy'])}.")

    def _mean(self, name: str) -> float | None:
        values = self._logged.get(name)
        return torch.stack(values).cpu().double().mean().item() if values else None

    def _extend_curves(self, epoch: int) -> None:
        for name in [*self.curves | self._logged][1:]:  # None, where an epoch has no such number
            mean = self._mean(name)
            value = round(mean, 4) if mean is not None and isfinite(mean) else None
            self.curves.setdefault(name, [None] * epoch).append(value)
        self._logged.clear()
        # Runs with no hash of their code still tell their network and their loss's terms.
        own = getattr(self.model, "kind", None), {*self.curves} - {"j_d_weight"}
        for run in self.folder.runs:
            unhashed = self.folder.code and "code_hash" not in run
            if unhashed and (run.get("model", own[0]), {*run["curves"]}) != own:
                self.folder.refuse_code()

    def _say(self, epoch: int, left: float) -> None:
        (_, dev), *others = ((name, curve[-1]) for name, curve in self.curves.items())
        values = "".join(f"{name} {value:.4g}  " for name, value in others if value is not None)
        with tqdm.external_write_mode():
            notice(
                f"{self.name}  epoch {epoch}/{self.settings.epochs}  {values}development {dev:.2f} "
                f"(keeping epoch {self.best['epoch']})  {tqdm.format_interval(left)} left"
            )


class Average:
    """Of a model's weights. Those after step t count as t squared, so the untrained start fades."""

    def __init__(self, model: nn.Module) -> None:
        self.model, self.steps, self.weights = model, 0, _copy(model)

    def update(self, steps: int) -> None:
        """The model's weights stand for every step since the last update."""
        share, self.steps = 1 - (self.steps / steps) ** 3, steps
        for key, value in self.model.state_dict().items():
            kept = self.weights[key]
            kept.lerp_(value, share) if value.is_floating_point() else kept.copy_(value)

    def state_dict(self) -> Record:
        return {"steps": self.steps, "weights": self.weights}

    def load_state_dict(self, state: Record) -> None:
        self.steps = state["steps"]
        for key, value in self.weights.items():
            value.copy_(state["weights"][key])


def _copy(model: nn.Module, device: torch.device | None = None) -> dict[str, Tensor]:
    return {key: value.to(device, copy=True) for key, value in model.state_dict().items()}
