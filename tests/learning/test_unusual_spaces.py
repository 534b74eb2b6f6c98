from contextlib import nullcontext

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from mifi.core.spaces import Spaces
from mifi.learning.sb3.models import build_model
from mifi.spec import SpecError, parse_spec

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
