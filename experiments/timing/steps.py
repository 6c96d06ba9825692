"""Times a script's own loop and its evaluation, and the same work in plain PyTorch."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F

from experiments.runner import Lines
from mdat import data, models, train_amazon, train_fdu
from mdat.fast.layers import plain_bag_linear, plain_convolve_max
from mdat.losses import classification_loss, margin_discrepancy
from mdat.paper.run import CPU, Run, accuracy
from mdat.paper.vectors import SKIP_GRAM, WORD2VEC, WordVectors
from mdat.rows import Batch, Rows

# Each script, its title, and the steps that a round times.
SCRIPTS: dict[str, Any] = {"fdu": (train_fdu, "FDU-MTL", 4), "amazon": (train_amazon, "Amazon", 20)}
WARM_UP, ROUNDS = 2, 3


class Steps:
    """The first steps of a script, on random word vectors: they cost as much as trained ones."""

    def __init__(self, name: str, folder: Path | None, sample: bool, device: torch.device = CPU):
        (self.script, self.title, self.count), self.device = SCRIPTS[name], device
        domains = data.domains_of(name, sample)
        (self.dataset,) = data.load_benchmark(name, [0], domains, folder, sample)
        self.settings = replace(self.script.settings(), epochs=1, averaging=False)
        if name == "fdu":
            vectors = F.pad(F.normalize(torch.randn(self.dataset.inputs - 1, 100)), (0, 0, 1, 0))
            self.settings = replace(self.settings, vectors=lambda *_: vectors)

    def train(self, count: int, device: torch.device, **changes: object) -> models.SharedPrivate:
        """The script's `train`, for this many timed steps and with no evaluation."""
        run = Run(self.dataset, replace(self.settings, **changes), 0, None, device)

        def epochs(model: Any, *_: object) -> list[int]:
            run.model = model
            return [0]

        stand_ins: dict[str, Any] = {
            "epochs": epochs,
            "batches": lambda _: enumerate(self._timed(count, device)),
            "averaged": mock.MagicMock(),
            "keep_if_best": mock.Mock(),
            "best_model": lambda: run.model,
        }
        with mock.patch.multiple(run, **stand_ins), mock.patch.object(self.script, "accuracy"):
            return self.script.train(run)

    def ours(self, compiled: bool = True) -> float:
        with mock.patch.dict(os.environ, {} if compiled else {"MDAT_COMPILE": "0"}):
            self.train(self.count, self.device)
        return self.seconds

    def plain(self) -> float:
        """In groups of 8 rows of one domain, with stock Adam."""
        s, model = self.settings, self.script.network(self.settings, self.dataset).to(self.device)
        auxiliary = model.auxiliary()
        optimizer, adversary = (torch.optim.Adam(part.parameters()) for part in (model, auxiliary))
        with plain_layers():
            for batch in self._timed(self.count, self.device):
                groups = self._groups(batch.sizes, batch.rows.split(batch.sizes.values()))
                features = torch.cat([model.features(rows, {d: len(rows)}) for d, rows in groups])
                logits = model.classifier(features)
                j_c = classification_loss(logits, batch.labels, batch.domains)
                j_d = margin_discrepancy(auxiliary(features), logits, batch.domains, s.beta)
                optimizer.zero_grad()
                (j_c + 0.01 * j_d).backward()
                optimizer.step()
                adversary.zero_grad()
                (
                    -margin_discrepancy(auxiliary(features.detach()), logits, batch.domains)
                ).backward()
                adversary.step()
        return self.seconds

    def evaluation(self, plain: bool) -> float:
        """Seconds to score all the development rows, as after each epoch."""
        model = self.script.network(self.settings, self.dataset).to(self.device)
        dev, started = self.dataset.dev, self._now()
        if plain:
            with plain_layers():
                for domain, rows in self._groups(dev, [split.rows for split in dev.values()]):
                    model.predict(rows, domain)
        else:
            accuracy(model, dev)
        return self._now() - started

    def _timed(self, count: int, device: torch.device) -> Iterator[Batch]:
        """Sets `seconds` to the mean time that the caller spends on a batch."""
        draw = data.Batches(self.dataset, self.settings.batch_size, 0, device)
        batches = [*draw(range(WARM_UP + count))]
        yield from batches[:WARM_UP]
        started = self._now()
        yield from batches[WARM_UP:]
        self.seconds = (self._now() - started) / max(count, 1)

    def _groups(self, domains: Mapping, parts: Sequence[Rows]) -> Iterator[tuple[str, Rows]]:
        size = self.settings.batch_size
        for domain, own in zip(domains, parts, strict=True):
            yield from ((domain, own.span(at, at + size)) for at in range(0, len(own), size))

    def _now(self) -> float:
        if self.device != CPU:
            torch.accelerator.synchronize()
        return time.perf_counter()


@contextmanager
def plain_layers() -> Iterator[None]:
    with mock.patch.multiple(
        models,
        convolve_max=plain_convolve_max,
        drop=F.dropout,
        bag_linear=lambda rows, weight, dropout, sparse: plain_bag_linear(rows, weight, dropout),
        embed_each=lambda parts, vectors: [replace(part, vectors=vectors) for part in parts],
    ):
        yield


def compare(steps: Steps) -> dict[str, list[float]]:
    """Plain seconds, and ours. They take turns, so that a slow spell hits both; medians count."""

    def one_round() -> dict[str, tuple[float, float]]:
        plain = steps.plain()
        found = {"a step": (plain, steps.ours())}
        if steps.device == CPU:
            found["a step with no C compiler"] = plain, steps.ours(compiled=False)
        if steps.script is train_fdu:
            found["all development rows"] = steps.evaluation(True), steps.evaluation(False)
        return found

    rounds = [one_round() for _ in range(ROUNDS)]
    return {
        f"{steps.title}, {name}": [median(found[name][side] for found in rounds) for side in (0, 1)]
        for name in rounds[0]
    }


def first_run(folder: Path | None, cache: Path) -> list[float]:
    """Seconds from reading FDU-MTL to the first steps, with an empty cache, for both recipes."""

    def seconds(name: str, recipe: Mapping) -> float:
        started = time.perf_counter()
        with mock.patch.dict(os.environ, MDAT_CACHE=str(cache / name)):
            Steps("fdu", folder, not folder).train(0, CPU, vectors=WordVectors(recipe=recipe))
        return time.perf_counter() - started

    return [seconds("plain", SKIP_GRAM), seconds("ours", WORD2VEC)]


def table(seconds: Mapping[str, Sequence[float]]) -> Lines:
    lines = ([name, f"{a:.3g}", f"{b:.3g}", f"{a / b:.1f}"] for name, (a, b) in seconds.items())
    return [["seconds", "plain", "ours", "times faster"], *lines]
