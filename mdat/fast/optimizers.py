"""The two half-steps of Algorithm 1, and an Adam that can skip the rows a batch did not use."""

from collections.abc import Iterable
from inspect import unwrap
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mdat.fast import compiled
from mdat.fast.threads import spread

BLOCK = 1 << 16  # values of a sparse gradient updated at once, so that they stay in the CPU's cache


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step down `loss`. No parameter outside `optimizer` gets a gradient, nor a frozen one."""
    if loss.numel() != 1:
        raise ValueError(f"a loss is one number, not {tuple(loss.shape)}: take a term's mean")
    groups = optimizer.param_groups
    parameters = [p for group in groups for p in group["params"] if p.requires_grad]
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

    # Without their wrappers, which serve only torch.compile and take seconds to import it.
    add_param_group = unwrap(torch.optim.Adam.add_param_group)
    zero_grad = unwrap(torch.optim.Adam.zero_grad)
    state_dict = unwrap(torch.optim.Adam.state_dict)
    load_state_dict = unwrap(torch.optim.Adam.load_state_dict)
    _torchs_step = unwrap(torch.optim.Adam.step)

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, lr, fused=True)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        moved = [(p, g) for g in self.param_groups for p in g["params"] if p.grad is not None]
        for parameter, group in moved:
            self._start(parameter, group)
        if all(self._suits_kernel(*pair) for pair in moved):
            for group in self.param_groups:
                self._step_compiled([p for p, own in moved if own is group], group)
            return
        jobs = [(p, p.grad.coalesce(), group) for p, group in moved if p.grad.is_sparse]
        for parameter, *_ in jobs:
            parameter.grad = None
        spread(self._step_rows, jobs)
        self._torchs_step()

    def _start(self, parameter: Tensor, group: dict) -> None:
        """The state that torch's fused Adam would make."""
        if not (state := self.state[parameter]):
            state["step"] = parameter.new_zeros((), dtype=torch.float32)
            state["exp_avg"] = torch.zeros_like(parameter)
            state["exp_avg_sq"] = torch.zeros_like(parameter)
            if group["amsgrad"]:
                state["max_exp_avg_sq"] = torch.zeros_like(parameter)

    def _suits_kernel(self, parameter: Any, group: dict) -> bool:
        state, gradient = self.state[parameter], parameter.grad
        tables = parameter, state["exp_avg"], state["exp_avg_sq"]
        return (
            compiled.suits(*tables, gradient, state["step"])
            and not (group["weight_decay"] or group["amsgrad"] or group["maximize"])
            and all(table.shape == gradient.shape and table.is_contiguous() for table in tables)
        )

    def _step_compiled(self, parameters: list[Any], group: dict) -> None:
        fields: list[compiled.Argument] = []  # a Parameter of adam.c for each
        for parameter in parameters:
            state, gradient, index = self.state[parameter], parameter.grad, None
            shape = gradient.numel(), 1
            if gradient.is_sparse:
                gradient = gradient.coalesce()
                (index,), gradient = gradient.indices().contiguous(), gradient.values()
                shape = len(index), parameter[0].numel()
            fields += [parameter, state["exp_avg"], state["exp_avg_sq"], state["step"]]
            fields += [gradient.contiguous(), index, *shape]
            state["step"].numpy()[...] += 1
        rule = np.array([group["lr"], *group["betas"], group["eps"]], np.float64)
        shares = 2 * torch.get_num_threads()
        compiled.run("adam", len(parameters) * shares, compiled.struct(fields), rule, shares)
        torch.autograd.graph.increment_version(parameters)

    def _step_rows(self, parameter: Tensor, gradient: Tensor, group: dict) -> None:
        state = self.state[parameter]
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
