"""Products of stacked matrices, on the fastest kernel for the case.

On a CPU, each matrix's result is the same to the last bit whatever else is in its stack, so that a
run's numbers do not depend on its cohort. torch's float32 `bmm` does not promise that.
"""

from functools import cache
from typing import cast

import numpy as np
import torch
from torch import Tensor

# oneDNN is twice as fast as BLAS on some CPUs, and fuses bias and activation. But it takes one
# matrix at a time, so only large ones repay the call.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
_ONEDNN_MIN_SIDE = 64
_ONEDNN_MIN_PRODUCTS = 2**20
_SINGLY_MIN_PRODUCTS = 2**22

Layout = tuple[torch.Size, bool]
"""A stack's shape, and whether its matrices are stored transposed."""


def rounds_alike_in_any_stack(device: str) -> bool:
    """A GPU's libraries choose their kernels by the size of the stack."""
    return device == "cpu"


def best_singly(x: Tensor, largest_layer_weights: int) -> bool:
    """Whether stacked networks should take `x` one by one, for oneDNN's float32 kernels."""
    large = x.shape[1] * largest_layer_weights >= _SINGLY_MIN_PRODUCTS
    return large and _ONEDNN and x.is_cpu and x.dtype == torch.float32


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, activation: str = "none") -> Tensor:
    """activation(a @ b + bias), of two stacks, or of matrices where `best_singly` holds."""
    if _suits_onednn(a, b, fused=bias is not None):
        linear = torch.ops.mkldnn._linear_pointwise.default
        return cast("Tensor", linear(a, b.T, bias, activation, [], ""))
    if a.is_cpu and a.dtype == torch.float32:
        return _blas_product(a, b, bias, activation)
    if a.is_cpu and not _stacks_as_singles(_layout(a), _layout(b), bias is not None):
        biases = [None] * len(a) if bias is None else bias.split(1)
        result = torch.cat([*map(_torch_product, a.split(1), b.split(1), biases)])
    else:
        result = _torch_product(a, b, bias)
    if activation == "tanh":
        return result.tanh_()
    return result.relu_() if activation == "relu" else result


def product_into(out: Tensor, a: Tensor, b: Tensor) -> None:
    """out = a @ b, in `out`'s own type."""
    if out.dtype != a.dtype or _suits_onednn(a, b, fused=False):
        out.copy_(product(a, b))
    elif a.is_cpu:
        np.matmul(a.numpy(), b.numpy(), out=out.numpy())
    else:
        torch.matmul(a, b, out=out)


def _blas_product(a: Tensor, b: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    """NumPy calls BLAS once for each matrix of a stack. Its tanh is also ten times torch's."""
    if a.shape[-1] == 1 and bias is None:
        return a * b
    result = a.numpy() @ b.numpy()
    if bias is not None:
        result += bias.numpy()
    if activation == "tanh":
        np.tanh(result, out=result)
    tensor = torch.from_numpy(result)
    return tensor.relu_() if activation == "relu" else tensor


def _torch_product(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
    if bias is not None:
        return torch.baddbmm(bias, a, b)
    return a * b if a.shape[-1] == 1 else torch.bmm(a, b)


def _suits_onednn(a: Tensor, b: Tensor, fused: bool) -> bool:
    if a.ndim > 2:
        return False
    (rows, inner), columns = a.shape, b.shape[1]
    if rows * inner * columns < _ONEDNN_MIN_PRODUCTS or columns < _ONEDNN_MIN_SIDE:
        return False
    return fused or min(rows, inner) >= _ONEDNN_MIN_SIDE


def _layout(stack: Tensor) -> Layout:
    return stack.shape, stack.stride(2) != 1


@cache
def _stacks_as_singles(left: Layout, right: Layout, biased: bool) -> bool:
    """Whether this CPU's bfloat16 kernel for such stacks sums in the order of that for one matrix.

    It nearly always does, and is then much faster. The trial's terms cancel in pairs, so that
    what is left is rounding error, which shows any other order.
    """
    generator = torch.Generator().manual_seed(0)
    a, b = (
        torch.randn(size, columns, rows, generator=generator).bfloat16().mT
        if transposed
        else torch.randn(size, rows, columns, generator=generator).bfloat16()
        for (size, rows, columns), transposed in (left, right)
    )
    half = a.shape[2] // 2
    a[..., :half] *= 2.0 ** torch.randint(8, 24, (half,), generator=generator)
    a[..., half : 2 * half], b[:, half : 2 * half] = a[..., :half], -b[:, :half]
    bias = b[:, :1].contiguous() if biased else None
    biases = [None] * len(a) if bias is None else bias.split(1)
    singly = torch.cat([*map(_torch_product, a.split(1), b.split(1), biases)])
    return torch.equal(_torch_product(a, b, bias), singly)
