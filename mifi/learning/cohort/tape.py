"""What a CUDA graph is to a GPU, for a CPU: an update's operations, recorded once and replayed.

On small networks, autograd's bookkeeping and torch's dispatch cost more than the arithmetic. A
replay has neither. Each result keeps its tensor, so views cost nothing, and NumPy does those
operations that round exactly alike in both libraries. A replay gives the bits of a plain call.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

Step = Callable[[], object]
_EXACT: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "eq": np.equal,
    "ge": np.greater_equal,
    "gt": np.greater,
    "le": np.less_equal,
    "lt": np.less,
    "logical_and": np.logical_and,
}
_EXACT_MOST_NUMBERS = 2**14
"""Past this, torch's loops are the faster."""
_WITH_OUT = {
    "amin",
    "cat",
    "clamp",
    "exp",
    "log",
    "maximum",
    "mean",
    "sqrt",
    "sum",
    "tanh",
    "where",
}
_recording: ContextVar["_Recorder | None"] = ContextVar("recording", default=None)


def record(update: Callable[[], None]) -> Step:
    """Make the update, and return a function that makes it again on the same tensors."""
    with _Recorder() as recorder:
        token = _recording.set(recorder)
        try:
            update()
        finally:
            _recording.reset(token)
    steps = recorder.steps

    @torch.no_grad()
    def replay() -> None:
        for step in steps:
            step()

    return replay


def as_one_step(compute: Callable[[], Sequence[Tensor]]) -> Sequence[Tensor]:
    """Call `compute`, which a replay will then call again, and which may go beyond torch."""
    if (recorder := _recording.get()) is None:
        return compute()
    recorder.is_paused = True
    results = compute()
    kept = [result.detach() for result in results]
    recorder.is_paused = False
    recorder.steps.append(partial(_keep, kept, compute))
    return results


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.steps: list[Step] = []
        self.is_paused = False

    def __torch_dispatch__(
        self, func: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        is_constant = func is torch.ops.aten.scalar_tensor.default
        if not (self.is_paused or func.is_view or is_constant):
            self.steps.append(_step(func, args, kwargs or {}, result))
        return result


def _step(operator: Any, args: tuple[Any, ...], keywords: dict[str, Any], result: Any) -> Step:
    name = operator.overloadpacket.__name__
    again = partial(operator, *args, **keywords)
    if not keywords and _suits_numpy(args):
        arrays = [each.detach().numpy() if isinstance(each, Tensor) else each for each in args]
        if name == "copy_":
            return partial(np.copyto, arrays[0], arrays[1])
        if name == "rsub" and len(args) == 2:
            return partial(np.subtract, arrays[1], arrays[0], result.detach().numpy())
        if (ufunc := _EXACT.get(name.removesuffix("_"))) and len(args) == ufunc.nin:
            return partial(ufunc, *arrays, result.detach().numpy())
    if name == "clone":
        return partial(result.detach().copy_, args[0].detach())
    if operator._schema.is_mutable:
        return again
    if name in _WITH_OUT and (name != "sum" or len(args) > 1):
        return partial(getattr(torch, name), *args, **keywords, out=result.detach())
    if isinstance(result, Tensor):
        return partial(_keep, [result.detach()], lambda: [again()])
    return partial(_keep, [each.detach() for each in result], again)


def _suits_numpy(args: tuple[Any, ...]) -> bool:
    return all(
        each.dtype in (torch.float32, torch.bool) and each.numel() <= _EXACT_MOST_NUMBERS
        for each in args
        if isinstance(each, Tensor)
    )


def _keep(kept: Sequence[Tensor], compute: Callable[[], Sequence[Tensor]]) -> None:
    for place, result in zip(kept, compute(), strict=True):
        place.copy_(result)
