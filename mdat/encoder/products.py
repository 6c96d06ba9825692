"""Quicker matrix products for a transformer, on a CPU that has the instructions."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch


class OneDnnLinear(torch.overrides.TorchFunctionMode):
    """The same float32 products by oneDNN. MKL, torch's default, uses no AVX-512 on AMD."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


def quick_products(device: torch.device, training: bool) -> AbstractContextManager:
    """Training multiplies in bfloat16, in half the time. Answers stay in float32."""
    if device.type != "cpu" or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return nullcontext()
    if training or torch.is_grad_enabled():  # oneDNN's product has no gradient
        able = torch.cpu._is_avx512_bf16_supported()
        return torch.autocast("cpu", torch.bfloat16, enabled=training and able)
    return OneDnnLinear()
