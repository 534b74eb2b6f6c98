"""Small studies of any task, tried, trained and judged through the library."""

import numpy as np
import pytest

from mifi.core.simulator import Simulator
from mifi.core.streams import Starts, Stream
from mifi.spec import SpecError, parse_spec
from mifi.spec.checking import check_spec
from mifi.spec.tasks import read_task


def simulator(name, **parameters):
    return Simulator(name=name, parameters=parameters)


def gymnasium_task(**settings):
    return read_task({"name": "gymnasium", **settings})


def study(high_fidelity, task=None, **fields):
    values = {"task": {"name": "gymnasium"} | (task or {}), "algorithms": "PPO"}
    return parse_spec(values | {"high_fidelity": high_fidelity} | fields)


def refusal(spec):
    """The field and the message with which a worker's check refuses it."""
    with pytest.raises(SpecError) as raised:
        check_spec(spec)
    (problem,) = raised.value.problems
    return problem.field, problem.message


def begin(opened, rows, stream=Stream.TRAINING):
    """Begin in each row the episode of that number."""
    rows = np.array(rows)
    return rows, opened.reset(rows, Starts(stream, 0 * rows, rows))


def constant(value, size=1):
    return lambda observations: np.full((len(observations), size), value, np.float32)


def scores(task, simulator, policy, episodes=3):
    return task.evaluate(policy, simulator, Stream.EVALUATION, 0, range(episodes))


def trained(spec, **options):
    from tests.learning.training import run

    return run(spec, **options)


def learnt_reward(spec, weights, episodes=10):
    from mifi.learning.policy import load_policy

    return scores(spec.task, spec.high_fidelity, load_policy(weights), episodes)["reward"].mean()
