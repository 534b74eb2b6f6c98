"""A recorded episode, as it is stored and served. Nothing here needs a simulator.

Positions are in NM east (x) and north (y) of the sector's centre. Aircraft 0 is the ownship.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from mifi.spec import SimulatorName


class Frame(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    x_nm: list[float]
    y_nm: list[float]
    track_deg: list[float]
    """Clockwise from north."""
    speed_mps: list[float]
    observed: list[int]
    """The aircraft that the policy sees, nearest first."""
    intruders: list[int]
    """The aircraft closer to the ownship than the separation minimum."""
    nearest_nm: float
    drift_deg: float
    """Positive when the ownship points to the right of its goal."""
    action: tuple[float, float] | None
    """The heading and speed change, from −1 to 1, that led to this frame. None at the start."""
    reward: float


class Replay(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    version: Literal[1] = 1
    simulator: SimulatorName
    stream: str
    """With `seed` and `index`, names the scenario."""
    seed: int
    index: int
    step_seconds: int
    separation_nm: float
    sector_nm: list[tuple[float, float]]
    goal_nm: tuple[float, float]
    reward: float
    intrusion_steps: int
    mean_drift_rad: float
    frames: list[Frame]
    """The start, then one for each step."""
