"""Drives a training loop through its epochs: progress, choosing the best epoch, and resuming."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from math import isfinite, nan
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from mdat import machine
from mdat.errors import UserError, notice
from mdat.paper.averaging import INTERVAL, Average
from mdat.paper.folder import Folder
from mdat.paper.results import Record

Item = TypeVar("Item")
Part = nn.Module | torch.optim.Optimizer


class Epochs:
    """One seed's training, from its last checkpoint in `folder` to its last epoch."""

    def __init__(
        self, name: str, seed: int, epochs: int, device: torch.device, folder: Folder
    ) -> None:
        self.name, self.seed, self.epochs = name, seed, epochs
        self.device, self.folder = device, folder
        self.curves: dict[str, list[Any]] = {"dev_accuracy": [], "j_c": [], "j_d": []}
        self.best: Record = {}  # the selected epoch's number and weights
        self.step, self.seconds = 0, 0.0
        self.patience: int | None = None  # stop once this many epochs have brought no better score
        self.averaging = False  # whether an epoch's weights are the `Average` of the run so far
        self.code = ""  # the hash of what defines the model and the loss, where that is known
        self._losses: list[Tensor] = []
        self._others: dict[str, list[Tensor]] = {}
        self._begun = time.perf_counter()

    def iterate(
        self,
        length: int,
        batches: Callable[[range], Iterable[Item]],
        dev_accuracy: Callable[[], float],
        model: nn.Module,
        *others: Part,
        last: int | None = None,
    ) -> Iterator[tuple[float, Item]]:
        """Every step's share of the training done, and its batch; `length` steps an epoch.

        Between epochs this scores `model` on development data, and checkpoints it with `others`.
        At the end, `model` has the weights of the epoch with the best score, the earlier on a
        tie. With `last`, only that many final epochs compete, and the later wins a tie.
        """
        average = Average(model) if self.averaging else None
        parts = (model, *others, average) if average else (model, *others)
        self._resume(parts)
        done, total = len(self.curves["dev_accuracy"]), self.epochs * length
        with tqdm(None, self.name, total, False, initial=done * length, disable=None) as bar:
            for epoch in range(done, self.epochs):
                if self.patience and epoch - self.best.get("epoch", 0) >= self.patience:
                    break
                started = time.perf_counter()
                # Seeding each epoch means that a checkpoint needs no generator's state.
                torch.manual_seed(np.random.SeedSequence([self.seed, epoch]).generate_state(1)[0])
                steps = range(epoch * length, (epoch + 1) * length)
                drawn = batches(steps)  # which may use the model, in evaluation mode
                model.train()
                for step, batch in zip(steps, drawn, strict=True):
                    self.step = step
                    yield step / total, batch
                    bar.update()
                    if average and (steps[-1] - step) % INTERVAL == 0:
                        average.update(step + 1)
                with average.applied() if average else nullcontext():
                    self._end_epoch(model, dev_accuracy, epoch + 1, last)
                self.seconds += time.perf_counter() - started
                self._save(parts)
                with tqdm.external_write_mode():
                    notice(self._epoch_line(epoch + 1))
        model.load_state_dict(self.best["weights"])

    def fit(self, model: nn.Module, solve: Callable[[], Record]) -> None:
        """In place of epochs, for a model that `solve` fits in one go. It returns what it chose."""
        self.best = solve()
        self.seconds = time.perf_counter() - self._begun

    def record(self, j_c: Tensor, j_d: Tensor, **others: Tensor | float) -> None:
        """Keep a step's losses, and any other numbers; each gets a curve of its means by epoch.

        They are read once an epoch, as reading waits for the GPU.
        """
        self._losses.append(torch.stack([j_c.detach(), j_d.detach()]))
        for name, value in others.items():
            if name == "dev_accuracy":
                raise ValueError("dev_accuracy is the run's own curve: choose another name")
            self._others.setdefault(name, []).append(torch.as_tensor(value).detach().float().mean())

    def history(self) -> Record:
        """How the training went, and on what, as `results.json` holds it."""
        chosen = {key: value for key, value in self.best.items() if key != "weights"}
        if scores := self.curves["dev_accuracy"]:
            chosen |= {"dev_accuracy": scores[chosen["epoch"] - 1], "curves": self.curves}
        return {
            "name": self.name,
            "seed": self.seed,
            **chosen,
            **({"code": self.code} if self.code else {}),
            "seconds": round(self.seconds, 1),
            "peak_memory_mb": machine.peak_memory_mb(),
            **machine.provenance(self.device),
        }

    def _end_epoch(
        self, model: nn.Module, dev_accuracy: Callable[[], float], epoch: int, last: int | None
    ) -> None:
        losses = torch.stack(self._losses).cpu().double().mean(0)
        self._losses.clear()
        if not all(values.isfinite().all() for values in (losses, *model.parameters())):
            raise UserError(
                f"{self.name}: the loss or the weights are not finite in epoch {epoch}; "
                "use a smaller --alpha or --beta, and keep the ramp"
            )
        accuracy = round(dev_accuracy(), 4)
        rivals = self.curves["dev_accuracy"][max(0, self.epochs - (last or self.epochs)) :]
        if all(accuracy >= rival if last else accuracy > rival for rival in rivals):
            weights = {key: value.to("cpu", copy=True) for key, value in model.state_dict().items()}
            self.best = {"epoch": epoch, "weights": weights}
        means = {name: torch.stack(own).mean().item() for name, own in self._others.items()}
        means |= zip(("dev_accuracy", "j_c", "j_d"), (accuracy, *losses.tolist()), strict=True)
        self._others.clear()
        for name in self.curves | means:  # None, where an epoch has no such number
            value = round(means[name], 4) if isfinite(means.get(name, nan)) else None
            self.curves.setdefault(name, [None] * (epoch - 1)).append(value)

    def _epoch_line(self, epoch: int) -> str:
        (_, dev), (_, j_c), (_, j_d), *others = ((k, own[-1]) for k, own in self.curves.items())
        more = "".join(f"{name} {value:.4g}  " for name, value in others if value is not None)
        left = tqdm.format_interval(self.seconds / epoch * (self.epochs - epoch))
        return (
            f"{self.name}  epoch {epoch}/{self.epochs}  J_C {j_c:.3f}  J_D {j_d:.3f}  {more}"
            f"development {dev:.2f} (keeping epoch {self.best['epoch']})  {left} left"
        )

    def _save(self, parts: Sequence[Part | Average]) -> None:
        state = {"curves": self.curves, "best": self.best, "seconds": self.seconds}
        state |= {"code": self.code} if self.code else {}
        self.folder.save_checkpoint(self.name, state | {"parts": [p.state_dict() for p in parts]})

    def _resume(self, parts: Sequence[Part | Average]) -> None:
        if state := self.folder.checkpoint(self.name):
            for part, saved in zip(parts, state["parts"], strict=True):
                part.load_state_dict(saved)
            self.curves, self.best, self.seconds = state["curves"], state["best"], state["seconds"]
            if not (codes := state.get("code", self.code)).endswith(self.code):
                notice(f"{self.name}: the code of the model or the loss has changed in mid-run.")
                codes += f"+{self.code}"
            self.code = codes
            notice(f"{self.name}: resuming after epoch {len(self.curves['dev_accuracy'])}.")
