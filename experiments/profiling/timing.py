"""Times the scripts' own loops and their evaluation, and the same work in plain PyTorch."""

import time
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import TypeVar
from unittest.mock import patch

import torch
import torch.nn.functional as F

import train_fdu
from data import Batches, Dataset
from experiments.profiling.plain import Group, PlainSharedPrivate, plain_groups
from losses import classification_loss, margin_discrepancy, ramp
from mdat.fast.rows import Batch, Rows
from mdat.runs.epochs import Part
from mdat.runs.folder import Folder
from mdat.runs.trials import Run
from models import SharedPrivate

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
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()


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

    def train(self, batches: Iterable[Batch], dense_adam: bool = False) -> SharedPrivate:
        args = Namespace(
            alpha=self.script.ALPHA, beta=self.script.BETA, ramp=True, discrepancy="paper",
            dense_adam=dense_adam, embeddings=None, epochs=1,
        )  # fmt: skip
        run = GivenSteps(self.dataset, 0, args, self.device, Folder(None, {}))
        run.batches = batches
        torch.manual_seed(0)
        with patch.object(train_fdu, "word_vectors", lambda *_: random_vectors(run.dataset.inputs)):
            return self.script.train(run)

    def ours(self, dense_adam: bool = False) -> float:
        """Seconds a step."""
        clock = Clock(self.device)
        self.train(clock.timed(self.batches), dense_adam)
        return clock.seconds

    def plain(self) -> float:
        """Seconds a step. Padding and densifying the batches is not charged."""
        script, start, clock = self.script, self.train([]), Clock(self.device)
        model, auxiliary = PlainSharedPrivate(start), start.auxiliary()
        optimizer = torch.optim.Adam(model.parameters(), script.LEARNING_RATE)
        auxiliary_optimizer = torch.optim.Adam(auxiliary.parameters(), script.LEARNING_RATE)
        prepared = [(self._groups(batch.rows, batch.sizes), batch) for batch in self.batches]

        for groups, batch in clock.timed(prepared):
            features = model.features(groups)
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
        parts = [parts[0]] * WARM_UP + parts
        if plain:
            network = PlainSharedPrivate(model).eval()
            for groups in clock.timed([self._groups(rows, {d: len(rows)}) for d, rows in parts]):
                network.classifier(network.features(groups)).softmax(1)
        else:
            for domain, rows in clock.timed(parts):
                model.predict(rows, domain)
        return clock.seconds * len(self.dataset.dev)

    def _groups(self, rows: Rows, sizes: dict[str, int]) -> list[Group]:
        on_host = rows.to(torch.device("cpu"))
        groups = plain_groups(on_host, sizes, self.dataset.inputs, self.script.BATCH_SIZE)
        return [(domain, x.to(self.device), n.to(self.device)) for domain, x, n in groups]


def random_vectors(words: int) -> torch.Tensor:
    """They cost a step as much as trained ones, and take no minutes to make."""
    return F.pad(F.normalize(torch.randn(words - 1, 100)), (0, 0, 1, 0))
