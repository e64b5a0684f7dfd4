"""Quicker float32 kernels on the CPU, with the same results to rounding."""

import ctypes
import math
import platform
from functools import partial
from typing import Any

import torch

from promptbench_sg.backends.hf.loading import is_quantised

_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715
_FLOATS_THAT_STAY_IN_CACHE = 100_000
# The numbers of two of glibc's `mallopt` settings, and the values that we give them.
_KEEP_FREED_MEMORY = {-1: 512 * 2**20, -3: 32 * 2**20}


def speed_up(model: Any, repack: bool) -> None:
    """`repack` lays weights out for oneDNN, after which only their own layer can read them."""
    ordinary = all(each.is_cpu and each.dtype == torch.float32 for each in model.parameters())
    if not ordinary or is_quantised(model):
        return
    _keep_freed_memory()
    # PyTorch multiplies float32 with MKL, which is slow on AMD processors. oneDNN is not.
    onednn = _onednn_works()
    for module in model.modules():
        kind = type(module).__name__
        if kind in ("NewGELUActivation", "GELUTanh"):
            module.forward = _gelu
        elif onednn and (type(module) is torch.nn.Linear or kind == "Conv1D"):
            weight = module.weight.data
            if kind == "Conv1D":  # GPT-2's linear layer, stored transposed
                weight = weight.t().contiguous()
            if kind == "Conv1D" or (repack and module is not model.get_output_embeddings()):
                weight = torch.ops.mkldnn._reorder_linear_weight(weight)
                module.weight = torch.nn.Parameter(weight, requires_grad=False)
            module.forward = partial(_linear, weight=weight, bias=module.bias)


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the system at once, so each layer would fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in _KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(setting, value)


def _gelu(hidden: torch.Tensor) -> torch.Tensor:
    """The tanh form, written with the sigmoid that equals it and takes half the time."""
    output, slope = hidden.new_empty(hidden.shape), hidden.new_tensor(_GELU_SLOPE)
    step = _FLOATS_THAT_STAY_IN_CACHE * torch.get_num_threads()
    inputs, outputs = hidden.flatten(), output.view(-1)
    for start in range(0, len(inputs), step):
        x, result = inputs[start : start + step], outputs[start : start + step]
        torch.addcmul(slope, x, x, value=_GELU_SLOPE * _GELU_CUBIC, out=result)
        result.mul_(x).sigmoid_().mul_(x)
    return output


def _linear(hidden: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> Any:
    if hidden.numel() < 4 * hidden.shape[-1] and not weight.is_mkldnn:
        return torch.nn.functional.linear(hidden, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(hidden, weight, bias, "none", [], "")


def _onednn_works() -> bool:
    """The operators are private to PyTorch, so they are tried before they are trusted."""
    hidden, weight = torch.arange(32.0).view(1, 8, 4), torch.arange(12.0).view(3, 4)
    try:
        layouts = weight, torch.ops.mkldnn._reorder_linear_weight(weight)
        return all(torch.equal(_linear(hidden, each, None), hidden @ weight.T) for each in layouts)
    except (AttributeError, RuntimeError):
        return False
