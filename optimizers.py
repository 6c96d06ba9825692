"""The two half-steps of Algorithm 1, and an Adam that can skip the rows a batch did not use."""

from collections.abc import Iterable

import torch
from torch import Tensor

from threads import spread

# A sparse gradient's wide rows are updated where they lie, one by one. Narrow ones are too many
# for that: they are copied out and back, in blocks that stay in the CPU's cache.
WIDE = 512
BLOCK = 256
Tensors = list[Tensor] | tuple[Tensor, ...]


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step down `loss`. No parameter outside `optimizer` gets a gradient."""
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        # Fused Adam reads memory in order, whatever the strides say.
        dense = gradient is not None and not gradient.is_sparse
        parameter.grad = gradient.contiguous() if dense else gradient
    optimizer.step()
    optimizer.zero_grad()


def ascend(optimizer: torch.optim.Optimizer, objective: Tensor) -> None:
    """One step up `objective`."""
    descend(optimizer, -objective)


class Adam(torch.optim.Adam):
    """Fused Adam. On a sparse gradient it is lazy: other rows, and their moments, stand still."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, lr, fused=True)
        self._rows: dict[Tensor, list[tuple[Tensor, ...]]] = {}  # views of weights and moments

    def load_state_dict(self, state_dict: dict) -> None:
        super().load_state_dict(state_dict)
        self._rows.clear()

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        jobs = []
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None and parameter.grad.is_sparse:
                    jobs.append((parameter, parameter.grad.coalesce(), group))
                    parameter.grad = None
        spread(self._step_rows, jobs)
        super().step()

    def _step_rows(self, parameter: Tensor, gradient: Tensor, group: dict) -> None:
        state = self.state[parameter]
        if not state:
            state["step"] = torch.zeros(())
            state["exp_avg"], state["exp_avg_sq"] = (torch.zeros_like(parameter) for _ in range(2))
        state["step"] += 1
        tables = parameter.detach(), state["exp_avg"], state["exp_avg_sq"]

        def update(values: Tensors, weights: Tensors, means: Tensors, squares: Tensors) -> None:
            torch._fused_adam_(
                weights, values, means, squares, [], [state["step"]] * len(values),
                lr=group["lr"], beta1=group["betas"][0], beta2=group["betas"][1], eps=group["eps"],
                weight_decay=0.0, amsgrad=False, maximize=False,
            )  # fmt: skip

        index, values = gradient.indices()[0], gradient.values()
        if parameter.shape[1] >= WIDE and len(index):
            if parameter not in self._rows:
                self._rows[parameter] = [table.unbind() for table in tables]
            used = index.tolist()
            update(values.unbind(), *([rows[i] for i in used] for rows in self._rows[parameter]))
            return
        for rows, block in zip(index.split(BLOCK), values.split(BLOCK), strict=True):
            copies = [table.index_select(0, rows) for table in tables]
            update([block], *([copy] for copy in copies))
            for table, copy in zip(tables, copies, strict=True):
                table.numpy()[rows.numpy()] = copy.numpy()  # faster than index_copy_
