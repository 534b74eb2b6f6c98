"""Batched matrix products, routed to the fastest kernel that torch has for the case."""

import torch
from torch import Tensor

# On x86, torch gives float32 products to MKL, which on AMD runs at half oneDNN's speed. oneDNN
# is reached one matrix at a time, so only large ones repay the call.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
_ONEDNN_MIN_SIDE = 64
_ONEDNN_MIN_PRODUCTS = 2**22
_SIGMOID_MIN_ELEMENTS = 2048


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, activation: str = "none") -> Tensor:
    """activation(a @ b + bias): (n, i, k) @ (n, k, j) + (n, 1, j) -> (n, i, j)."""
    if _suits_onednn(a, b):
        results = _onednn(a, b, bias, activation)
        return results[0][None] if len(results) == 1 else torch.stack(results)
    result = torch.bmm(a, b) if bias is None else torch.baddbmm(bias, a, b)
    if activation == "tanh":
        return _tanh_(result)
    return result.relu_() if activation == "relu" else result


def product_into(out: Tensor, a: Tensor, b: Tensor) -> None:
    """out = a @ b, in `out`'s own type."""
    if _suits_onednn(a, b):
        torch.stack(_onednn(a, b, None, "none"), out=out)
    elif out.dtype == a.dtype:
        torch.bmm(a, b, out=out)
    else:
        out.copy_(torch.bmm(a, b))


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    (_, rows, inner), columns = a.shape, b.shape[2]
    return (
        rows * inner * columns >= _ONEDNN_MIN_PRODUCTS
        and min(rows, inner, columns) >= _ONEDNN_MIN_SIDE
        and a.dtype == torch.float32
        and a.is_cpu
        and _ONEDNN
    )


def _onednn(a: Tensor, b: Tensor, bias: Tensor | None, activation: str) -> list[Tensor]:
    linear = torch.ops.mkldnn._linear_pointwise.default
    biases = [None] * len(a) if bias is None else bias[:, 0].unbind()
    return [
        linear(left, right, shift, activation, [], "")
        for left, right, shift in zip(a.unbind(), b.mT.unbind(), biases, strict=True)
    ]


def _tanh_(x: Tensor) -> Tensor:
    """tanh in place. MKL's is several times slower than 2 σ(2x) − 1, which only float32 can hold."""
    if x.is_cpu and x.dtype == torch.float32 and x.numel() >= _SIGMOID_MIN_ELEMENTS:
        return x.mul_(2).sigmoid_().mul_(2).sub_(1)
    return x.tanh_()
