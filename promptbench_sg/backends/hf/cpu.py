"""Quicker float32 kernels on the CPU, with the same results to rounding."""

import ctypes
import math
import mmap
import platform
import sys
from collections import Counter
from functools import partial
from typing import Any

import torch

from promptbench_sg.backends.hf.loading import is_quantised

_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715
_FLOATS_THAT_STAY_IN_CACHE = 100_000
_FEWEST_TOKENS_FOR_ONEDNN = 4
_TOKENS_IN_A_ROUND_BATCH = 512
_HAS_AVX2_AT_MOST = torch.backends.cpu.get_cpu_capability() == "AVX2"
# The numbers of two of glibc's `mallopt` settings, and the values that we give them.
_KEEP_FREED_MEMORY = {-1: 512 * 2**20, -3: 32 * 2**20}


def speed_up(model: Any, repack: bool) -> None:
    """Give the model's linear layers the quickest kernel for this CPU.

    `repack` lays weights out for oneDNN, after which only their own layer can read them.
    """
    ordinary = all(each.is_cpu and each.dtype == torch.float32 for each in model.parameters())
    if not ordinary or is_quantised(model):
        return
    _keep_freed_memory()
    # PyTorch multiplies float32 with MKL, which leaves much of an AMD processor unused.
    onednn = _onednn_works()
    readers = Counter(x.data_ptr() for _, x in model.named_parameters(remove_duplicate=False))
    for module in model.modules():
        kind = type(module).__name__
        if kind in ("NewGELUActivation", "GELUTanh"):
            module.forward = _gelu
        elif onednn and (type(module) is torch.nn.Linear or kind == "Conv1D"):
            weight = stored = module.weight.data
            if kind == "Conv1D":  # GPT-2's linear layer, stored transposed
                weight = weight.T.contiguous()
                module.weight.data = weight.T
            # With AVX2, other kernels win on large batches, and they need the plain layout.
            if repack and not _HAS_AVX2_AT_MOST and module is not model.get_output_embeddings():
                weight = torch.ops.mkldnn._reorder_linear_weight(weight)
                module.weight = torch.nn.Parameter(weight, requires_grad=False)
            is_copy = weight.is_mkldnn or weight.data_ptr() != stored.data_ptr()
            if is_copy and readers[stored.data_ptr()] == 1:
                _let_go_of(stored)
            module.forward = partial(_linear, weight=weight, bias=module.bias)


def _let_go_of(stored: torch.Tensor) -> None:
    """Gives back the pages of a weight that nothing reads again, now that its layer has a copy.

    Mapped from a file, they would stay in memory for as long as any other weight of that file.
    """
    start = -(-stored.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    size = (stored.data_ptr() + stored.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and stored.is_contiguous() and size > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)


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
    """One product, by the kernel that is quickest for its shape."""
    outputs, inputs = weight.shape
    tokens = hidden.numel() // inputs
    large_with_avx2 = tokens >= _TOKENS_IN_A_ROUND_BATCH and _HAS_AVX2_AT_MOST
    suits_mkl = tokens < _FEWEST_TOKENS_FOR_ONEDNN or (large_with_avx2 and outputs <= inputs)
    if suits_mkl and not weight.is_mkldnn:
        return torch.nn.functional.linear(hidden, weight, bias)
    if large_with_avx2 and tokens % _TOKENS_IN_A_ROUND_BATCH == 0:
        return _as_a_convolution(hidden, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(hidden, weight, bias, "none", [], "")


def _as_a_convolution(
    hidden: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    """The same product: the tokens are a row of pixels, and their features the channels.

    oneDNN builds this kernel anew for each number of tokens, so only round batches use it.
    """
    image = hidden.reshape(1, 1, -1, hidden.shape[-1]).permute(0, 3, 1, 2)
    filters = weight[:, None, None].permute(0, 3, 1, 2)
    output = torch.nn.functional.conv2d(image, filters, bias)
    return output.permute(0, 2, 3, 1).reshape(*hidden.shape[:-1], -1)


def _onednn_works() -> bool:
    """Whether oneDNN's operators work. They are private to PyTorch, so they are tried first."""
    hidden, weight = torch.arange(32.0).view(1, 8, 4), torch.arange(12.0).view(3, 4)
    try:
        layouts = weight, torch.ops.mkldnn._reorder_linear_weight(weight)
        return all(torch.equal(_linear(hidden, each, None), hidden @ weight.T) for each in layouts)
    except (AttributeError, RuntimeError):
        return False
