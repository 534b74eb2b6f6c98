from contextlib import nullcontext

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from mifi.core.spaces import Spaces
from mifi.learning.policy import load_policy
from mifi.learning.sb3.models import build_model
from mifi.spec import SpecError, parse_spec
from tests.learning import walk
from tests.learning.training import run, walking

ROW = Box(-1, 1, (2,))
GRID = MultiDiscrete([[3, 2], [2, 2]])


def image(*shape):
    return Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("observation", "action"),
    [(GRID, ROW), (Dict(cells=GRID), ROW), (ROW, GRID), (ROW, MultiBinary([2, 2]))],
)
def test_choices_on_two_axes_are_refused(observation, action):
    with pytest.raises(ValueError, match=r"of the shape \(2, 2\), and algorithms take only one"):
        Spaces(observation, action)


def test_a_box_of_integers_takes_the_nearest_action():
    spaces = Spaces(ROW, Box(-1, 2, (1,), np.int64))
    actions = spaces.as_actions(np.float32([[-5], [-0.9], [-0.4], [0.6], [1.99], [7]]))
    assert (actions.dtype, actions.ravel().tolist()) == (np.int64, [-1, -1, 0, 1, 2, 2])


@pytest.mark.parametrize(
    ("observation", "engine", "reason"),
    [
        (image(7, 7, 3), "sb3", "a side of under 36 pixels"),
        (Dict(view=image(3, 64, 35)), "sb3", "a side of under 36 pixels"),
        (image(36, 36, 3), "sb3", None),
        (image(3, 36, 36), "sb3", None),
        (Dict({"own.speed": ROW}), "cohort", "key 'own.speed'"),
        (Dict(type=Discrete(2)), "cohort", "key 'type'"),
        (Dict(fuel=Box(0, 1, ())), "sb3", "has no axis"),
        (Dict(fuel=Box(0, 1, ()), flags=MultiBinary([2, 2])), "cohort", None),
    ],
)
def test_what_sb3s_network_cannot_take_is_named(observation, engine, reason):
    spec = parse_spec({"algorithms": "A2C", "engine": engine})
    refused = pytest.raises(SpecError, match=f"^task.wrappers: .*{reason}.*FlattenObservation")
    with refused if reason else nullcontext():
        build_model(spec, spec.runs()[0], Spaces(observation, ROW))


@pytest.mark.parametrize("algorithm", ["A2C", "DDPG"])
@pytest.mark.parametrize("whole", ["actions", "observations", "observations in a Dict"])
def test_sb3_learns_from_the_fractions_that_a_box_of_integers_cannot_hold(
    algorithm, whole, monkeypatch
):
    """HiFi's spaces are the model's, while LoFi's observations and a policy's draws are floats."""
    spaces_of = walk.Walk.spaces

    def trained_with(dtype):
        seen = Box(-9, 9, (2,), np.float32 if whole == "actions" else dtype)
        seen = Dict(place=seen) if "Dict" in whole else seen
        done = Box(-2, 2, (1,), dtype if whole == "actions" else np.float32)
        model_spaces = Spaces(seen, done)
        monkeypatch.setattr(
            walk.Walk,
            "spaces",
            lambda task, own: model_spaces if own.name == "windy" else spaces_of(task, own),
        )
        settings = ("engine=sb3", "task.actions=one", "lofi_percent=100", "total_steps=200")
        spec = walking(algorithm, *settings, "hyperparameters.DDPG.learning_starts=0")
        policy = load_policy(run(spec, [0]).trained[0].weights)
        return policy(np.float32([[0.3, 0.1], [-0.6, 0.5]])).tolist()

    assert trained_with(np.int64) == trained_with(np.float32)
