"""The two half-steps of Algorithm 1, and an Adam that can skip the rows a batch did not use."""

from collections.abc import Iterable

import torch
from torch import Tensor

from mdat.fast.threads import spread

BLOCK = 1 << 16  # values of a sparse gradient updated at once, so that they stay in the CPU's cache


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
        size = max(BLOCK // parameter.shape[1], 1)
        scratch = parameter.new_empty(len(tables), size, parameter.shape[1])
        blocks = gradient.indices()[0].split(size), gradient.values().split(size)
        rule = dict(lr=group["lr"], beta1=group["betas"][0], beta2=group["betas"][1])
        rule |= dict(eps=group["eps"], weight_decay=0.0, amsgrad=False, maximize=False)
        for index, values in zip(*blocks, strict=True):
            weights, means, squares = copies = scratch[:, : len(index)].unbind()
            for table, copy in zip(tables, copies, strict=True):
                torch.index_select(table, 0, index, out=copy)
            # The operator behind torch's fused Adam, whose own wrapper costs as much as a block.
            torch._fused_adam_([weights], [values], [means], [squares], [], [state["step"]], **rule)
            for table, copy in zip(tables, copies, strict=True):
                table.numpy()[index.numpy()] = copy.numpy()  # faster than index_copy_
