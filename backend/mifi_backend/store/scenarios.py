"""An evaluation's result in each episode, stored as one `.npy` array that names its fields."""

import math
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.core.metrics import measured_means


def pack(columns: Mapping[str, ArrayLike]) -> bytes:
    """`reward` and each metric, by episode."""
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    types = [(name, "<i8" if each.dtype.kind == "i" else "<f8") for name, each in arrays.items()]
    records = np.empty(arrays["reward"].shape, types)
    for name, values in arrays.items():
        records[name] = values
    np.lib.format.write_array(file := BytesIO(), records, (3, 0), allow_pickle=False)  # UTF-8 names
    return file.getvalue()


def join(pieces: Sequence[bytes]) -> bytes:
    """With the fields of the first, which an earlier release may have stored."""
    parts = list(map(columns_of, pieces))
    return pack({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def unpack(data: bytes) -> NDArray[np.void]:
    """Indexed by episode."""
    records: NDArray[np.void] = np.load(BytesIO(data), allow_pickle=False)
    return records


def columns_of(data: bytes) -> dict[str, NDArray[Any]]:
    """The reverse of `pack`."""
    records = unpack(data)
    return {name: records[name] for name in records.dtype.names or ()}


def listed(values: NDArray[Any]) -> list[Any]:
    """With None where an episode did not measure it."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


def summarise(data: bytes) -> dict[str, Any]:
    """The columns of a run's row. A metric's mean is over the episodes that measured it."""
    means = measured_means(columns_of(data))
    return {"eval_reward": means.pop("reward"), "metrics": means}
