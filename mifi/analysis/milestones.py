"""Milestones: a few rows that say how far a run had come after so many episodes.

A row begins with that number, and between two rows everything grows evenly. The stored form is
three little-endian float64 to a row.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

MAX_MILESTONES = 512
_STORED = np.dtype("<f8")
_START = bytes(3 * _STORED.itemsize)


def unpack_milestones(milestones: bytes) -> Floats:
    """Give the milestones as three columns. A run without any is at its start."""
    return np.frombuffer(milestones or _START, _STORED).reshape(-1, 3).T


def pack_milestones(columns: ArrayLike) -> bytes:
    """Turn columns of milestones into the bytes that are stored."""
    return np.asarray(columns, _STORED).T.tobytes()


def extend_milestones(
    milestones: bytes, lengths: ArrayLike, in_lofi: ArrayLike, switch: int
) -> bytes:
    """Rows of (episodes, steps, LoFi steps), with the episodes that follow the last row.

    Rows are exact. They lie at the episode `switch`, at the end, and at multiples of a power of two
    wherever the rate changes. So they do not depend on the batches in which episodes came.
    """
    old, lengths = unpack_milestones(milestones), np.asarray(lengths)
    added = np.array([np.ones(len(lengths)), lengths, lengths * np.asarray(in_lofi)])
    every = np.concatenate([old, old[:, -1:] + added.cumsum(axis=1)], axis=1)
    end = int(every[0, -1])
    stride = 1 << (max(end - 1, 0) // MAX_MILESTONES).bit_length()
    regular, switch = np.minimum(np.arange(0, end + stride, stride), end), min(switch, end)
    kept = np.concatenate([regular[regular < switch], [switch], regular[regular > switch]])
    rows = np.array([kept, *(np.interp(kept, every[0], column) for column in every[1:])]).round()
    rates = np.diff(rows[1:]) / np.diff(kept)
    bends = np.ones(len(kept), np.bool_)
    bends[1:-1] = (rates[:, 1:] != rates[:, :-1]).any(axis=0)
    return pack_milestones(rows[:, bends])


def time_milestones(steps: ArrayLike, seconds: ArrayLike) -> bytes:
    """Rows of (episodes, steps, seconds), from a log's values at the end of each episode."""
    every = np.pad(np.array([steps, seconds], np.float64), [(0, 0), (1, 0)])
    end = every.shape[1] - 1
    kept = np.linspace(0, end, min(end, MAX_MILESTONES) + 1).round().astype(np.int64)
    return pack_milestones([kept, *every[:, kept]])
