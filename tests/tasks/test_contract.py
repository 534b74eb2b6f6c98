"""What the lab relies on, of every task. A new built-in task needs a line in `CASES`."""

import json
import pickle

import numpy as np
import pytest

from mifi.core.recording import record_episode
from mifi.core.streams import Starts, Stream
from mifi.spec import open_spec, parse_spec, read_text, write_text
from mifi.spec.checking import check_spec
from mifi.tasks import BUILT_IN_NAMES
from tests.support.plugins import require_package
from tests.tasks.studies import trained

CASES = {
    "sector": "{task: {episode_steps: 10}, high_fidelity: twin}",
    "sector with plug-ins": """
        task: {episode_steps: 10, reward: calm}
        low_fidelity: {name: workshop/stiff, parameters: {share: 0.3}}
        high_fidelity: twin""",
    "airspace": """
        task: {name: airspace, aircraft: 3, step_seconds: 60}
        high_fidelity: twin""",
    "arrivals": "{task: {name: arrivals, max_steps: 40}}",
    "gymnasium": """
        task: {name: gymnasium, max_episode_steps: 30, wrappers: [TimeAwareObservation]}
        low_fidelity: {name: CartPole-v1, parameters: {sutton_barto_reward: true}}
        high_fidelity: CartPole-v1""",
    "gymnasium in processes": """
        task: {name: gymnasium, metrics: [Steps]}
        low_fidelity: {name: GlobalWalk-v0, parameters: {stepSize: 0.1}}
        high_fidelity: GlobalWalk-v0""",
    "gymnasium in one process": """
        task: {name: gymnasium, shared_process: true}
        low_fidelity: {name: GlobalWalk-v0, parameters: {keep_globally: false, stepSize: 0.1}}
        high_fidelity: {name: GlobalWalk-v0, parameters: {keep_globally: false}}""",
    "pettingzoo": """
        task: {name: pettingzoo, metrics: [number], max_agents: 4, shared_process: true}
        low_fidelity: {name: relay, parameters: {runners: 2}}
        high_fidelity: {name: relay, parameters: {runners: 5, listed: false}}""",
    "a user's batched task": """
        task: {name: docking, dock_width: 0.25, time_limit: 13}
        low_fidelity: instant
        high_fidelity: {name: sluggish, parameters: {lag: 0.3}}""",
}
SMALL = {
    "algorithms": "A2C",
    "lofi_percent": [50, 100],
    "seeds": 1,
    "n_envs": 2,
    "hyperparameters": {"A2C": {"n_steps": 20, "policy_kwargs": {"net_arch": [8]}}},
}
_checked = {}


def values_of(case):
    return SMALL | read_text(CASES[case])


@pytest.fixture(params=CASES)
def spec(request):
    """Two rounds long, as a worker has it after its check."""
    if (case := request.param) == "pettingzoo":
        require_package("mpe2")
    if case not in _checked:
        checked = check_spec(parse_spec(values_of(case)))
        stored, descriptions = json.loads(json.dumps([checked.spec, checked.descriptions]))
        two_rounds = 2 * open_spec(stored, descriptions).round_steps
        _checked[case] = open_spec(stored | {"total_steps": two_rounds}, descriptions)
    return _checked[case]


def pilot(spaces):
    """Its action depends on all that it sees, and on nothing else."""

    def act(observations):
        share = np.repeat(
            (1000 * observations.astype(float).sum(1) % 1)[:, None], spaces.action_size, 1
        )
        if spaces.action_kind == "continuous":
            low, high = spaces.action_bounds
            return (low + share * (high - low)).astype("f")
        return np.floor(share * (spaces.choices or 2)).astype("f")

    return act


def play(spec, simulator, rows, stream=Stream.VALIDATION, seed=5, episodes=range(6)):
    with spec.task.open(simulator, rows) as opened:
        return opened.play(pilot(opened.spaces), stream, seed, episodes)


def test_every_built_in_task_has_a_case():
    assert {parse_spec(values_of(case)).task.name for case in CASES} >= set(BUILT_IN_NAMES)


def test_its_spec_survives_every_way_of_keeping_it(spec):
    values = spec.model_dump(mode="json")
    assert pickle.loads(pickle.dumps(spec)) == spec
    for kept in (values, spec.essentials()):
        assert parse_spec(read_text(write_text(kept))).model_dump(mode="json") == values
    assert not spec.needs_check


def test_an_episode_depends_on_its_start_and_actions_alone(spec):
    for simulator in spec.simulators:
        together = play(spec, simulator, rows=4)
        alone_in_reverse = play(spec, simulator, rows=1, episodes=range(5, -1, -1))
        for name, values in together.items():
            np.testing.assert_array_equal(values, alone_in_reverse[name][::-1])
        assert np.isfinite(together["reward"]).all()


def test_streams_seeds_and_indices_all_give_other_episodes(spec):
    starts = [(stream, 5, 0) for stream in Stream] + [(Stream(0), 6, 0), (Stream(0), 5, 1)]
    with spec.task.open(spec.high_fidelity, 1) as opened:
        seen = {
            opened.reset(np.array([0]), Starts(stream, np.array([seed]), np.array([at]))).tobytes()
            for stream, seed, at in starts
        }
    assert len(seen) == len(starts)


def test_its_description_is_true(spec):
    told, rows = spec.description, np.arange(3)
    with spec.task.open(spec.high_fidelity, 3) as opened:
        observations = opened.reset(rows, Starts(Stream.TRAINING, rows, rows))
        assert observations.shape == (3, told.agents, told.observation_size)
        for step in range(1, (told.episode_steps or 1) + 1):
            actions = opened.ask(pilot(opened.spaces), observations)
            assert actions.shape == (3, told.agents, told.action_size)
            outcome = opened.step(rows, actions)
            if told.episode_steps:
                ended = outcome.ended is not None and outcome.ended.all()
                assert ended == (step == told.episode_steps)


def test_an_evaluation_and_a_recording_agree_with_training(spec):
    task, simulator = spec.task, spec.low_fidelity
    policy, played = pilot(task.spaces(simulator)), play(spec, simulator, rows=2)
    judged = task.evaluate(policy, simulator, Stream.VALIDATION, 5, range(6))
    assert set(judged) == {"reward", *(metric.name for metric in spec.description.metrics)}
    for name, values in played.items():
        np.testing.assert_array_equal(values, judged[name])
    recording = record_episode(policy, task, simulator, Stream.VALIDATION, 5, 3)
    scores = {name: None if np.isnan(each[3]) else each[3] for name, each in played.items()}
    assert recording.scores == scores
    assert sum(recording.rewards) == pytest.approx(played["reward"][3], rel=1e-5)


def test_it_trains_and_resumes_to_the_same_weights(spec):
    from mifi.learning.interface import Directive
    from mifi.learning.memory import MemoryFiles

    whole, files = trained(spec), MemoryFiles()
    first = trained(spec, files=files, directives={1: Directive(checkpoint=True, stop=True)})
    rest = trained(spec, files=files, resume=first.checkpoints[-1])
    assert not first.trained
    assert whole.trained[0].weights != whole.trained[1].weights
    assert [rest.trained[at].weights for at in (0, 1)] == [
        whole.trained[at].weights for at in (0, 1)
    ]
