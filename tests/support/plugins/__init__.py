"""Files for `MIFI_PLUGINS`. Tests list them, as an operator would, and do not import them."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

COURIER, DOCKING, LEARNERS, RELAY, WORKSHOP = (
    str(Path(__file__).with_name(f"{name}.py"))
    for name in ("courier", "docking", "learners", "relay", "workshop")
)
DOCKING_STUDY = {
    "task": {"name": "docking"},
    "low_fidelity": "instant",
    "high_fidelity": "sluggish",
    "algorithms": ["PPO"],
    "lofi_percent": [0, 50],
    "seeds": [1],
    "total_steps": 4000,
    "n_envs": 4,
    "eval_episodes": 20,
    "hyperparameters": {
        "PPO": {
            "n_steps": 50,
            "batch_size": 100,
            "learning_rate": 3e-3,
            "policy_kwargs": {"net_arch": [16]},
        }
    },
}
"""It learns to dock in a few seconds."""


def require_package(name):
    if not find_spec(name):
        message = f"{name} is missing: install the dev extra"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(message)
