"""Quicker float32 kernels on the CPU, with the same results to rounding."""

from functools import partial
from typing import Any

import torch


def speed_up(model: Any) -> None:
    """PyTorch multiplies float32 with MKL, which is slow on AMD processors. oneDNN is not."""
    onednn = model.device.type == "cpu" and model.dtype == torch.float32 and _onednn_works()
    for module in model.modules():
        kind = type(module).__name__
        if kind == "NewGELUActivation":  # the same formula, in one pass instead of eight
            module.forward = partial(torch.nn.functional.gelu, approximate="tanh")
        elif onednn and kind == "Linear" and type(module).__module__.startswith("torch.nn"):
            module.forward = partial(_linear, weight=module.weight, bias=module.bias)
        elif onednn and kind == "Conv1D":  # GPT-2's linear layer, stored transposed
            module.weight.data = module.weight.data.t().contiguous().t()
            module.forward = partial(_linear, weight=module.weight.t(), bias=module.bias)


def _linear(hidden: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> Any:
    if hidden.numel() < 4 * hidden.shape[-1]:
        return torch.nn.functional.linear(hidden, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(hidden, weight, bias, "none", [], "")


def _onednn_works() -> bool:
    """The operator is private to PyTorch, so it is tried before it is trusted."""
    hidden, weight = torch.arange(32.0).view(1, 8, 4), torch.arange(12.0).view(3, 4)
    try:
        return torch.equal(_linear(hidden, weight, None), hidden @ weight.t())
    except (AttributeError, RuntimeError):
        return False
