"""SB3 models built from a spec, and their export."""

import io
import json
import math
from collections.abc import Mapping
from copy import copy
from dataclasses import asdict
from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium.spaces import Dict
from numpy.typing import NDArray
from stable_baselines3 import SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise, VectorizedActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.utils import FloatSchedule
from torch import nn

from mifi.core.episodes import Policy
from mifi.core.spaces import Singles, Spaces
from mifi.formats.sb3_model import TRAINED_ON
from mifi.learning.interface import TrainedRun
from mifi.learning.policy import save_arrays, save_network
from mifi.learning.sb3.encoders import linear_layers, set_policy_for
from mifi.learning.sb3.environment import SpacesEnv
from mifi.spec import RunSpec, StudySpec
from mifi.spec.merging import SIMULATOR_FIELDS


def build_model(
    spec: StudySpec, run: RunSpec, env: SpacesEnv | Spaces, device: str = "cpu"
) -> BaseAlgorithm:
    """The run's model before its first step. Given only spaces, it acts but cannot train here."""
    arguments: dict[str, Any] = spec.hyperparameters.of(run.algorithm).model_dump()
    if "buffer_size" in arguments:  # more than the budget would never fill
        arguments["buffer_size"] = min(arguments["buffer_size"], spec.budget_steps)
    if isinstance(arguments["learning_rate"], str):
        arguments["learning_rate"] = lambda remaining: spec.learning_rate(
            run, round((1 - remaining) * spec.budget_steps)
        )
    if isinstance(env, Spaces):
        env = SpacesEnv(env, spec.n_envs * env.agents)
        if "buffer_size" in arguments and isinstance(env.observation_space, Dict):
            arguments["n_steps"] = 1  # SB3 has no n-step buffer for these
    return _model(run.algorithm, env, arguments | {"seed": run.seed, "device": device})


def export_policy(model: BaseAlgorithm, spec: StudySpec, spaces: Spaces) -> bytes:
    """The deterministic policy, in the form that `load_policy` opens."""
    if spaces.has_images:
        return _export_whole_policy(model, spec)
    path: nn.Module
    limit = math.inf
    if isinstance(model, SAC):
        path = nn.Sequential(model.actor.latent_pi, model.actor.mu)
        limit = model.actor.clip_mean if model.use_sde else limit
    elif isinstance(model, TD3):
        path = model.actor.mu[:-1]
    else:
        assert isinstance(model.policy, ActorCriticPolicy)
        path = nn.Sequential(model.policy.mlp_extractor.policy_net, model.policy.action_net)
    return save_network(
        {
            part: [(each.weight.numpy(force=True), each.bias.numpy(force=True)) for each in layers]
            for part, layers in linear_layers(path).items()
        },
        hidden_tanh=model.policy.activation_fn is nn.Tanh,
        output_limit=float(limit),
        squash=isinstance(model, OffPolicyAlgorithm),
        spaces=spaces,
    )


def export_run(
    model: BaseAlgorithm, spec: StudySpec, run: RunSpec, spaces: Spaces, step: int
) -> TrainedRun:
    """Its `model.zip` goes on training with any number of environments, at the run's first rate."""
    model = copy(model)  # the original may be in the middle of `learn()`
    model.num_timesteps = step
    model.learning_rate = rate = spec.learning_rate(run, 0)
    model.lr_schedule = FloatSchedule(rate)
    if isinstance(model.action_noise, VectorizedActionNoise):
        model.action_noise = model.action_noise.base_noise
    # SB3 saves every attribute. `mifi evaluate` takes this one as the model's task.
    vars(model)[TRAINED_ON] = spec.model_dump(mode="json", include={"task", *SIMULATOR_FIELDS})
    archive = io.BytesIO()
    groups = [group for optimizer in optimizers_of(model) for group in optimizer.param_groups]
    present_rates = [group["lr"] for group in groups]
    for group in groups:
        group["lr"] = rate
    model.save(archive)
    for group, present in zip(groups, present_rates, strict=True):
        group["lr"] = present
    return TrainedRun(export_policy(model, spec, spaces), archive.getvalue(), step)


def optimizers_of(model: BaseAlgorithm) -> list[torch.optim.Optimizer]:
    """All that the model steps."""
    if not isinstance(model, SAC | TD3):
        return [model.policy.optimizer]
    entropy = getattr(model, "ent_coef_optimizer", None)
    return [model.actor.optimizer, model.critic.optimizer, *([entropy] if entropy else [])]


def load_whole_policy(arrays: Mapping[str, NDArray[Any]], spaces: Spaces) -> Policy:
    """Of a network that is more than a perceptron."""
    algorithm, arguments = json.loads(arrays["model"].tobytes())
    policy = _model(algorithm, SpacesEnv(spaces, 1), arguments | {"device": "cpu"}).policy
    policy.load_state_dict({name: torch.tensor(arrays[name]) for name in policy.state_dict()})

    def act(observations: Singles) -> Singles:
        # Row by row, so that an action does not depend on what else is in the batch.
        seen = (spaces.as_observations(row[None]) for row in observations)
        actions = [policy.predict(each, deterministic=True)[0] for each in seen]
        return np.array(actions, np.float32).reshape(len(observations), -1)

    return act


def _export_whole_policy(model: BaseAlgorithm, spec: StudySpec) -> bytes:
    algorithm = type(model).__name__
    arguments = getattr(spec.hyperparameters, algorithm).model_dump() | {"learning_rate": 0}
    if "buffer_size" in arguments:
        arguments["buffer_size"] = 1
    arrays = {name: tensor.numpy(force=True) for name, tensor in model.policy.state_dict().items()}
    described = np.frombuffer(json.dumps([algorithm, arguments]).encode(), np.uint8)
    return save_arrays(arrays | {"model": described})


def _model(algorithm: str, env: SpacesEnv, arguments: dict[str, Any]) -> BaseAlgorithm:
    """From hyperparameters as a spec holds them."""
    network, shape = arguments["policy_kwargs"], env.action_space.shape or ()
    network["activation_fn"] = {"relu": nn.ReLU, "tanh": nn.Tanh}[network["activation_fn"]]
    if sigma := arguments.get("action_noise"):
        arguments["action_noise"] = NormalActionNoise(np.zeros(shape), np.full(shape, sigma))
    arguments.pop("mirror_samples", None)
    learner = getattr(stable_baselines3, algorithm)
    encoder, widths = network.pop("encoder", "mlp"), network.pop("encoder_arch", None)
    policy: str | type[BasePolicy]
    if encoder != "mlp":
        assert env.spaces.others is not None
        network["encoder"] = {"kind": encoder, "arch": widths, "layout": asdict(env.spaces.others)}
        policy = set_policy_for(learner.policy_aliases["MlpPolicy"])
    elif isinstance(env.observation_space, Dict):
        policy = "MultiInputPolicy"
    else:
        policy = "CnnPolicy" if env.spaces.has_images else "MlpPolicy"
    model: BaseAlgorithm = learner(policy, env, **arguments)
    return model
