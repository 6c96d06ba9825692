"""Times the scripts' own loops and their evaluation, and the same work in plain PyTorch."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import TypeVar

import torch
import torch.nn.functional as F

from mdat.cli.plan import overridden
from mdat.data import Batches, Dataset
from mdat.losses import classification_loss, margin_discrepancy, ramp
from mdat.models import SharedPrivate
from mdat.paper.epochs import Part
from mdat.paper.folder import Folder
from mdat.paper.run import Run
from mdat.paper.trials import Plan
from mdat.paper.vectors import WordVectors
from mdat.rows import Batch, Rows

WARM_UP = 2  # items that are not timed
Item = TypeVar("Item")


class Clock:
    """The mean time that a loop over `timed(items)` spends on an item."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.seconds = device, 0.0

    def timed(self, items: Sequence[Item]) -> Iterator[Item]:
        yield from items[:WARM_UP]
        started = self._now()
        yield from items[WARM_UP:]
        self.seconds = (self._now() - started) / (len(items) - WARM_UP)

    def _now(self) -> float:
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter()


@contextmanager
def uncompiled() -> Iterator[None]:
    """Run as on a machine with no C compiler."""
    before = os.environ.get("MDAT_COMPILE", "")
    os.environ["MDAT_COMPILE"] = "0"
    try:
        yield
    finally:
        os.environ["MDAT_COMPILE"] = before


class GivenSteps(Run):
    """A run over given batches, with no evaluation and no checkpoint."""

    batches: Iterable[Batch]

    def steps(
        self, batch_size: int, model: torch.nn.Module, *others: Part
    ) -> Iterator[tuple[float, Batch]]:
        return ((0.5, batch) for batch in self.batches)


class Steps:
    """The first `count` steps of one script on one dataset."""

    def __init__(
        self, script: ModuleType, dataset: Dataset, count: int, device: torch.device
    ) -> None:
        self.script, self.dataset, self.device = script, dataset, device
        draw = Batches(dataset, script.BATCH_SIZE, 0, device)
        self.batches = list(draw(range(WARM_UP + count)))

    def train(
        self, batches: Iterable[Batch], dense_adam: bool = False, **changes: object
    ) -> SharedPrivate:
        stand_ins = {"dense_adam": dense_adam, "vectors": RandomVectors(), **changes}
        settings = overridden(self.script.settings(), stand_ins, Plan(device=self.device))
        run = GivenSteps(self.dataset, settings, 0, Folder(None, {}), self.device)
        run.batches = batches
        torch.manual_seed(0)
        return self.script.train(run)

    def ours(self, dense_adam: bool = False) -> float:
        """Seconds a step."""
        clock = Clock(self.device)
        self.train(clock.timed(self.batches), dense_adam)
        return clock.seconds

    def plain(self) -> float:
        """Seconds a step, in groups of 8 rows of one domain, with stock Adam."""
        script, model, clock = self.script, self.train([]).plain(), Clock(self.device)
        auxiliary = model.auxiliary()
        optimizer = torch.optim.Adam(model.parameters(), script.LEARNING_RATE)
        auxiliary_optimizer = torch.optim.Adam(auxiliary.parameters(), script.LEARNING_RATE)

        for batch in clock.timed(self.batches):
            groups = self._groups(batch.rows, batch.sizes)
            features = torch.cat([model.features(rows, {d: len(rows)}) for d, rows in groups])
            logits = model.classifier(features)
            j_c = classification_loss(logits, batch.labels, batch.domains)
            j_d = margin_discrepancy(auxiliary(features), logits, batch.domains, script.BETA)
            optimizer.zero_grad()
            (j_c + script.ALPHA * ramp(0.5) * j_d).backward()
            optimizer.step()

            features = features.detach()
            j_d = margin_discrepancy(auxiliary(features), logits, batch.domains, script.BETA)
            auxiliary_optimizer.zero_grad()
            (-j_d).backward()
            auxiliary_optimizer.step()
        return clock.seconds

    @torch.no_grad()
    def evaluation(self, plain: bool) -> float:
        """Seconds to score all the development rows, as after each epoch."""
        model, clock = self.train([]), Clock(self.device)
        parts = [(domain, split.rows) for domain, split in self.dataset.dev.items()]
        model = model.plain() if plain else model
        warm_up = [(domain, rows.span(0, 2 * self.script.BATCH_SIZE)) for domain, rows in parts[:1]]
        for domain, rows in clock.timed(warm_up * WARM_UP + parts):
            for _, group in self._groups(rows, {domain: len(rows)}) if plain else [(domain, rows)]:
                model.predict(group, domain)
        return clock.seconds * len(self.dataset.dev)

    def _groups(self, rows: Rows, sizes: dict[str, int]) -> Iterator[tuple[str, Rows]]:
        size = self.script.BATCH_SIZE
        for domain, own in zip(sizes, rows.split(sizes.values()), strict=True):
            yield from ((domain, own.span(at, at + size)) for at in range(0, len(own), size))


class RandomVectors(WordVectors):
    """They cost a step as much as trained ones, and take no minutes to make."""

    def __call__(self, corpus: Rows, vocabulary: Sequence[str]) -> torch.Tensor:
        return F.pad(F.normalize(torch.randn(len(vocabulary) - 1, 100)), (0, 0, 1, 0))
