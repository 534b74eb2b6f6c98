"""An evaluation's result in each scenario, stored as one `.npy` array that names its fields."""

from io import BytesIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mifi.analysis import conflict_free_share

FIELDS = np.dtype([("reward", "<f8"), ("intrusion_steps", "<i4"), ("mean_drift_rad", "<f8")])


def pack(reward: ArrayLike, intrusion_steps: ArrayLike, mean_drift_rad: ArrayLike) -> bytes:
    records = np.empty(np.shape(reward), FIELDS)
    records["reward"] = reward
    records["intrusion_steps"] = intrusion_steps
    records["mean_drift_rad"] = mean_drift_rad
    np.save(file := BytesIO(), records, allow_pickle=False)
    return file.getvalue()


def unpack(data: bytes) -> NDArray[np.void]:
    """Indexed by scenario."""
    records: NDArray[np.void] = np.load(BytesIO(data), allow_pickle=False)
    return records


def summarise(data: bytes) -> tuple[float, float]:
    """The mean reward, and the share of scenarios without an intrusion."""
    records = unpack(data)
    return float(np.mean(records["reward"])), conflict_free_share(records["intrusion_steps"])
