"""Each algorithm learns to avoid traffic: it beats straight flight on scenarios it has not met."""

import pytest

from mifi.learning.policy import load_policy
from mifi.sector.flights import fly, straight
from mifi.sector.scenarios import Stream
from mifi.spec import parse_spec
from tests.learning.training import run

_NETWORK = {"policy_kwargs": {"net_arch": [32, 32], "activation_fn": "relu"}, "gamma": 0.96}
_ON_POLICY = _NETWORK | {"n_steps": 25, "gae_lambda": 0.8, "ent_coef": 0.01}
_OFF_POLICY = _NETWORK | {"learning_rate": "lin_4e-3", "n_steps": 6, "tau": 0.1}
_NOISY = _OFF_POLICY | {"action_noise": 0.3, "learning_starts": 9_000}
TELLING = {"observed_aircraft": 2, "order": "threat", "sight_nm": 11, "approach_features": True}
"""An observation from which a small network learns in few steps."""
HYPERPARAMETERS = {
    "A2C": _ON_POLICY
    | {"learning_rate": "lin_1e-2", "use_rms_prop": False, "normalize_advantage": True},
    "PPO": _ON_POLICY | {"learning_rate": "lin_6e-3", "batch_size": 1000, "n_epochs": 3},
    "DDPG": _NOISY,
    "TD3": _NOISY,
    "SAC": _OFF_POLICY | {"ent_coef": "auto_0.02"},
}


@pytest.mark.parametrize(
    ("algorithm", "steps", "other"),
    [
        ("A2C", 1.2e6, {}),
        ("PPO", 3.6e5, {}),
        ("DDPG", 1.8e5, {}),
        ("TD3", 1.8e5, {}),
        ("SAC", 1.2e5, {"precision": "auto"}),
        ("PPO", 3.6e5, {"engine": "sb3"}),
    ],
)
def test_beats_straight_flight(algorithm, steps, other):
    grid = {"algorithms": algorithm, "lofi_percent": 20, "seeds": 1, "high_fidelity": "twin"}
    budget = {"total_steps": steps, "n_envs": 100, "hyperparameters": HYPERPARAMETERS}
    spec = parse_spec(grid | budget | {"task": TELLING} | other)
    trained, untrained = (
        fly(policy, spec.task, "twin", Stream.VALIDATION, 0, 1000).reward.mean()
        for policy in (load_policy(run(spec).trained[0].weights), straight)
    )
    assert trained > 0.85 * untrained
