"""Gymnasium spaces from the text that Stable-Baselines3 saves beside each one's pickle."""

import math
import re
from ast import literal_eval
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space
from numpy.typing import NDArray

MAX_NUMBERS = 2**24
"""In one observation or action."""
_LEFT_OUT = "..."
"""NumPy prints only the ends of an array of over a thousand numbers."""
_CLASS = re.compile(r"<class 'gym(?:nasium)?\.spaces\.\w+\.(\w+)'>")
_ENTRY = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")[:,] (\w+)\(((?:[^()]|\([^()]*\))*)\)"""
)
_BOX = re.compile(r"([^,]+), ([^,]+), \(([\d, ]*)\), (\w+)")


def read_space(saved: Mapping[str, Any]) -> Space[Any]:
    """Raises `ValueError` for a space that no algorithm takes, or that the text does not give."""
    if not (named := _CLASS.fullmatch(str(saved[":type:"]))):
        raise ValueError(f"it is {saved[':type:']!s:.100}, which is not one of Gymnasium's")
    match named[1]:
        case "Box":
            shape = saved.get("_shape", saved.get("shape"))  # Gym renamed it in 0.20
            return _box(saved["low"], saved["high"], shape, saved["dtype"])
        case "Discrete":
            return _discrete(saved["n"], saved.get("start", 0))
        case "MultiDiscrete":
            return _multi_discrete(saved["nvec"], saved.get("start", 0))
        case "MultiBinary":
            return _multi_binary(saved["n"])
        case "Dict":
            return _dict(saved["spaces"])
    raise ValueError(f"it is a {named[1]}, which no algorithm takes")


def parts_of(space: Space[Any]) -> dict[str, Space[Any]]:
    """Those of a Dict, in order. Any other space is its own one part, under the empty key."""
    return dict(space.spaces) if isinstance(space, Dict) else {"": space}


def outline(space: Space[Any], bounds: bool = False) -> str:
    """A space in a few words: its kind and shape, and a Box's bounds if they are asked for."""
    if isinstance(space, Dict):
        return f"Dict({', '.join(f'{key}: {outline(part)}' for key, part in space.items())})"
    if not isinstance(space, Box):
        return str(space)
    shape = f"Box{tuple(map(int, space.shape))}"
    return f"{shape} from {_bound(space.low)} to {_bound(space.high)}" if bounds else shape


def _bound(values: NDArray[Any]) -> str:
    return str(values.flat[0] if values.min() == values.max() else values)


def _dict(text: str) -> Dict:
    entries = _ENTRY.findall(text)
    rest = _ENTRY.sub("", text).removeprefix("OrderedDict")
    if not entries or rest.strip("()[]{}, "):
        raise ValueError(f"it is the Dict {text:.200}, whose parts are not all plain spaces")
    # As pairs, which keep their order: the network joins the parts in it.
    return Dict([(literal_eval(key), _printed(kind, inner)) for key, kind, inner in entries])


def _printed(kind: str, inner: str) -> Space[Any]:
    """The space that prints as `kind(inner)`."""
    size, _, start = inner.partition(", dtype=")[0].partition(", start=")
    if kind == "Box" and (box := _BOX.fullmatch(inner)):
        return _box(box[1], box[2], _numbers(box[3]), box[4])
    if kind == "Discrete":
        return _discrete(size, start or 0)
    if kind == "MultiDiscrete":
        return _multi_discrete(size, start or 0)
    if kind == "MultiBinary":
        return _multi_binary(size)
    raise ValueError(f"it has the part {kind}({inner:.100}), which no algorithm takes")


def _box(low: object, high: object, shape: Any, dtype: str) -> Box[Any]:
    shape, kind = _sizes(shape), np.dtype(dtype)

    def bound(text: object, unknown: float) -> NDArray[Any]:
        numbers = _numbers(str(text).replace(_LEFT_OUT, ""))
        if _LEFT_OUT not in str(text) and len(numbers) > 1:
            return numbers.reshape(shape).astype(kind)
        # SB3 looks at an observation's bounds only to tell an image, whose bytes span them all.
        widest = unknown if kind.kind == "f" else np.clip(unknown, *_range(kind))
        return np.full(shape, widest if _LEFT_OUT in str(text) else numbers[0], kind)

    return Box(bound(low, -math.inf), bound(high, math.inf), shape, kind.type)


def _range(kind: np.dtype[Any]) -> tuple[float, float]:
    if kind.kind == "b":
        return 0, 1
    return max(np.iinfo(kind).min, -(2**53)), min(np.iinfo(kind).max, 2**53)


def _discrete(n: object, start: object) -> Discrete[np.int64]:
    (size,) = _sizes(_numbers(n))
    return Discrete(size, start=int(_numbers(start)[0]))


def _multi_discrete(choices: object, start: object) -> MultiDiscrete[np.int64]:
    sizes = _numbers(choices).astype(np.int64)
    if str(choices).count("[") > 1:
        raise ValueError("it is a MultiDiscrete with several axes, which no algorithm takes")
    _sizes([sizes.sum()])
    return MultiDiscrete(sizes, start=np.broadcast_to(_numbers(start), sizes.shape).astype(int))


def _multi_binary(n: object) -> MultiBinary:
    shape = _sizes(_numbers(n))
    return MultiBinary(shape[0] if len(shape) == 1 else shape)


def _sizes(given: Any) -> tuple[int, ...]:
    # SB3 saves as text a shape that holds NumPy's integers.
    sizes = tuple(map(int, _numbers(given) if isinstance(given, str) else given))
    if min(sizes, default=1) < 1 or math.prod(sizes) > MAX_NUMBERS:
        raise ValueError(f"its shape {sizes!s:.100} is empty, or over {MAX_NUMBERS:,} numbers")
    return sizes


def _numbers(printed: object) -> NDArray[np.float64]:
    text = re.sub(r"np\.\w+", "", str(printed)).replace("True", "1").replace("False", "0")
    return np.array(re.findall(r"[^][(),\s]+", text), np.float64)
