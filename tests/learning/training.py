"""Small studies trained in memory."""

import numpy as np
import torch

from mifi.learning.cohort.engine import Cohort
from mifi.learning.engines import train
from mifi.learning.interface import Directive, TrainingJob
from mifi.learning.memory import MemoryFiles, Recorder
from mifi.spec import ALGORITHMS, OFF_POLICY, parse_spec
from tests.learning.walk import Walk

torch.set_num_threads(1)

_NETWORK = {"policy_kwargs": {"net_arch": [16, 16]}}
_OFF_POLICY = _NETWORK | {"batch_size": 16, "learning_starts": 10, "buffer_size": 70}
# Six rounds of ten steps. The buffer wraps, and rollouts straddle episodes and the switch.
TINY = {
    "lofi_percent": [0, 50, 100],
    "seeds": [1, 2],
    "total_steps": 120,
    "n_envs": 2,
    "eval_every": 0,
    "high_fidelity": "twin",
    "task": {"episode_steps": 10},
    "hyperparameters": {
        "A2C": _NETWORK | {"n_steps": 4},
        "PPO": _NETWORK | {"n_steps": 12, "batch_size": 10, "n_epochs": 2},
        **dict.fromkeys(ALGORITHMS[2:], _OFF_POLICY),
    },
}


def tiny(algorithm, *settings):
    return parse_spec(TINY | {"algorithms": [algorithm]}, settings)


def pooling(algorithm, encoder, *settings):
    """The sector with an encoder, on so many places that some are empty."""
    own = f"hyperparameters.{algorithm}"
    network = f"{own}.policy_kwargs={{encoder: {encoder}, encoder_arch: [12, 10]}}"
    seen = "task={observed_aircraft: all, order: threat, approach_features: true}"
    mirrored = [f"{own}.mirror_samples=true"] * (algorithm in OFF_POLICY)
    return tiny(algorithm, network, seen, *mirrored, *settings)


def walking(algorithm, *settings):
    """Four rounds of the walk, with a switch after two."""
    changes = {"task": {"name": Walk().name}, "high_fidelity": "windy", "total_steps": 800}
    sparing = [f"hyperparameters.{name}.train_freq=10" for name in OFF_POLICY]
    sparing += ["hyperparameters.PPO.n_steps=30", "hyperparameters.PPO.batch_size=40"]
    sparing += ["hyperparameters.A2C.n_steps=15", "lofi_percent=[0, 50]"]
    return parse_spec(TINY | changes | {"algorithms": [algorithm]}, [*sparing, *settings])


def cohort_of(spec, device="cpu"):
    """Each run as a member of its own, before its first step."""
    runs = dict(enumerate(spec.runs()))
    cohort = Cohort(spec, runs, [(run_id,) for run_id in runs], device)
    cohort.start()
    return cohort


class Scripted(Recorder):
    """Gives `directives[n]` after round n, counted from 1."""

    def __init__(self, directives=None):
        super().__init__()
        self.directives = directives or {}

    def on_round(self, reports):
        super().on_round(reports)
        return self.directives.get(reports[0].step // self.round_steps, Directive())

    def rewards(self, run_id):
        return np.array([report.reward for report in self.rounds[run_id]])


def run(spec, only=None, directives=None, files=None, resume=None, device="cpu", listener=None):
    """Train the spec's runs, whose ids are their places in `spec.runs()`."""
    runs = {i: each for i, each in enumerate(spec.runs()) if only is None or i in only}
    listener = listener or Scripted(directives)
    listener.round_steps = spec.round_steps
    train(TrainingJob(spec, runs, files or MemoryFiles(), resume, device), listener)
    return listener
