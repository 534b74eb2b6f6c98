"""An evaluation's result in each episode, stored as one `.npy` array that names its fields.

If the task scores each agent, two more arrays follow it: the episode and the place of each agent,
and its results.
"""

import math
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.core.metrics import episode_means, measured_means


def pack(columns: Mapping[str, ArrayLike]) -> bytes:
    """`reward` and each metric, by episode or as (episodes, agents) with NaN in empty places."""
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    widest = {
        name: each.astype("<i8" if each.dtype.kind == "i" else "<f8")
        for name, each in episode_means(arrays).items()
    }
    parts = [_records(widest)]
    if arrays["reward"].ndim > 1:
        present = ~np.isnan(arrays["reward"])
        own = {name: _narrowed(each[present]) for name, each in arrays.items()}
        parts += [_narrowed(np.argwhere(present)), _records(own)]
    file = BytesIO()
    for part in parts:
        np.lib.format.write_array(file, part, (3, 0), allow_pickle=False)  # UTF-8 names
    return file.getvalue()


def _records(arrays: Mapping[str, NDArray[Any]]) -> NDArray[np.void]:
    records = np.empty(len(arrays["reward"]), [(name, each.dtype) for name, each in arrays.items()])
    for name, values in arrays.items():
        records[name] = values
    return records


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Most results of an agent are small counts, and pages read the whole of a baseline's data."""
    for kind in (np.uint8, np.uint16):
        if np.array_equal(values, np.clip(values, 0, np.iinfo(kind).max).round()):
            return values.astype(kind)
    return values.astype("<f8")


def join(pieces: Sequence[bytes]) -> bytes:
    """With the fields of the first, which an earlier release may have stored."""
    parts = list(map(_by_agent, pieces))
    if all(parts):
        places = max(part["reward"].shape[1] for part in parts)
        parts = [{name: _padded(each, places) for name, each in part.items()} for part in parts]
    else:
        parts = list(map(columns_of, pieces))
    return pack({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def _padded(values: NDArray[np.float64], places: int) -> NDArray[np.float64]:
    return np.pad(values, [(0, 0), (0, places - values.shape[1])], constant_values=np.nan)


def unpack(data: bytes) -> NDArray[np.void]:
    """Indexed by episode."""
    records: NDArray[np.void] = np.load(BytesIO(data), allow_pickle=False)
    return records


def columns_of(data: bytes) -> dict[str, NDArray[Any]]:
    """`reward` and each metric, by episode."""
    records = unpack(data)
    return {name: records[name] for name in records.dtype.names or ()}


def agent_records(data: bytes) -> tuple[NDArray[np.int64], NDArray[np.void]] | None:
    """Each agent's episode and place, and its results. None if they were not kept."""
    np.load(file := BytesIO(data), allow_pickle=False)
    if file.tell() == len(data):
        return None
    places, records = (np.lib.format.read_array(file) for _ in range(2))
    if places.dtype.kind not in "uf":
        raise ValueError("an evaluation's flights have no places")
    return places.astype(np.int64), records


def check_agents(data: bytes) -> None:
    """Raises `ValueError` if what follows the episodes is not as `pack` writes it."""
    if kept := agent_records(data):
        places, records = kept
        kinds = {records.dtype[name].kind for name in records.dtype.names or ()}
        is_table = records.ndim == 1 and kinds and kinds <= {"u", "f"}
        if not is_table or places.shape != (len(records), 2):
            raise ValueError("an evaluation's flights are not an array of results")


def _by_agent(data: bytes) -> dict[str, NDArray[np.float64]]:
    """Those results as (episodes, agents), as `pack` took them. Empty if they were not kept."""
    if (kept := agent_records(data)) is None:
        return {}
    places, records = kept
    shape = len(unpack(data)), places[:, 1].max(initial=0) + 1
    columns = {name: np.full(shape, np.nan) for name in records.dtype.names or ()}
    for name, values in columns.items():
        values[*places.T] = records[name]
    return columns


def listed(values: NDArray[Any]) -> list[Any]:
    """With None where an episode did not measure it."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


def summarise(data: bytes) -> dict[str, Any]:
    """The columns of a run's row. A metric's mean is over the episodes that measured it."""
    means = measured_means(columns_of(data))
    return {"eval_reward": means.pop("reward"), "metrics": means}
