"""SB3 models built from a spec, and their export."""

import io
import math
from typing import Any

import numpy as np
import stable_baselines3
from stable_baselines3 import SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from mifi.learning.interface import TrainedRun
from mifi.learning.policy import save_policy
from mifi.spec import RunSpec, StudySpec


def build_model(spec: StudySpec, run: RunSpec, env: VecEnv, device: str = "cpu") -> BaseAlgorithm:
    chosen = spec.hyperparameters.of(run.algorithm)
    arguments: dict[str, Any] = chosen.model_dump()
    network = arguments["policy_kwargs"]
    network["activation_fn"] = {"relu": nn.ReLU, "tanh": nn.Tanh}[network["activation_fn"]]
    if isinstance(chosen.learning_rate, str):
        arguments["learning_rate"] = LinearSchedule(chosen.learning_rate_at(1), 0, end_fraction=1)
    if sigma := arguments.get("action_noise"):
        arguments["action_noise"] = NormalActionNoise(np.zeros(2), np.full(2, sigma))
    if "buffer_size" in arguments:  # more than the budget would never fill
        arguments["buffer_size"] = min(arguments["buffer_size"], spec.budget_steps)
    algorithm: type[BaseAlgorithm] = getattr(stable_baselines3, run.algorithm)
    return algorithm("MlpPolicy", env, seed=run.seed, device=device, **arguments)


def export_policy(model: BaseAlgorithm) -> bytes:
    """The deterministic policy, in the form that `load_policy` opens."""
    path: nn.Module
    if isinstance(model, SAC):
        path = nn.Sequential(model.actor.latent_pi, model.actor.mu)
        limit = model.actor.clip_mean if model.use_sde else math.inf
    elif isinstance(model, TD3):
        path, limit = model.actor.mu[:-1], math.inf
    else:
        assert isinstance(model.policy, ActorCriticPolicy)
        path, limit = (
            nn.Sequential(model.policy.mlp_extractor.policy_net, model.policy.action_net),
            1,
        )
    return save_policy(
        [
            (layer.weight.numpy(force=True), layer.bias.numpy(force=True))
            for layer in path.modules()
            if isinstance(layer, nn.Linear)
        ],
        hidden_tanh=any(isinstance(layer, nn.Tanh) for layer in path.modules()),
        output_limit=float(limit),
        squash=isinstance(model, OffPolicyAlgorithm),
    )


def export_run(model: BaseAlgorithm, spec: StudySpec) -> TrainedRun:
    model.num_timesteps = spec.budget_steps
    archive = io.BytesIO()
    model.save(archive)
    return TrainedRun(weights=export_policy(model), model_zip=archive.getvalue())
