"""The two half-steps of Algorithm 1, and an Adam that can skip the rows a batch did not use."""

from collections.abc import Iterable
from inspect import unwrap

import numpy as np
import torch
from torch import Tensor

from mdat.fast.build import compiled, launch


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step down `loss`. No parameter outside `optimizer` gets a gradient, nor a frozen one."""
    if loss.numel() != 1:
        raise ValueError(f"a loss is one number, not {tuple(loss.shape)}: take a term's mean")
    parameters = [p for group in optimizer.param_groups for p in group["params"] if p.requires_grad]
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
    """torch's fused Adam. On a sparse gradient it is lazy: other rows and moments stand still."""

    # Without their wrappers, which serve only torch.compile and take seconds to import it.
    add_param_group = unwrap(torch.optim.Adam.add_param_group)
    zero_grad = unwrap(torch.optim.Adam.zero_grad)
    state_dict = unwrap(torch.optim.Adam.state_dict)
    load_state_dict = unwrap(torch.optim.Adam.load_state_dict)

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, lr, fused=True)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None and parameter.grad.is_sparse:
                    self._step_rows(parameter, parameter.grad.coalesce(), group)
                    parameter.grad = None
        unwrap(torch.optim.Adam.step)(self)

    def _step_rows(self, parameter: Tensor, gradient: Tensor, group: dict) -> None:
        if not (state := self.state[parameter]):  # as torch's own
            state |= {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            state["step"] = parameter.new_zeros((), dtype=torch.float32)
        (beta1, beta2), step = group["betas"], state["step"].add_(1).item()
        rate, unbias = group["lr"] / (1 - beta1**step), (1 - beta2**step) ** -0.5
        weights, means, squares = tables = parameter.detach(), state["exp_avg"], state["exp_avg_sq"]
        (rows,), values = gradient.indices().contiguous(), gradient.values().contiguous()
        if compiled(*tables, values):  # the plain lines below, in one pass over memory
            rule = np.array([rate, unbias, beta1, beta2, group["eps"]])
            threads = torch.get_num_threads()
            sizes = len(rows), weights[0].numel(), threads
            launch("lazy_adam", threads, threads, *tables, values, rows, *sizes, rule)
            return
        means[rows] = mean = means[rows].lerp_(values, 1 - beta1)
        squares[rows] = square = squares[rows].lerp_(values.square(), 1 - beta2)
        weights[rows] -= rate * mean / (square.sqrt() * unbias + group["eps"])
