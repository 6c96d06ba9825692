"""Times one training step of the scripts' own loops, beside the same step in plain PyTorch.

python -m experiments.speed --out runs/speed
"""

import time
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import ModuleType
from typing import TypeVar
from unittest.mock import patch

import torch
import torch.nn.functional as F

import data
import generated
import machine
import train_amazon
import train_fdu
from checkpoints import Folder
from epochs import Part
from errors import notice, one_line_errors
from experiments.measured import prepare_out, save
from experiments.plain import PlainSharedPrivate, plain_groups
from flags import Parser, add_data_flags, add_gpu_flag, number, path
from losses import classification_loss, margin_discrepancy, ramp
from models import SharedPrivate
from report import align
from rows import Batch
from trials import Run

WARM_UP = 3  # steps that are not timed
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
        self, batch_size: int, model: SharedPrivate, *others: Part
    ) -> Iterator[tuple[float, Batch]]:
        return ((0.5, batch) for batch in self.batches)


def time_fast(
    script: ModuleType,
    dataset: data.Dataset,
    batches: list[Batch],
    device: torch.device,
    dense_adam: bool = False,
) -> tuple[float, SharedPrivate]:
    """Seconds a step, and the model."""
    args = Namespace(
        alpha=script.ALPHA, beta=script.BETA, ramp=True, discrepancy="paper",
        dense_adam=dense_adam, embeddings=None, epochs=1,
    )  # fmt: skip
    clock, run = Clock(device), GivenSteps(dataset, 0, args, device, Folder(None, {}))
    run.batches = clock.timed([batch.to(device) for batch in batches])
    torch.manual_seed(0)
    # Random word vectors cost a step as much as trained ones, and take no minutes to make.
    with patch.object(train_fdu, "word_vectors", random_vectors(dataset.inputs)):
        model = script.train(run)
    return clock.seconds, model


def random_vectors(words: int) -> Callable[..., torch.Tensor]:
    return lambda *_: F.pad(F.normalize(torch.randn(words - 1, 100)), (0, 0, 1, 0))


def time_plain(script: ModuleType, fast: SharedPrivate, inputs: int, batches: list[Batch]) -> float:
    """Seconds a step. Padding and densifying the batches is not charged."""
    device = fast.device
    model, auxiliary, clock = PlainSharedPrivate(fast), fast.auxiliary(), Clock(device)
    optimizer = torch.optim.Adam(model.parameters(), script.LEARNING_RATE)
    auxiliary_optimizer = torch.optim.Adam(auxiliary.parameters(), script.LEARNING_RATE)
    prepared = []
    for batch in batches:
        groups = plain_groups(batch, inputs, script.BATCH_SIZE)
        prepared.append(([(d, x.to(device), n.to(device)) for d, x, n in groups], batch.to(device)))

    for groups, batch in clock.timed(prepared):
        features = model.features(groups)
        logits = model.classifier(features)
        j_c = classification_loss(logits, batch.labels, batch.domains)
        j_d = margin_discrepancy(auxiliary(features), logits, batch.domains, script.BETA)
        optimizer.zero_grad()
        (j_c + script.ALPHA * ramp(0.5) * j_d).backward()
        optimizer.step()

        j_d = margin_discrepancy(auxiliary(features.detach()), logits, batch.domains, script.BETA)
        auxiliary_optimizer.zero_grad()
        (-j_d).backward()
        auxiliary_optimizer.step()
    return clock.seconds


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add_data_flags(parser)
    parser.add_argument("--steps", type=number(int, 1), default=20, help="steps timed (20)")
    add_gpu_flag(parser)
    parser.add_argument("--out", type=path, metavar="DIR", help="write results.json here")
    args = parser.parse_args(argv)
    device = machine.choose_device(args.gpu)
    machine.tune_process()  # for both versions
    if args.out:
        prepare_out(args.out, "speedup")

    domains = generated.DOMAINS if args.sample else None
    fdu = data.load_fdu(domains or data.FDU_DOMAINS, args.data, args.sample)
    amazon = data.load_amazon(domains or data.AMAZON_DOMAINS, args.data, args.sample).fold(0)
    seconds = {}
    for name, script, dataset in (("amazon", train_amazon, amazon), ("fdu", train_fdu, fdu)):
        notice(f"Timing {name}...")
        batches = list(data.batches(dataset, script.BATCH_SIZE, 0, range(WARM_UP + args.steps)))
        fast, model = time_fast(script, dataset, batches, device)
        plain = time_plain(script, model, dataset.inputs, batches)
        seconds[name] = {"plain": plain, "fast": fast}
        if name == "amazon":
            dense, _ = time_fast(script, dataset, batches, device, dense_adam=True)
            seconds["amazon_dense_adam"] = {"plain": plain, "fast": dense}

    speedup = {name: round(times["plain"] / times["fast"], 2) for name, times in seconds.items()}
    source = "generated sample data" if args.sample else "the benchmarks"
    print(f"Seconds a training step on {source}, mean of {args.steps}; {machine.hardware(device)}")
    lines = [
        [name, f"{times['plain']:.3f}", f"{times['fast']:.3f}", f"{speedup[name]:.1f}"]
        for name, times in seconds.items()
    ]
    print(align([["", "plain", "fast", "times"], *lines]))
    if args.out:
        settings = {"experiment": "speed", "steps": args.steps, "sample": args.sample}
        save(args.out, settings, {"speedup": speedup, "seconds": seconds}, device)


if __name__ == "__main__":
    main()
