"""Models as stock SB3 saves them, and ways to change their files."""

import base64
import io
import json
import pickle
import zipfile

import gymnasium
import numpy as np
import stable_baselines3
import torch
from gymnasium.spaces import Box, Dict


class Still(gymnasium.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


class Poison:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def make(algorithm="PPO", seen=None, done=None, policy=None, env=None, **arguments):
    seen = Box(-1, 1, (3,)) if seen is None else seen
    env = env or Still(seen, Box(-2, 2, (1,)) if done is None else done)
    policy = policy or ("MultiInputPolicy" if isinstance(seen, Dict) else "MlpPolicy")
    if algorithm not in ("PPO", "A2C"):
        arguments.setdefault("buffer_size", 100)
    arguments.setdefault("policy_kwargs", {"net_arch": [8]})
    kind = getattr(stable_baselines3, algorithm)
    return kind(policy, env, device="cpu", **{"seed": 3, **arguments})


def shaken(model, spread=0.6):
    """Fresh weights give actions near zero, which every wrong network would give too."""
    with torch.no_grad():
        for weight in model.policy.parameters():
            weight.normal_(0, spread / np.sqrt(weight[0].numel() / 8) if weight.ndim > 1 else 0.3)
    return model


def saved(model):
    model.save(file := io.BytesIO())
    return file.getvalue()


def torch_file(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def with_files(content, files):
    """The zip with these members replaced, or left out where they are None."""
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        members = {name: old.read(name) for name in old.namelist()} | files
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in members.items():
            if data is not None:
                new.writestr(name, data)
    return packed.getvalue()


def data_of(content):
    return json.loads(zipfile.ZipFile(io.BytesIO(content)).read("data"))


def with_data(content, **values):
    return with_files(content, {"data": json.dumps(data_of(content) | values)})


def poisoned(content, path):
    """Every pickle of its data makes the file."""
    poison = {":serialized:": base64.b64encode(pickle.dumps(Poison(path))).decode()}
    pickled = {k: v for k, v in data_of(content).items() if isinstance(v, dict) and ":type:" in v}
    return with_data(content, **{key: value | poison for key, value in pickled.items()})
