"""The PettingZoo environment."""

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from mifi.sector.picture import INTRUDER
from mifi.tasks.airspace import parallel_env
from mifi.tasks.airspace.flights import fly
from mifi.tasks.airspace.picture import AREA
from tests.airspace.flying import EVENTFUL, restless


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("simulator", "cycles"), [("twin", 301), ("bluesky", 5)])
def test_it_passes_pettingzoos_tests(simulator, cycles):
    parallel_api_test(parallel_env(simulator), cycles)
    parallel_seed_test(lambda: parallel_env(simulator), cycles)


def test_a_given_scenario_is_flown_as_an_evaluation_flies_it():
    env = parallel_env("twin", render_mode="rgb_array")
    _, last = env.reset(options={"scenario": EVENTFUL.model_dump(mode="json")})
    assert env.agents == env.possible_agents == EVENTFUL.callsigns
    assert {AREA, INTRUDER} <= set(map(tuple, np.unique(env.render().reshape(-1, 3)[::3], axis=0)))
    while env.agents:
        *_, terminated, truncated, infos = env.step(env.actions_of(restless))
        assert terminated == {agent: info["waypoint_reached"] for agent, info in infos.items()}
        assert not any(truncated.values())
        last |= infos
    scores = fly(restless, env.task, "twin", [EVENTFUL])
    scores["total_reward"] = scores.pop("reward")
    del scores["events"]
    assert [*last.values()] == [{name: scores[name][0, at] for name in scores} for at in range(4)]
    assert len(env.reset()[0]) == 10


def test_a_full_action_is_the_competitions():
    env = parallel_env("lofi", {"aircraft": 1, "areas": 0})
    env.reset(seed=3)
    seen = env.step({"KL001": [1, 0]})[0]["KL001"]
    assert np.degrees(np.arctan2(seen[1], seen[0])) == pytest.approx(-45, abs=1.5)


def test_bad_input_is_refused_by_name():
    with pytest.raises(ValueError, match="aircraft: should be less than or equal to 60"):
        parallel_env(task={"aircraft": 61})
    env = parallel_env("lofi", {"aircraft": 1})
    with pytest.raises(RuntimeError, match="call reset first"):
        env.step({})
    with pytest.raises(ValueError, match=r"scenario\.sector"):
        env.reset(options={"scenario": {}})
    env.reset()
    with pytest.raises(ValueError, match="KL001 needs an action of two numbers"):
        env.step({})
    with pytest.raises(ValueError, match="NaN"):
        env.step({"KL001": [np.nan, 0]})
