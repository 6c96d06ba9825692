"""The two half-steps of Algorithm 1, and an Adam that can skip the rows a batch did not use."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

BLOCK = 256  # rows of a sparse gradient updated at once, so that they stay in the CPU's cache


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
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None and parameter.grad.is_sparse:
                    self._step_rows(parameter, parameter.grad.coalesce(), group)
                    parameter.grad = None
        super().step()

    def _step_rows(self, parameter: Tensor, gradient: Tensor, group: dict) -> None:
        state = self.state[parameter]
        if not state:
            state["step"] = torch.zeros(())
            state["exp_avg"], state["exp_avg_sq"] = (torch.zeros_like(parameter) for _ in range(2))
        tables = parameter, state["exp_avg"], state["exp_avg_sq"]
        blocks = gradient.indices()[0].split(BLOCK), gradient.values().split(BLOCK)
        for index, values in zip(*blocks, strict=True):
            weights, means, squares = (table.index_select(0, index) for table in tables)
            adam(
                [weights], [values], [means], [squares], [], [state["step"].clone()],
                fused=True, amsgrad=False, maximize=False, weight_decay=0.0,
                lr=group["lr"], beta1=group["betas"][0], beta2=group["betas"][1], eps=group["eps"],
            )  # fmt: skip
            for table, block in zip(tables, (weights, means, squares), strict=True):
                table.detach().numpy()[index.numpy()] = block.numpy()  # faster than index_copy_
        state["step"] += 1
