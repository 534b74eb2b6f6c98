"""Whole episodes flown by a policy: scored in bulk, or recorded one at a time."""

from collections.abc import Callable
from math import atan2, degrees

import numpy as np

from mifi.sector.batch import EpisodeTotals, SectorBatch, refuse_nan
from mifi.sector.compiled import Floats, Singles
from mifi.sector.replay import Frame, Replay
from mifi.sector.scenarios import Stream, generate
from mifi.sector.traffic import SPEED_MPS, TRACK_RAD, X_NM, Y_NM
from mifi.spec import SimulatorName, Task

Policy = Callable[[Singles], Singles]
"""From observations (n, observation size) to actions (n, 2)."""

_AIRCRAFT_AT_ONCE = 20_000
"""Bounds a batch's memory, and keeps BlueSky's arrays in the processor's cache."""


def straight(observations: Singles) -> Singles:
    """The baseline that never turns or changes speed."""
    return np.zeros((len(observations), 2), np.float32)


def fly(
    policy: Policy, task: Task, simulator: SimulatorName, stream: Stream, seed: int, episodes: int
) -> EpisodeTotals:
    """Fly the seed's scenarios 0 to `episodes` − 1."""
    totals = EpisodeTotals(np.empty(episodes), np.empty(episodes, np.int64), np.empty(episodes))
    size = _AIRCRAFT_AT_ONCE // task.most_aircraft
    for start in range(0, episodes, size):
        indices = np.arange(start, min(start + size, episodes))
        batch = SectorBatch(task, len(indices))
        observations = batch.reset(generate(task, stream, seed, indices), simulator)
        for _ in range(task.episode_steps):
            observations, _ = batch.step(refuse_nan(policy(observations)))
        for name, values in vars(batch.totals()).items():
            getattr(totals, name)[indices] = values
    return totals


def record(
    policy: Policy, task: Task, simulator: SimulatorName, stream: Stream, seed: int, index: int
) -> Replay:
    """Fly one scenario and keep every step of it."""
    scenarios = generate(task, stream, seed, index)
    batch = SectorBatch(task, 1)
    observations = batch.reset(scenarios, simulator)
    frames = [capture(batch, 0)]
    for _ in range(task.episode_steps):
        actions = refuse_nan(policy(observations))
        observations, rewards = batch.step(actions)
        turn, change = _rounded(np.clip(actions[0], -1, 1), 3)
        frames.append(capture(batch, 0, (turn, change), float(rewards[0])))
    totals = batch.totals()
    return Replay(
        simulator=simulator,
        stream=stream.name.lower(),
        seed=seed,
        index=index,
        step_seconds=task.step_seconds,
        separation_nm=task.separation_nm,
        sector_nm=scenarios.sector_nm(0).round(3).tolist(),
        goal_nm=scenarios.goal_nm(0, task.goal_distance_nm),
        reward=totals.reward[0],
        intrusion_steps=totals.intrusion_steps[0],
        mean_drift_rad=totals.mean_drift_rad[0],
        frames=frames,
    )


def capture(
    batch: SectorBatch,
    environment: int,
    action: tuple[float, float] | None = None,
    reward: float = 0.0,
) -> Frame:
    """One environment as it is now, rounded to what a picture needs."""
    state, distances_nm = batch.aircraft(environment), batch.distances_nm(environment)
    cos_drift, sin_drift = batch.observations[environment, :2]
    return Frame(
        x_nm=_rounded(state[X_NM], 3),
        y_nm=_rounded(state[Y_NM], 3),
        track_deg=_rounded(np.degrees(state[TRACK_RAD]) % 360, 2),
        speed_mps=_rounded(state[SPEED_MPS], 2),
        observed=batch.neighbours[environment].tolist(),
        intruders=(1 + np.flatnonzero(distances_nm < batch.task.separation_nm)).tolist(),
        nearest_nm=round(distances_nm.min(), 3),
        drift_deg=round(degrees(atan2(sin_drift, cos_drift)), 2),
        action=action,
        reward=round(reward, 5),
    )


def _rounded(values: Floats | Singles, decimals: int) -> list[float]:
    return [round(value, decimals) for value in values.tolist()]
