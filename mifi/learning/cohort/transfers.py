"""How a step's inputs reach the device, and its actions come back."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mifi.core.spaces import Singles
from mifi.learning.arrays import Array
from mifi.learning.cohort.draws import Draws

Inputs = tuple[Any, ...]
"""Arrays, draws, None and constants, in tuples of any depth."""
_ALIGNMENT_BYTES = 256
_BLOCK_MOST_STEPS = 256
_BLOCK_MOST_BYTES = 16 * 2**20


class InPlace:
    """On a CPU, a step computes on the host's own arrays."""

    def place(self, index: int) -> Array:
        """What picks one entry of a dimension and keeps that, as one of a step's inputs."""
        return slice(index, index + 1)

    def draw(self, draws: Draws, position: int) -> Array:
        """`draws[position]`, as one of a step's inputs."""
        return draws[position]

    def draw_many(self, draws: Draws, index: int, count: int) -> Array:
        """Likewise, the `count` positions from `index × count` on. A `Draws` has one `count`."""
        return [draws[index * count + later] for later in range(count)]

    def download(self, actions: Array) -> Singles:
        """A new array, once the device has done all that it was given."""
        copy: Singles = actions.copy()
        return copy


class Staged(InPlace):
    """On a GPU, a step's inputs go up as one packet, to tensors that stay where they are.

    Each step must end with `download`, after which the packets' host sides may be written again.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._packets: dict[Hashable, _Packet] = {}
        self._blocks: dict[Draws, _Block] = {}
        self._actions: Tensor | None = None

    def place(self, index: int) -> Array:
        return np.array([index])

    def draw(self, draws: Draws, position: int) -> Array:
        return self._pick(draws, position, ())

    def draw_many(self, draws: Draws, index: int, count: int) -> Array:
        return self._pick(draws, index, (count,))

    def upload(self, inputs: Inputs) -> tuple[Hashable, Callable[[], Inputs]]:
        """Gives a key that is equal for inputs of one form, and what reads them on the device."""
        numbers: dict[int, int] = {}
        sent: list[NDArray[Any]] = []

        def form_of(value: Any) -> Any:
            block, array = _block_and_array(value)
            if array is None:
                return value
            if numbers.setdefault(id(array), len(sent)) == len(sent):
                sent.append(array)
            return block, numbers[id(array)], array.shape, array.dtype

        def on_device(value: Any) -> Any:
            block, array = _block_and_array(value)
            if array is None:
                return value
            tensor = packet.tensors[numbers[id(array)]]
            return block.packet.tensors[0].index_select(0, tensor)[0] if block else tensor

        if (key := _mapped(form_of, inputs)) not in self._packets:
            self._packets[key] = _Packet(sent, self._device)
        packet = self._packets[key]
        for place, array in zip(packet.places, sent, strict=True):
            place[...] = array
        packet.send()
        return key, lambda: _mapped(on_device, inputs)

    def download(self, actions: Array) -> Singles:
        if self._actions is None:
            self._actions = _pinned(actions.shape, actions.dtype, self._device)
        return self._actions.copy_(actions).numpy().copy()  # this copy waits for the stream

    def _pick(self, draws: Draws, index: int, counts: tuple[int, ...]) -> "_Pick":
        if draws not in self._blocks:
            self._blocks[draws] = _Block(draws[index * math.prod(counts)], counts, self._device)
        return self._blocks[draws].pick(draws, index)


class _Packet:
    """Arrays side by side in the host's pinned memory, and their twins on the device."""

    def __init__(self, like: Sequence[NDArray[Any]], device: torch.device) -> None:
        sizes = (array.nbytes + -array.nbytes % _ALIGNMENT_BYTES for array in like)
        *starts, end = accumulate(sizes, initial=0)
        self._host = _pinned((end,), torch.uint8, device)
        self._twin = torch.empty(end, dtype=torch.uint8, device=device)
        self.places, self.tensors = [], []
        for array, start in zip(like, starts, strict=True):
            own = slice(start, start + array.nbytes)
            self.places.append(
                place := self._host[own].numpy().view(array.dtype).reshape(array.shape)
            )
            self.tensors.append(
                self._twin[own].view(torch.from_numpy(place).dtype).view(array.shape)
            )

    def send(self) -> None:
        self._twin.copy_(self._host, non_blocking=True)


class _Block:
    """The random numbers of many steps, on the device."""

    def __init__(self, like: NDArray[Any], counts: tuple[int, ...], device: torch.device) -> None:
        self._count = math.prod(counts)
        fitting = _BLOCK_MOST_BYTES // (like.nbytes * self._count)
        self._steps = max(min(fitting, _BLOCK_MOST_STEPS), 1)
        self.packet = _Packet([np.broadcast_to(like, (self._steps, *counts, *like.shape))], device)
        self._positions = self.packet.places[0].reshape(-1, *like.shape)
        self._held = range(0)

    def pick(self, draws: Draws, index: int) -> "_Pick":
        if index not in self._held:
            self._held = range(index, index + self._steps)
            for position, place in enumerate(self._positions, index * self._count):
                place[...] = draws[position]
            self.packet.send()
        return _Pick(self, np.array([index - self._held.start]))


@dataclass(frozen=True)
class _Pick:
    block: _Block
    offset: NDArray[np.int64]


def _block_and_array(value: Any) -> tuple[_Block | None, NDArray[Any] | None]:
    if isinstance(value, _Pick):
        return value.block, value.offset
    return None, value if isinstance(value, np.ndarray) else None


def _pinned(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if not isinstance(value, tuple):
        return function(value)
    return getattr(value, "_make", tuple)([_mapped(function, part) for part in value])
