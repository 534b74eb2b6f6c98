"""An evaluation's result in each scenario, stored as one `.npy` array that names its fields."""

from collections.abc import Iterable
from io import BytesIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.analysis import conflict_free_share

FIELDS = {
    "reward": "<f8",
    "intrusion_steps": "<i4",
    "mean_drift_rad": "<f8",
    "losses": "<i4",
    "losses_per_hour": "<f8",
    "closest_nm": "<f8",
    "extra_distance_nm": "<f8",
    "shield_steps": "<i4",
}
"""Version 0.1.0 stored the first three."""
SAFETY = ("losses_per_hour", "closest_nm", "extra_distance_nm")
"""The fields whose means are columns of a run and of a baseline."""


def pack(
    reward: ArrayLike, intrusion_steps: ArrayLike, mean_drift_rad: ArrayLike, **others: ArrayLike
) -> bytes:
    first = {"reward": reward, "intrusion_steps": intrusion_steps, "mean_drift_rad": mean_drift_rad}
    columns = first | others
    records = np.empty(np.shape(reward), [(name, FIELDS[name]) for name in columns])
    for name, values in columns.items():
        records[name] = values
    return _save(records)


def join(pieces: Iterable[bytes]) -> bytes:
    return _save(np.concatenate([unpack(piece) for piece in pieces]))


def unpack(data: bytes) -> NDArray[np.void]:
    """Indexed by scenario."""
    records: NDArray[np.void] = np.load(BytesIO(data), allow_pickle=False)
    return records


def summarise(data: bytes) -> dict[str, float]:
    """The columns of a run's or a baseline's row, but for figures that the evaluation lacks."""
    records = unpack(data)
    safety = (name for name in SAFETY if name in (records.dtype.names or ()))
    return {
        "eval_reward": float(np.mean(records["reward"])),
        "conflict_free": conflict_free_share(records["intrusion_steps"]),
        **{name: float(np.mean(records[name])) for name in safety},
    }


def _save(records: NDArray[np.void]) -> bytes:
    np.save(file := BytesIO(), records, allow_pickle=False)
    return file.getvalue()
