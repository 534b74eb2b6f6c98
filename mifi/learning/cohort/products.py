"""Batched matrix products, routed to the fastest kernel that torch has for the case."""

from typing import cast

import torch
from torch import Tensor

# On x86, torch gives float32 products to MKL, which on AMD runs at half oneDNN's speed. oneDNN
# also fuses bias and activation, but takes one matrix at a time, so only large ones repay the call.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
_ONEDNN_MIN_SIDE = 64
_ONEDNN_MIN_PRODUCTS = 2**20
_SINGLY_MIN_PRODUCTS = 2**22
_SIGMOID_MIN_ELEMENTS = 2048


def best_singly(x: Tensor, largest_layer_weights: int) -> bool:
    """Whether stacked networks should take `x` one by one, for oneDNN's float32 kernels.

    Stacks in bfloat16 reach oneDNN as they are.
    """
    large = x.shape[1] * largest_layer_weights >= _SINGLY_MIN_PRODUCTS
    return large and _ONEDNN and x.is_cpu and x.dtype == torch.float32


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, activation: str = "none") -> Tensor:
    """activation(a @ b + bias), of two stacks, or of matrices where `best_singly` holds."""
    if _suits_onednn(a, b, fused=bias is not None):
        linear = torch.ops.mkldnn._linear_pointwise.default
        return cast("Tensor", linear(a, b.T, bias, activation, [], ""))
    if bias is not None:
        result = torch.addmm(bias, a, b) if a.ndim == 2 else torch.baddbmm(bias, a, b)
    else:
        result = a * b if a.shape[-1] == 1 else a @ b
    if activation == "tanh":
        return _tanh_(result)
    return result.relu_() if activation == "relu" else result


def product_into(out: Tensor, a: Tensor, b: Tensor) -> None:
    """out = a @ b, in `out`'s own type."""
    if out.dtype == a.dtype and not _suits_onednn(a, b, fused=False):
        torch.matmul(a, b, out=out)
    else:
        out.copy_(product(a, b))


def _suits_onednn(a: Tensor, b: Tensor, fused: bool) -> bool:
    if a.ndim > 2:
        return False
    (rows, inner), columns = a.shape, b.shape[1]
    if rows * inner * columns < _ONEDNN_MIN_PRODUCTS or columns < _ONEDNN_MIN_SIDE:
        return False
    return fused or min(rows, inner) >= _ONEDNN_MIN_SIDE


def _tanh_(x: Tensor) -> Tensor:
    """tanh in place. MKL's is several times slower than 2 σ(2x) − 1, which needs float32."""
    if x.is_cpu and x.dtype == torch.float32 and x.numel() >= _SIGMOID_MIN_ELEMENTS:
        return x.mul_(2).sigmoid_().mul_(2).sub_(1)
    return x.tanh_()
