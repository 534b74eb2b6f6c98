"""What the sector tests share."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from pydantic import ValidationError

from mifi.sector.batch import SectorBatch
from mifi.sector.replay import Replay
from mifi.sector.scenarios import MAX_CORNERS, Scenarios
from mifi.spec import Task

EARTH_RADIUS_NM = 6_371_000 / 1852


def wandering_actions(seed, steps, size):
    """Random actions that persist for a while, so that turns and speed changes reach far."""
    random = np.random.default_rng(seed)
    trend = random.uniform(-1, 1, (steps // 10 + 1, size, 2)).repeat(10, axis=0)[:steps]
    return np.clip(trend + random.uniform(-0.7, 0.7, trend.shape), -1, 1).astype(np.float32)


def dodge(observations):
    """Turn away from the nearest aircraft and back to the goal, harder than is allowed."""
    turn = -4 * observations[:, 1] - 2 * np.sign(observations[:, 4]) * (observations[:, 9] < 0.3)
    return np.column_stack([turn, observations[:, 3]])


def as_version_1(replay):
    """With the fields and the rounding of that version."""
    stored = replay.model_dump(
        include={name for name, field in Replay.model_fields.items() if field.is_required()}
    )
    for frame in stored["frames"]:
        del frame["policy_action"], frame["ground_speed_mps"]
        for name, decimals in {"x_nm": 3, "y_nm": 3, "track_deg": 2, "speed_mps": 2}.items():
            frame[name] = np.round(frame[name], decimals).tolist()
    return Replay(version=1, **stored)


def one_scenario(*aircraft):
    """A scenario from (x_nm, y_nm, track_deg, speed_mps) of each aircraft, the ownship first."""
    x_nm, y_nm, track_deg, speed_mps = np.array(aircraft, float).T[:, None]
    no_sector = np.zeros(1, int), np.zeros((1, MAX_CORNERS, 2))
    count = np.array([len(aircraft)])
    return Scenarios(count, x_nm, y_nm, np.radians(track_deg), speed_mps, *no_sector)


def started(task, scenarios, simulators):
    batch = SectorBatch(task, len(scenarios))
    batch.reset(scenarios, simulators)
    return batch


def trace(batch, actions):
    """(steps, size, observation size + 1): each step's observation, then its reward."""
    return np.array([np.column_stack(batch.step(step_actions)) for step_actions in actions])


@st.composite
def tasks(draw):
    """Accepted tasks, out to the limits of every field."""
    circle_area_nm2 = draw(st.floats(500, 50_000))
    min_area_nm2 = draw(st.floats(100, 0.9 * circle_area_nm2))
    min_speed_mps = draw(st.floats(100, 240))
    fields = {
        "circle_area_nm2": circle_area_nm2,
        "min_area_nm2": min_area_nm2,
        "density_per_nm2": draw(st.floats(0, min(0.05, 250 / circle_area_nm2))),
        "density_std_per_nm2": draw(st.floats(0, min(0.01, 49 / circle_area_nm2))),
        "min_aircraft": draw(st.integers(2, 100)),
        "spawn": draw(st.sampled_from(["boundary", "inside"])),
        "start_clearance_nm": draw(st.floats(0, min(20, (min_area_nm2 / 2 / np.pi) ** 0.5))),
        "goal_distance_nm": draw(st.floats(200, 2000)),
        "min_speed_mps": min_speed_mps,
        "max_speed_mps": draw(st.floats(min_speed_mps, 300)),
        "flight_level": draw(st.integers(100, 360)),
        "episode_steps": draw(st.integers(1, 12)),
        "step_seconds": draw(st.integers(1, 60)),
        "max_heading_change_deg": draw(st.floats(0.1, 90)),
        "max_speed_change_kt": draw(st.floats(0, 50)),
        "observed_aircraft": draw(st.integers(1, 16)),
        "separation_nm": draw(st.floats(0.1, 20)),
    }
    try:
        return Task(**fields)
    except ValidationError:
        assume(False)
