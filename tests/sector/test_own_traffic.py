import numpy as np
import pytest

from mifi.formats.scenario_reader import read_scenario
from mifi.formats.scenario_writer import write_scenario
from mifi.sector.conditions import Conditions
from mifi.sector.flights import record, record_traffic, straight
from mifi.sector.own_traffic import ScenarioError, arrange
from mifi.sector.replay import Replay
from mifi.sector.scenarios import Stream
from mifi.sector.task import BASELINES
from mifi.spec import SIMULATORS, Task
from tests.sector.flying import dodge

OWN = "00:10:00>CRE OWN,A320,52,4,90,FL350,250"
HEAD_ON = "00:10:00>CRE HEAD,B738,52,5.5,270,FL350,M0.85"


def arranged(*lines):
    return arrange(read_scenario("\n".join(lines).encode()), "own", Task())


def reasons(remarks):
    return " | ".join(f"{remark.line}: {remark.reason}" for remark in remarks)


def test_aircraft_that_cannot_meet_the_ownship_are_listed():
    traffic = arranged(
        OWN,
        "00:10:00>CRE BELOW,A320,52,5,270,FL340,250",
        "00:10:00>CRE CLOSE,A320,52,5,270,35900,250",
        "00:22:31>CRE AFTER,A320,52,5,270,FL350,250",
        "00:00:00>ASAS ON",
    )
    assert [aircraft.callsign for aircraft in traffic.aircraft] == ["OWN", "CLOSE"]
    assert reasons(traffic.unused) == (
        "2: flies 1,000 ft below the ownship | "
        "4: is created after the ownship's episode has ended | "
        "5: only CRE, DEL, DEFWPT and POLY are read"
    )


def test_every_change_to_the_ownship_is_listed():
    traffic = arranged("00:00:00>CRE OWN,B744,52,4,90,FL100,250")
    for said in (
        "not as type B744",
        "from 10,000 ft",
        "200.0 m/s, not 148.5",
        "0 fly at the start",
    ):
        assert said in reasons(traffic.adjusted)
    assert record_traffic("straight", Task(), "twin", traffic).frames[0].speed_mps == [200]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([HEAD_ON], "no aircraft 'own'; its first are HEAD"),
        (["0:0:0>CRE OWN,A320,81,0,0,FL350,250"], "line 1: OWN could pass 85°"),
        ([OWN, "0:0:0>CRE P,A320,-84,0,180,FL350,250"], "line 2: P could pass 85°"),
        ([OWN, *(f"0:0:0>CRE A{i},A320,9,0,0,FL350,250" for i in range(500))], "the limit is 500"),
    ],
)
def test_what_cannot_be_flown_is_refused(lines, cause):
    with pytest.raises(ScenarioError, match=cause):
        arranged(*lines)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_a_head_on_encounter_at_52_north(simulator):
    traffic = arranged(OWN, HEAD_ON)
    replay = record_traffic("straight", Task(), simulator, traffic)
    assert replay.frames[0].nearest_nm == pytest.approx(90 * np.cos(np.radians(52)), abs=0.1)
    assert replay.frames[-1].speed_mps[1] == pytest.approx(0.85 * 296.54, abs=0.01)
    assert (replay.losses_of_separation, replay.sector_nm) == (1, [])
    assert replay.closest_approach_nm < 0.001
    assert replay.mean_drift_rad < 1e-5
    for name in ("mvp", "planner"):
        assert record_traffic(name, Task(), simulator, traffic).closest_approach_nm > 4.99
    shielded = record_traffic("straight", Task(), simulator, traffic, shield=True)
    assert shielded.closest_approach_nm > 4


def test_a_late_aircraft_is_neither_seen_nor_met_before_it_is_created():
    # Had it flown from the start, it would have been on top of the ownship.
    traffic = arranged(OWN, "00:15:02>CRE LATE,A320,52,4.97,90,FL350,250")
    seen = []

    def watching(observations):
        seen.append(observations[0].copy())
        return straight(observations)

    replay = record_traffic(watching, Task(), "twin", traffic)
    assert replay.first_frames == [0, 61]
    assert [frame.observed for frame in replay.frames] == [[]] * 61 + [[1]] * 90
    assert (replay.frames[60].nearest_nm, replay.frames[60].intruders) == (None, [])
    assert (replay.losses_of_separation, replay.intrusion_steps) == (1, 90)
    assert 30 * seen[60][3::7] == pytest.approx([-60] * 4, abs=0.01)


def test_a_deleted_aircraft_is_neither_seen_nor_met_afterwards():
    lines = OWN, "00:15:02>CRE GONE,A320,52,4.97,90,FL350,250", "00:15:31>DEL GONE"
    replay = record_traffic("straight", Task(), "twin", arranged(*lines))
    assert (replay.last_frames, replay.intrusion_steps) == ([150, 66], 6)
    assert [frame.observed for frame in replay.frames] == [[]] * 61 + [[1]] * 6 + [[]] * 84
    assert "00:05:35.00>DEL GONE" in write_scenario(replay, 350)


@pytest.mark.parametrize("name", BASELINES)
def test_the_ownship_can_fly_alone(name):
    stored = record_traffic(name, Task(), "twin", arranged(OWN), shield=True).model_dump_json()
    replay = Replay.model_validate_json(stored)
    assert (replay.closest_approach_nm, replay.shield_steps) == (None, 0)
    assert replay.reward == pytest.approx(0, abs=1e-4)


def test_aircraft_at_the_same_place_do_not_break_a_baseline():
    traffic = arranged(OWN, OWN.replace("OWN", "TWIN"))
    for name in BASELINES:
        assert record_traffic(name, Task(), "twin", traffic, shield=True).closest_approach_nm == 0


def test_an_exported_scenario_reads_back_and_gives_the_same_flight():
    original = record(dodge, Task(), "twin", Stream.VALIDATION, 0, 1)
    text = write_scenario(original, 350)
    traffic = arrange(read_scenario(text.encode()), "OWN", Task())
    assert not traffic.adjusted
    commands = [line for line in text.splitlines() if not line.startswith("#")]
    assert len(traffic.aircraft) + 1 + len(traffic.unused) == len(commands)

    again = record_traffic(dodge, Task(), "twin", traffic)
    assert again.intrusion_steps == original.intrusion_steps > 0
    assert again.reward == pytest.approx(original.reward, abs=0.01)
    start_nm = original.frames[0].x_nm[0], original.frames[0].y_nm[0]
    assert np.add(again.sector_nm, start_nm) == pytest.approx(
        np.array(original.sector_nm), abs=0.01
    )


def test_an_export_says_why_it_moves_aircraft():
    def header(replay):
        return " ".join(line for line in write_scenario(replay, 350).split("\n") if "# " in line)

    task, scenario = Task(episode_steps=2), (Stream.VALIDATION, 0, 0)
    assert "turns are instant" in header(record(dodge, task, "lofi", *scenario))
    windy = record(dodge, task, "bluesky", *scenario, conditions=Conditions(wind_kt=50))
    assert "MOVE" not in write_scenario(windy, 350)
    assert "still air" in reasons(read_scenario(write_scenario(windy, 350).encode()).unused)
    assert "cannot hold" in header(record_traffic(dodge, Task(), "twin", arranged(OWN, HEAD_ON)))
