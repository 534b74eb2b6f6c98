"""From equal weights, data and noise, the cohort's updates are Stable-Baselines3's."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.logger import Logger

from mifi.learning.cohort.sb3_layout import read_weights
from mifi.learning.environments import TrainingEnvironments
from mifi.learning.sb3.environment import CurriculumEnv
from mifi.learning.sb3.mirroring import mirror_samples
from mifi.learning.sb3.models import build_model, optimizers_of
from mifi.learning.sb3.state import ModelTrainer
from mifi.spec import ALGORITHMS, ON_POLICY, parse_spec
from tests.learning.training import cohort_of, pooling, tiny, walking

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
CASES = [
    ("A2C", {}),
    ("A2C", {"use_rms_prop": False, "normalize_advantage": True, "ent_coef": 0.1}),
    ("PPO", {"learning_rate": 3e-3}),
    ("PPO", {"clip_range_vf": 0.01, "clip_range": 0.01, "policy_kwargs.activation_fn": "relu"}),
    ("PPO", {"learning_rate": "lin_1e-3", "ent_coef": 0.05, "normalize_advantage": False}),
    ("DDPG", {}),
    ("DDPG", {"n_steps": 3, "action_noise": 0.2}),
    ("TD3", {}),
    ("TD3", {"policy_kwargs.n_critics": 3, "policy_delay": 3, "gradient_steps": -1}),
    ("SAC", {}),
    ("SAC", {"ent_coef": 0.2, "policy_kwargs.activation_fn": "tanh", "n_steps": 4}),
    ("SAC", {"ent_coef": "auto_0.1", "target_entropy": -1, "learning_rate": "lin_1e-3"}),
    ("SAC", {"train_freq": 3, "gradient_steps": 3, "target_update_interval": 2}),
    ("PPO", {"policy_kwargs.net_arch": "{pi: [8], vf: [12, 6]}"}),
    ("TD3", {"policy_kwargs.net_arch": "{pi: [8], qf: [12, 6]}", "mirror_samples": True}),
]


class Feed:
    """Hands SB3, in place of its own random numbers, those that the cohort drew."""

    def __init__(self, learner, member, model, monkeypatch):
        self.learner, self.member, self.model = learner, member, model
        self.updates = self.epochs = 0
        self.noise, self.buffer = [], getattr(model, "replay_buffer", None)
        monkeypatch.setattr(torch.distributions.normal, "_standard_normal", self.next_noise)
        if type(model).__name__ in ON_POLICY:
            monkeypatch.setattr(np.random, "permutation", self.order)
            monkeypatch.setattr(torch.distributions.Categorical, "sample", lambda d: self.choose(d))
            return
        monkeypatch.setattr(torch.Tensor, "normal_", lambda _, mean, std: self.noise.pop() * std)
        monkeypatch.setattr(model.replay_buffer, "sample", self.sample)
        monkeypatch.setattr(model.action_space, "sample", self.warm_up_action)
        if model.action_noise:
            sigma, draws = learner.settings.action_noise, learner._action_noise
            model.action_noise = lambda: sigma * draws[self.step][member]
            model.action_noise.reset = lambda indices=None: None
            monkeypatch.setattr(
                "stable_baselines3.common.off_policy_algorithm.VectorizedActionNoise",
                type(model.action_noise),
            )
        if learner.settings.mirror_samples:
            mirror_samples(model, learner.setup.spaces)
        self.warm_ups, self.monkeypatch = 0, monkeypatch

    @property
    def step(self):
        return self.model.num_timesteps // self.model.n_envs

    def warm_up_action(self):
        step, env = divmod(self.warm_ups, self.model.n_envs)
        self.warm_ups += 1
        return self.learner.in_task_units(self.learner._warm_up[step][self.member, env])

    def next_noise(self, shape, dtype, device):
        if self.noise:
            return self.noise.pop(0)
        draws = getattr(self.learner, "_policy_noise", None) or self.learner._noise
        return torch.tensor(draws[self.step][self.member])

    def choose(self, distribution):
        noise = torch.tensor(self.learner._noise[self.step][self.member])
        self.noise = self.noise or list(noise.split(self.learner.setup.spaces.choices, -1))
        return (distribution.logits + self.noise.pop(0)).argmax(-1)

    def order(self, size):
        if not hasattr(self.learner, "_orders"):
            return np.arange(size)
        step, env = np.divmod(self.learner._orders[self.epochs][self.member], self.model.n_envs)
        self.epochs += 1
        return env * self.model.n_steps + step  # SB3 flattens by environment first

    def sample(self, batch_size, env):
        buffer = self.buffer
        fractions = self.learner._samples[self.updates][self.member]
        noise = self.learner._update_noise[self.updates][self.member]
        self.noise = list(torch.tensor(noise).split(batch_size))
        self.updates += 1
        age, envs = np.divmod(
            (fractions * buffer.size() * buffer.n_envs).astype(int), buffer.n_envs
        )
        self.monkeypatch.setattr(np.random, "randint", lambda *args, **kwargs: envs)
        return buffer._get_samples((buffer.pos - 1 - age) % buffer.buffer_size)


def assert_trains_as_sb3(spec, device, monkeypatch, tolerance):
    cohort = cohort_of(spec, device)
    for round_index in range(spec.rounds):
        cohort.train_round(round_index)

    for member, run in enumerate(spec.runs()):
        environments = TrainingEnvironments(spec, [run], 1)
        model = build_model(spec, run, CurriculumEnv(environments, spec.n_envs, spec.round_length))
        model.set_logger(Logger(None, []))
        initial = read_weights(model)
        with monkeypatch.context() as patches:
            Feed(cohort.learner, member, model, patches)
            model.learn(spec.budget_steps, log_interval=None)
        for name, expected in read_weights(model).items():
            ours = cohort.learner.named_weights()[name][member].cpu()
            moved = (expected - initial[name]).norm()
            assert moved > 0, name
            assert (ours - expected).norm() < tolerance * moved + 2e-6 * expected.norm(), name
        pairs = zip(optimizers_of(cohort.model(member)), optimizers_of(model), strict=True)
        for ours, theirs in ((a.state_dict()["state"], b.state_dict()["state"]) for a, b in pairs):
            assert {at: own.keys() for at, own in ours.items()} == {
                at: own.keys() for at, own in theirs.items()
            }
            for at, moments in theirs.items():
                for name in moments.keys() - {"step"}:
                    assert (ours[at][name] - moments[name]).norm() <= 0.02 * moments[name].norm()
        if run.algorithm == "A2C" or getattr(model, "gradient_steps", None) == 1:
            theirs = ModelTrainer(model, environments, 1).diagnostics()[
                0
            ]  # else SB3 logs a mean over updates
            assert cohort.diagnostics()[member] == pytest.approx(theirs, rel=1e-2, abs=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("algorithm", "changes"), CASES)
def test_a_whole_curriculum_matches(algorithm, changes, device, monkeypatch):
    settings = [f"hyperparameters.{algorithm}.{key}={value}" for key, value in changes.items()]
    spec = tiny(algorithm, "lofi_percent=50", *settings)
    assert_trains_as_sb3(spec, device, monkeypatch, tolerance=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("A2C", []),
        ("A2C", ["task.actions=discrete", "hyperparameters.A2C.ent_coef=0.1"]),
        ("PPO", ["task.observations=dict", "task.actions=one"]),
        ("PPO", ["task.actions=multi", "hyperparameters.PPO.ent_coef=0.1"]),
        ("DDPG", ["hyperparameters.DDPG.n_steps=4"]),
        ("TD3", ["task.observations=dict"]),
        ("SAC", []),
        ("SAC", ["task.actions=one", "hyperparameters.SAC.n_steps=3"]),
        ("SAC", ["restart_decay=true", "hyperparameters.SAC.learning_rate=lin_1e-3"]),
    ],
)
def test_episodes_that_terminate_match(algorithm, settings, device, monkeypatch):
    spec = walking(algorithm, "lofi_percent=33", "total_steps=600", *settings)
    assert_trains_as_sb3(spec, device, monkeypatch, tolerance=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("encoder", ["set", "attention"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_encoders_match(algorithm, encoder, device, monkeypatch):
    spec = pooling(algorithm, encoder, "lofi_percent=50", "seeds=1")
    assert_trains_as_sb3(spec, device, monkeypatch, tolerance=1e-3)


@pytest.mark.parametrize(("algorithm", "encoder"), [("PPO", "attention"), ("SAC", "set")])
def test_encoders_match_on_a_dict_whose_set_may_be_empty(algorithm, encoder, monkeypatch):
    network = f"hyperparameters.{algorithm}.policy_kwargs={{encoder: {encoder}, encoder_arch: [9]}}"
    spec = walking(algorithm, "lofi_percent=0", "total_steps=600", "task.observations=set", network)
    assert_trains_as_sb3(spec, "cpu", monkeypatch, tolerance=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("algorithm", ["A2C", "PPO", "DDPG", "SAC", "TD3"])
def test_the_papers_networks_match(algorithm, device, monkeypatch):
    """These are large enough to go through the other matrix kernels."""
    changes = {"PPO": {"n_steps": 5, "n_epochs": 2}, "A2C": {}}.get(
        algorithm, {"learning_starts": 400}
    )
    spec = parse_spec(
        {
            "algorithms": algorithm,
            "lofi_percent": 100,
            "seeds": [1, 2],
            "n_envs": 64,
            "total_steps": 640,
            "task": {"episode_steps": 10},
            "hyperparameters": {algorithm: changes},
        }
    )
    assert_trains_as_sb3(spec, device, monkeypatch, tolerance=1e-3)
