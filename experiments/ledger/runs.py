"""The ledger's runs. They score the test rows after every epoch, which no script does."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from experiments.ledger.causes import ALL_ROWS, JOINT, OTHER_FOLDS, OURS
from experiments.methods.contract import Method
from experiments.study import Study
from mdat import data
from mdat.paper.epochs import Part
from mdat.paper.run import Run
from mdat.paper.scoring import score
from mdat.rows import Batch


class Watched(Run):
    """Has more curves, which neither training nor selection reads.

    They are each domain's test accuracy, and the scores that --no-averaging would have had.
    """

    def steps(
        self, batch_size: int, model: nn.Module, *others: Part
    ) -> Iterator[tuple[float, Batch]]:
        length = self.dataset.steps_per_epoch(batch_size)
        for step in super().steps(batch_size, model, *others):
            yield step
            if self.averaging and (self.step + 1) % length == 0:
                self._watch("unaveraged dev", list(self._dev(model).values()))
                self._watch("unaveraged test", list(self._test(model).values()))

    def _end_epoch(self, model: nn.Module, *rest: Any) -> None:  # type: ignore[override]
        for domain, accuracy in self._test(model).items():
            self._watch(f"test {domain}", [accuracy])
        super()._end_epoch(model, *rest)

    def _epoch_line(self, epoch: int) -> str:
        dev = self.curves["dev_accuracy"][-1]
        return f"{self.name}  epoch {epoch}/{self.epochs}  development {dev:.2f}"

    def _test(self, model: nn.Module) -> dict[str, float]:
        return {d: score(model, d, split)["accuracy"] for d, split in self.dataset.test.items()}

    def _watch(self, curve: str, accuracies: list[float]) -> None:
        self._others[curve] = [*torch.tensor(accuracies, dtype=torch.float64)]


class Ledger(Study):
    """The scripts with `--ramp-steps 0`, for all their epochs. `mdd-clock` gives their default."""

    patience, averaging, keeps_features, limits = None, True, False, {}

    def __init__(self, args: Namespace, stand_in: bool = False) -> None:
        super().__init__(args)
        self.stand_in = stand_in

    def heading(self, benchmark: str) -> str:
        heading = super().heading(benchmark)
        return heading.replace("test", "proxy targets'") if self.stand_in else heading

    def new_run(self, method: Method, *given: Any) -> Run:
        joint = any(method in methods for methods in JOINT.values())
        if self.plan.dev_only or not (method is OURS or joint):
            return super().new_run(method, *given)
        return Watched(*given)

    def cases(self, benchmark: str, method: Method) -> list[data.Dataset]:
        all_rows = method is ALL_ROWS or method in JOINT[benchmark]
        if benchmark == "fdu" or not (method is OTHER_FOLDS or all_rows or self.stand_in):
            return self.datasets(benchmark)
        domains, parts = data.domains_of(benchmark, self.plan.sample), self.parts[benchmark]
        reviews = data.load_amazon(domains, self.plan.data, self.plan.sample)
        reviews = replace(reviews, permutation=int(method is OTHER_FOLDS))
        if benchmark == "amazon":
            return [reviews.fold(k) for k in parts]
        cases = [stand_in(reviews, t) if self.stand_in else reviews.adaptation(t) for t in parts]
        if all_rows:
            return [replace(c, train={d: reviews.labelled[d] for d in c.train}) for c in cases]
        return cases


def stand_in(reviews: data.AmazonReviews, target: str) -> data.Dataset:
    """Adaptation among `target`'s sources, to the one after it. No row of `target` is read.

    The stand-in is scored on its small file, so no test row's label is read either.
    """
    domains = [*reviews.labelled]
    chosen = domains[(domains.index(target) + 1) % len(domains)]
    small, large = (
        {d: s for d, s in files.items() if d != target}
        for files in (reviews.labelled, reviews.large)
    )
    rows = np.random.RandomState(0).permutation(len(large[chosen].rows))[: len(small[chosen].rows)]
    small[chosen], large[chosen] = large[chosen].take(rows), small[chosen]
    dataset = replace(reviews, labelled=small, large=large).adaptation(chosen)
    return replace(dataset, digest=f"stand-in {reviews.digest}")
