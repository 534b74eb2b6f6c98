"""Motion, scores and the way into the competition, against unmodified BlueSky."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mifi.sector.aircraft import low_level_acceleration_mps2
from mifi.sector.simulators.bluesky import fleet_of
from mifi.tasks.airspace import enter_competition, rules
from mifi.tasks.airspace.recording import record
from mifi.tasks.airspace.task import AirspaceTask
from tests.airspace.flying import EVENTFUL, restless
from tests.airspace.stock_airspace import TASK


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    ours = {name: record(restless, TASK, name, EVENTFUL) for name in ("twin", "bluesky")}
    folder = tmp_path_factory.mktemp("stock")
    command = [sys.executable, "-m", "tests.airspace.stock_airspace", folder]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    return ours, json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("simulator", ["twin", "bluesky"])
def test_a_policy_flies_and_scores_here_as_in_stock_bluesky(flown, simulator):
    ours, stock = flown
    for agent, track in zip(EVENTFUL.callsigns, ours[simulator].tracks, strict=True):
        assert {name: track.scores[name] for name in rules.SCORE_NAMES} == stock["scores"][agent]
        for moment in track.moments:
            expected = stock["positions"][agent][moment.second]
            assert moment.position == pytest.approx(expected, abs=1e-6)  # 0.1 m
    for name in rules.SCORE_NAMES:
        assert any(scores[name] for scores in stock["scores"].values()), name


def test_the_timeline_holds_every_event_that_is_scored(flown):
    ours, stock = flown
    names = {
        "intrusion": ("intrusion_events", "intrusion_time"),
        "area": ("restricted_area_events", "time_in_restricted_area"),
        "exit": ("sector_exit_events", "time_outside_sector"),
    }
    for own, scores in enumerate(stock["scores"].values()):
        for kind, (count, time) in names.items():
            spans = [
                range(max(event.first_second, 1), event.last_second + 1)
                for event in ours["twin"].events
                if event.kind == kind
                and (event.aircraft == own or (kind == "intrusion" and event.other == own))
            ]
            seconds = sum(map(len, spans)) if kind == "intrusion" else len(set().union(*spans))
            assert (len(spans), seconds) == (scores[count], scores[time])


def test_the_twin_accelerates_as_bluesky_does_at_every_speed():
    speeds_mps = np.linspace(rules.SLOWEST_MPS, rules.FASTEST_MPS, 30)
    state = np.vstack([np.zeros((5, 30)), speeds_mps])
    ours = [low_level_acceleration_mps2(speed, rules.FLIGHT_LEVEL) for speed in speeds_mps]
    assert ours == pytest.approx(fleet_of(state, rules.ALTITUDE_M).perf.axmax, rel=1e-6)


def test_an_environment_with_other_steps_is_refused():
    env = SimpleNamespace(unwrapped=SimpleNamespace(action_frequency=10))
    with pytest.raises(ValueError, match="action_frequency=5, not 10"):
        enter_competition(env, restless, AirspaceTask(step_seconds=5))
