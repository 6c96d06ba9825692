"""Counts what a step asks of a GPU, without one.

Meta tensors take the GPU's path through our code and through fused Adam. They have shapes but no
values, so a step that read a result back, and so waited for the GPU, would fail here.
"""

import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from experiments.profiling.timing import Steps
from mdat.data import Batches
from mdat.fast import stacked
from mdat.paper.results import Record
from mdat.rows import Batch, upload

META, CPU = torch.device("meta"), torch.device("cpu")


@contextmanager
def counting() -> Iterator[Counter]:
    """The operators that run on the device, and the copies to it. A view is neither."""
    counts = Counter(operators=0, uploads=0, waits=0)

    class Operators(TorchDispatchMode):
        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            result = func(*args, **(kwargs or {}))
            given, made = _tensors((args, kwargs)), _tensors(result)
            if not any(tensor.is_meta for tensor in given + made):
                return result
            if any(tensor.is_cpu and (tensor.dim() or "copy" in str(func)) for tensor in given):
                # Only `upload` pins its memory. Any other copy waits for all earlier work.
                callers = (frame.f_code for frame, _ in traceback.walk_stack(None))
                counts["uploads" if upload.__code__ in callers else "waits"] += 1
            elif not func.is_view:
                counts["operators"] += 1
            return result

    class Literals(TorchFunctionMode):  # torch.tensor(..., device=...) copies with no operator
        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = call(*args, **(kwargs or {}))
            if call in (torch.tensor, torch.as_tensor, Tensor.new_tensor) and result.is_meta:
                counts["waits"] += not isinstance(args[-1], Tensor)
            return result

    with Operators(), Literals():
        yield counts


def _tensors(values: object) -> list[Tensor]:
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def calls(steps: Steps) -> Record:
    """Those of the script's second step, drawing its batch included. The first sets Adam up."""
    draw = Batches(steps.dataset, steps.script.BATCH_SIZE, 0, META)

    def counted() -> Iterator[Batch]:
        batches = draw(range(2))
        yield next(batches)
        counts.subtract(counts.copy())
        yield next(batches)

    on_meta = Steps(steps.script, steps.dataset, 0, META)
    with counting() as counts:
        on_meta.train(counted(), True)
    return dict(counts)


def convolution_shapes(steps: Steps) -> int:
    """How many shapes of input the convolutions get in the steps of one seed's whole training."""
    script, shapes = steps.script, set()
    length = script.EPOCHS * steps.dataset.steps_per_epoch(script.BATCH_SIZE)
    for batch in Batches(steps.dataset, script.BATCH_SIZE, 0, CPU)(range(length)):
        for parts in ([batch.rows], batch.rows.split(batch.sizes.values())):  # shared, private
            shapes.add((len(parts), stacked.run_length(parts, script.WIDTHS)))
    return len(shapes)
