"""`bluesky`, `twin` and the A320's envelope against unmodified BlueSky in another process."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mifi.sector.batch import SectorBatch
from mifi.sector.scenarios import Stream, generate
from mifi.sector.traffic import SPEED_MPS, TRACK_RAD, X_NM, Y_NM
from mifi.spec import SpecError, Task, aircraft
from tests.sector.flying import EARTH_RADIUS_NM, started, wandering_actions

SIZE = 64
FLIGHT_LEVELS = [*range(100, 360, 5), 360]
TASKS = {
    "default": Task(),
    "agile": Task(
        flight_level=280,
        min_speed_mps=105,
        max_speed_mps=300,
        max_heading_change_deg=90,
        max_speed_change_kt=50,
        step_seconds=30,
        episode_steps=20,
    ),
    "low and fast": Task(flight_level=200, episode_steps=60, step_seconds=3),
    "at the ceiling": Task(flight_level=360, episode_steps=100, step_seconds=1, spawn="inside"),
    "low and slow": Task(flight_level=100, min_speed_mps=100, episode_steps=60),
}
FLIGHTS = [("default", 0), ("default", 17), ("default", 40), *((name, 63) for name in TASKS)]
TWIN_FLIGHTS = [flight for flight in FLIGHTS if flight[0] != "low and slow"]


def plan(name):
    task = TASKS[name]
    scenarios = generate(task, Stream.VALIDATION, 5, np.arange(SIZE))
    return task, scenarios, wandering_actions(1, task.episode_steps, SIZE)


def request(name, slot):
    task, scenarios, actions = plan(name)
    start = [
        np.degrees(scenarios.y_nm / EARTH_RADIUS_NM),
        np.degrees(scenarios.x_nm / EARTH_RADIUS_NM),
        np.degrees(scenarios.track_rad) % 360,
        scenarios.speed_mps,
    ]
    return {
        "task": task.model_dump(),
        "start": np.array(start)[:, slot, : scenarios.aircraft[slot]].tolist(),
        "actions": actions[:, slot].tolist(),
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bluesky")


@pytest.fixture(scope="module")
def stock(folder):
    flights = {f"{name} {slot}": request(name, slot) for name, slot in FLIGHTS}
    text = json.dumps({"flights": flights, "flight_levels": FLIGHT_LEVELS})
    (folder / "flights.json").write_text(text)
    script = Path(__file__).with_name("stock_bluesky.py")
    subprocess.run([sys.executable, script, folder], check=True, cwd=folder)
    with np.load(folder / "results.npz") as results:
        return dict(results)


def worst_errors(batch, actions, slot, reference):
    """The largest miss of any aircraft at any step: position (m), track (°) and speed (m/s)."""
    states = []
    for step_actions in actions:
        batch.step(step_actions)
        states.append(batch.aircraft(slot))
    state = np.stack(states, axis=1)
    latitude_deg, longitude_deg, track_deg, speed_mps = reference.transpose(1, 0, 2)
    east_nm = state[X_NM] - np.radians(longitude_deg) * EARTH_RADIUS_NM
    north_nm = state[Y_NM] - np.radians(latitude_deg) * EARTH_RADIUS_NM
    return (
        1852 * np.hypot(east_nm, north_nm).max(),
        np.abs((np.degrees(state[TRACK_RAD]) - track_deg + 180) % 360 - 180).max(),
        np.abs(state[SPEED_MPS] - speed_mps).max(),
    )


@pytest.mark.parametrize(("name", "slot"), FLIGHTS)
def test_a_scenario_among_63_others_in_a_used_slot_flies_as_it_does_alone(stock, name, slot):
    task, scenarios, actions = plan(name)
    batch = SectorBatch(task, SIZE)
    batch.reset(generate(task, Stream.TRAINING, 9, np.arange(SIZE)), "bluesky")
    for _ in range(3):  # left in the middle of a turn and a deceleration
        batch.step(np.tile([1, -1], (SIZE, 1)))
    batch.reset(scenarios, "bluesky")
    position_m, track_deg, speed_mps = worst_errors(batch, actions, slot, stock[f"{name} {slot}"])
    assert position_m < 1e-3
    assert track_deg < 1e-6
    assert speed_mps < 1e-6


@pytest.mark.parametrize(("name", "slot"), TWIN_FLIGHTS)
def test_the_twin_stays_within_a_millimetre(stock, name, slot):
    task, scenarios, actions = plan(name)
    batch = started(task, scenarios, "twin")
    position_m, track_deg, speed_mps = worst_errors(batch, actions, slot, stock[f"{name} {slot}"])
    assert position_m < 1e-3
    assert track_deg < 1e-6
    assert speed_mps < 1e-6


def test_the_twin_is_refused_where_it_would_miss(stock, monkeypatch):
    task, scenarios, actions = plan("low and slow")
    with pytest.raises(SpecError, match=r"task\.flight_level"):
        started(task, scenarios, "twin")

    monkeypatch.setattr(Task, "check_twin_matches", lambda self: None)
    batch = started(task, scenarios, "twin")
    assert worst_errors(batch, actions, 63, stock["low and slow 63"])[0] > 1


def test_the_envelope_is_blueskys(stock):
    assert stock["ceiling_m"] >= aircraft.CEILING_FLIGHT_LEVEL * aircraft.FLIGHT_LEVEL_M
    for level, envelope in zip(FLIGHT_LEVELS, stock["envelopes"], strict=True):
        speed_mps, slowest_mps, fastest_mps, acceleration_mps2 = envelope
        limits_mps = slowest_mps[0], fastest_mps[0]
        assert aircraft.speed_limits_mps(level) == pytest.approx(limits_mps, abs=1e-9)
        constant = (speed_mps >= aircraft.NO_SPARE_THRUST_MPS) | (
            level >= aircraft.NO_SPARE_THRUST_FLIGHT_LEVEL
        )
        flyable = (slowest_mps <= speed_mps) & (speed_mps <= fastest_mps)
        assert np.all(acceleration_mps2[constant & flyable] == aircraft.FLOOR_ACCELERATION_MPS2)


SHARED_PROCESS = """
import contextlib, io, os, sys, warnings
import gymnasium, numpy as np, mifi

def flight():
    env = gymnasium.make("mifi/SectorHiFi-v0")
    env.reset(seed=1)
    return [env.step(np.array([1, -1], np.float32))[0].tolist() for _ in range(3)]

np.random.seed(0)
before = flight()
assert np.random.rand() == np.random.RandomState(0).rand()
assert ("ignore", None, Warning, None, 0) not in warnings.filters
assert os.listdir() == []

import bluesky as bs
with contextlib.redirect_stdout(io.StringIO()):
    bs.init(mode="sim", detached=True, workdir=sys.argv[1])
    bs.traf.cre("THEIRS", "B738", 52.0, 4.0, 0.0, 9000.0, 140.0)
    bs.traf.wind.addpoint(52.0, 4.0, 90.0, 30.0)
    bs.sim.step()
latitude = bs.traf.lat[0]
assert latitude > 52 and bs.traf.perf.actype[0] == "B738"
assert flight() == before
gymnasium.make("mifi/SectorHiFi-v0", task={"flight_level": 300}).reset()
assert bs.traf.id == ["THEIRS"] and bs.traf.lat[0] == latitude
"""


@pytest.mark.usefixtures("stock")  # for the navigation cache it leaves in the folder
def test_bluesky_is_silent_and_leaves_the_process_as_it_found_it(folder, tmp_path):
    command = [sys.executable, "-c", SHARED_PROCESS, folder]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout == ""
