"""The set and attention encoders see a set, in both engines and in every form of a policy."""

import io
from functools import partial

import numpy as np
import pytest
import stable_baselines3
import torch

from mifi.core.symmetry import Reflection
from mifi.learning.cohort import encoders, packed_sets, packing
from mifi.learning.cohort.networks import Perceptron
from mifi.learning.interface import Directive
from mifi.learning.memory import MemoryFiles
from mifi.learning.policy import load_policy, save_network
from mifi.learning.timing import step_seconds
from mifi.sector.batch import SectorBatch
from mifi.sector.scenarios import Stream, generate
from mifi.spec import SpecError, Task, parse_spec
from tests.learning.test_engines import PAUSE
from tests.learning.training import cohort_of, pooling, run, tiny, walking

ONE_RUN = ("seeds=1", "lofi_percent=100", "total_steps=60")
CASES = [("SAC", "set"), ("TD3", "attention"), ("PPO", "set"), ("A2C", "attention")]


def first_observations(task, count=12):
    batch = SectorBatch(task, count)
    return batch.reset(generate(task, Stream.VALIDATION, 0, np.arange(count)), "lofi").copy()


def shuffled(observations, layout):
    """The places in another order, and nonsense in the empty ones."""
    random, changed = np.random.default_rng(0), observations.copy()
    order = random.permutation(layout.places)
    members = observations[:, layout.members].reshape(len(observations), layout.places, -1)
    present = observations[:, layout.mask]
    members = np.where(present[..., None], members, random.normal(0, 9, members.shape))
    changed[:, layout.members] = members[:, order].reshape(len(observations), -1)
    changed[:, layout.mask] = present[:, order]
    return changed


@pytest.mark.parametrize("engine", ["cohort", "sb3"])
@pytest.mark.parametrize(("algorithm", "encoder"), CASES)
def test_neither_order_nor_padding_changes_an_action(algorithm, encoder, engine):
    spec = pooling(algorithm, encoder, *ONE_RUN, f"engine={engine}")
    trained, seen = run(spec).trained[0], first_observations(spec.task)
    layout = spec.task.observation_form.others
    policy = load_policy(trained.weights)
    actions, close = policy(seen), {"rtol": 1e-4, "atol": 1e-6}
    assert not seen[:, layout.mask].all()
    np.testing.assert_allclose(policy(shuffled(seen, layout)), actions, **close)
    assert np.array_equal(policy(seen[3:4]), actions[3:4])

    model = getattr(stable_baselines3, algorithm).load(io.BytesIO(trained.model_zip))
    theirs, _ = model.predict(shuffled(seen, layout), deterministic=True)
    np.testing.assert_allclose(theirs, actions, **close)

    def with_places(places):
        task = Task(**spec.task.model_dump() | {"observed_aircraft": places, "masked": True})
        spaces = task.spaces(spec.high_fidelity)
        return load_policy(trained.weights, spaces)(first_observations(task))

    np.testing.assert_allclose(with_places(90), actions, **close)
    assert not np.allclose(with_places(2), actions, **close)


def test_a_policy_finds_another_set_in_observations_of_the_same_size():
    tasks = Task(observed_aircraft=8), Task(observed_aircraft=7, masked=True), Task(fine_drift=True)
    trained, given, unlike = (task.spaces("lofi") for task in tasks)
    random = np.random.default_rng(0)
    assert trained.observation_size == given.observation_size
    parts = {
        part: [(random.normal(size=shape).astype("f"), np.zeros(shape[0], "f"))]
        for part, shape in {"embed": (4, 10), "": (2, 11)}.items()
    }
    theirs, own = (save_network(parts, False, np.inf, False, each) for each in (trained, given))
    seen = first_observations(tasks[1]) / 100  # so that no action is at its bound
    assert np.array_equal(load_policy(theirs, given)(seen), load_policy(own)(seen))
    with pytest.raises(ValueError, match="takes 59 numbers, and not these 33"):
        load_policy(theirs, unlike)(first_observations(tasks[2]))


def test_a_step_is_timed_with_as_few_members_as_training_meets(monkeypatch):
    count_members, shares = packing.count_members, []

    def counting(observations, places, mask_start, starts):
        count_members(observations, places, mask_start, starts)
        shares.append(starts[-1] / len(observations) / places)

    monkeypatch.setattr(packing, "count_members", counting)
    monkeypatch.setattr("mifi.learning.timing._PROBE_ROUNDS", 1)
    step_seconds(pooling("PPO", "set", *ONE_RUN), "PPO", "cpu")
    assert 0.1 < np.mean(shares) < 0.6


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(("algorithm", "encoder"), CASES[:3])
def test_a_run_is_the_same_alone_resumed_and_unrecorded(algorithm, encoder, precision, monkeypatch):
    batch = f"hyperparameters.{algorithm}.batch_size=128"  # long enough to be summed in pieces
    spec = pooling(algorithm, encoder, *ONE_RUN, "seeds=1,2,3", f"precision={precision}", batch)
    together, files = run(spec).trained[1].weights, MemoryFiles()
    paused = run(spec, [1], {2: PAUSE}, files)
    assert run(spec, [1], files=files, resume=paused.checkpoints[-1]).trained[1].weights == together
    monkeypatch.setattr("mifi.learning.cohort.graphs._CAPTURES", {})
    assert run(spec, directives={1: Directive(cancelled={0})}).trained[1].weights == together


def test_bfloat16_has_the_gradients_of_float32():
    def gradients(precision):
        settings = ("learning_starts=19", "batch_size=256")
        settings = [f"hyperparameters.DDPG.{setting}" for setting in settings]
        cohort = cohort_of(pooling("DDPG", "set", *ONE_RUN, f"precision={precision}", *settings))
        cohort.train_round(0)
        return cohort.learner.optimizers["critic"].gradients.views

    exact, rounded = gradients("float32"), gradients("bfloat16")
    for name, gradient in exact.items():
        assert 0 < (rounded[name] - gradient).norm() < 0.1 * gradient.norm(), name


def test_a_gpus_way_to_pool_gives_what_packing_does(monkeypatch):
    spec = pooling("SAC", "set", *ONE_RUN, "task.sight_nm=12")
    packed = cohort_of(spec)

    def every_place(layout, *arguments, **keywords):
        return partial(encoders._pool, layout, Perceptron(*arguments, **keywords), None)

    monkeypatch.setattr(packed_sets, "PooledPerceptron", every_place)
    padded = cohort_of(spec)
    for cohort in (packed, padded):
        cohort.train_round(0)
    torch.testing.assert_close(padded.state(), packed.state(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("encoder", ["set", "attention"])
def test_an_encoder_never_reads_back_to_the_host(encoder):
    learner = cohort_of(pooling("SAC", encoder, *ONE_RUN), "meta").learner
    seen = torch.empty(1, 5, learner.setup.spaces.observation_size, device="meta")
    q_values = learner.critic(seen, learner.actor(seen)[..., :2])
    assert q_values.shape == (2, 5, 1)
    parameters = learner.optimizers["actor"].parameters.values()
    assert all(g.is_meta for g in torch.autograd.grad(q_values.sum(), [*parameters]))


def test_the_sb3_engine_learns_from_mirrored_samples():
    specs = (
        tiny("TD3", *ONE_RUN, "engine=sb3", f"hyperparameters.TD3.mirror_samples={mirrored}")
        for mirrored in (False, False, True)
    )
    first, again, mirrored = (run(spec).trained[0].weights for spec in specs)
    assert first == again != mirrored


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("policy_kwargs.encoder=set", r"SAC.policy_kwargs.encoder.*has no set"),
        ("mirror_samples=true", r"SAC.mirror_samples.*symmetry"),
        ("policy_kwargs.net_arch={pi: [8], vf: [8]}", "net_arch.*pi and qf"),
        ("policy_kwargs.net_arch={pi: [8], qf: [0]}", r"net_arch.qf"),
    ],
)
def test_what_cannot_be_is_refused(setting, message):
    with pytest.raises(SpecError, match=message):
        walking("SAC", f"hyperparameters.SAC.{setting}")


def test_a_plugins_reward_is_not_taken_to_be_symmetric():
    values = {"preset": "tuned", "task": {"reward": "keep-right"}}
    with pytest.raises(SpecError, match=r"SAC\.mirror_samples: must be false"):
        parse_spec(values)
    assert parse_spec(values, ["hyperparameters.SAC.mirror_samples=false"]).needs_check


def test_settings_give_actor_and_critic_their_widths():
    path = "hyperparameters.SAC.policy_kwargs.net_arch"
    spec = parse_spec({"preset": "tuned"}, [f"{path}.pi=8", f"{path}.qf=16,16"])
    assert spec.hyperparameters.SAC.policy_kwargs.net_arch == {"pi": [8], "qf": [16, 16]}


@pytest.mark.parametrize(("signs", "sources"), [((1, 2), ()), ((1, 1), (0, 0)), ((1, -1), (1, 0))])
def test_a_reflection_must_undo_itself(signs, sources):
    with pytest.raises(ValueError, match="reflection"):
        Reflection(signs, sources)
