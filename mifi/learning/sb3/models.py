"""SB3 models built from a spec, and their export."""

import io
import json
import math
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Dict
from numpy.typing import NDArray
from stable_baselines3 import SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise, VectorizedActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import recursive_getattr
from stable_baselines3.common.utils import FloatSchedule
from torch import nn

from mifi.core.episodes import Policy
from mifi.core.errors import refuse
from mifi.core.spaces import Singles, Spaces
from mifi.formats.sb3_model import TRAINED_ON
from mifi.learning.interface import TrainedRun
from mifi.learning.policy import save_arrays, save_network, text_array
from mifi.learning.sb3.classes import algorithm_class, extractor_class, fit_arguments
from mifi.learning.sb3.default_network import check_default_network
from mifi.learning.sb3.encoders import linear_layers, set_policy_for
from mifi.learning.sb3.environment import SpacesEnv
from mifi.spec import ALGORITHMS, RunSpec, StudySpec
from mifi.spec.hyperparameters import Network
from mifi.spec.merging import SIMULATOR_FIELDS

ACTIVATIONS: Mapping[str, type[nn.Module]] = {"relu": nn.ReLU, "tanh": nn.Tanh}
_RECURRENT = "it is recurrent, and a policy here acts on one observation, without a memory"
_NOT_FOR_THE_CLASS = ("off_policy", "mirror_samples")
_SET_BY_THE_ALGORITHM = ("observation_space", "action_space", "lr_schedule", "use_sde")


def rate_schedule(spec: StudySpec, run: RunSpec) -> Callable[[float], float]:
    """The run's learning rate as SB3 asks for it: by the share of the budget that remains."""
    return lambda remaining: spec.learning_rate(run, round((1 - remaining) * spec.budget_steps))


def build_model(
    spec: StudySpec, run: RunSpec, env: SpacesEnv | Spaces, device: str = "cpu"
) -> BaseAlgorithm:
    """The run's model before its first step. Given only spaces, it acts but cannot train here."""
    arguments: dict[str, Any] = spec.hyperparameters.of(run.algorithm).model_dump()
    if "buffer_size" in arguments:  # more than the budget would never fill
        arguments["buffer_size"] = min(arguments["buffer_size"], spec.budget_steps)
    if isinstance(arguments["learning_rate"], str):
        arguments["learning_rate"] = rate_schedule(spec, run)
    check_default_network(spec, run.algorithm, env if isinstance(env, Spaces) else env.spaces)
    if isinstance(env, Spaces):
        env = SpacesEnv(env, spec.n_envs * env.agents)
        if "buffer_size" in arguments and isinstance(env.observation_space, Dict):
            arguments["n_steps"] = 1  # SB3 has no n-step buffer for these
    return make_model(run.algorithm, env, arguments, seed=run.seed, device=device)


def export_policy(model: BaseAlgorithm, spec: StudySpec, spaces: Spaces) -> bytes:
    """The deterministic policy, in the form that `load_policy` opens."""
    algorithm = type(model).__name__.upper()
    if spaces.has_images or spec.hyperparameters.needs_plugins(algorithm):
        return _export_whole_policy(model, algorithm, spec)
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
    parts = (recursive_getattr(model, name) for name in model._get_torch_save_params()[0])
    return [part for part in parts if isinstance(part, torch.optim.Optimizer)]


def load_whole_policy(arrays: Mapping[str, NDArray[Any]], spaces: Spaces) -> Policy:
    """Of a network that is more than a perceptron."""
    algorithm, arguments = json.loads(arrays["model"].tobytes())
    with torch.random.fork_rng([]):  # a run may be training on the global generator
        policy = make_model(algorithm, SpacesEnv(spaces, 1), arguments, device="cpu").policy
    policy.load_state_dict({name: torch.tensor(arrays[name]) for name in policy.state_dict()})

    def act_on(row: Singles) -> NDArray[Any]:
        action, memory = policy.predict(spaces.as_observations(row[None]), deterministic=True)
        if memory is not None:
            raise TypeError(_RECURRENT)
        return action.ravel()

    # Row by row, so that an action does not depend on what else is in the batch.
    return lambda observations: np.array(list(map(act_on, observations)), np.float32)


def _export_whole_policy(model: BaseAlgorithm, algorithm: str, spec: StudySpec) -> bytes:
    arguments = spec.hyperparameters.of(algorithm).model_dump() | {"learning_rate": 0}
    arguments |= {"buffer_size": 1} if "buffer_size" in arguments else {}
    arrays = {name: tensor.numpy(force=True) for name, tensor in model.policy.state_dict().items()}
    described = text_array(json.dumps([algorithm, arguments]))
    return save_arrays(arrays | {"model": described})


def make_model(
    algorithm: str, env: SpacesEnv, chosen: Mapping[str, Any], **labs_own: Any
) -> BaseAlgorithm:
    """From hyperparameters as a spec holds them. Raises `SpecError` if its class lacks one."""
    made, field = algorithm_class(algorithm), f"hyperparameters.{algorithm}"
    if isinstance(env.observation_space, Dict):
        policy = "MultiInputPolicy"
    else:
        policy = "CnnPolicy" if env.spaces.has_images else "MlpPolicy"
    if policy not in made.policy_aliases:
        offered = ", ".join(made.policy_aliases) or "none"
        reason = _RECURRENT if "Lstm" in offered else f"its policy_aliases are {offered}"
        raise refuse("algorithms", f"{algorithm} has no {policy}: {reason}")
    arguments = {key: value for key, value in chosen.items() if key not in _NOT_FOR_THE_CLASS}
    network = _network(f"{field}.policy_kwargs", arguments.pop("policy_kwargs", None) or {})
    if sigma := arguments.get("action_noise"):
        shape = env.action_space.shape or ()
        arguments["action_noise"] = NormalActionNoise(np.zeros(shape), np.full(shape, sigma))
    encoder = network.pop("encoder", "mlp")
    widths = network.pop("encoder_arch", Network().encoder_arch)
    policy_class = made.policy_aliases[policy if encoder == "mlp" else "MlpPolicy"]
    if algorithm not in ALGORITHMS:
        arguments = fit_arguments(field, made, arguments)
        network = fit_arguments(
            f"{field}.policy_kwargs", policy_class, network, _SET_BY_THE_ALGORITHM
        )
    if encoder != "mlp":
        assert env.spaces.others is not None
        network["encoder"] = {"kind": encoder, "arch": widths, "layout": asdict(env.spaces.others)}
        policy_class = set_policy_for(policy_class, f"{field}.policy_kwargs.encoder")
    return made(policy_class, env, **arguments, policy_kwargs=network, **labs_own)


def _network(field: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """SB3's `policy_kwargs`, with classes in place of their names."""
    network = dict(chosen)
    if "activation_fn" in network:
        network["activation_fn"] = ACTIVATIONS[network["activation_fn"]]
    given = network.pop("features_extractor_kwargs", {})
    if name := network.pop("features_extractor_class", None):
        extractor = extractor_class(f"{field}.features_extractor_class", name)
        own = fit_arguments(f"{field}.features_extractor_kwargs", extractor, given, ())
        network |= {"features_extractor_class": extractor, "features_extractor_kwargs": own}
    return network
