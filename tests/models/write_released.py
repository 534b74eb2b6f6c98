"""Saves small models with whichever old SB3 is importable, and the actions that it predicts.

Run it as `python tests/models/write_released.py`, with that release and its Gym on the path.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common import base_class

gym, FOLDER = base_class.gym, Path(__file__).parent / "released"
BOX, ACTION = gym.spaces.Box(-1, 1, (3,)), gym.spaces.Box(np.float32([-2, 0]), np.float32([2, 0.4]))
PARTS = gym.spaces.Dict({"a": BOX, "b": gym.spaces.Discrete(3)})
SDE = {"use_sde": True, "buffer_size": 1}
MODELS = {
    "1.0": [
        ("PPO", BOX, gym.spaces.Discrete(3), [5, {"pi": [4], "vf": [2]}], {}),
        ("SAC", BOX, ACTION, [4], SDE),
    ],
    "1.7.0": [("A2C", PARTS, ACTION, [5, {"pi": [4], "vf": [2]}], {})],
    "2.0.0": [("TD3", PARTS, ACTION, [4], {"buffer_size": 1})],
}


def write(algorithm, seen, done, net_arch, arguments):
    env = gym.Env()
    env.observation_space, env.action_space, env.seed = seen, done, lambda seed: None
    policy = "MultiInputPolicy" if seen is PARTS else "MlpPolicy"
    model = getattr(sb3, algorithm)(policy, env, policy_kwargs={"net_arch": net_arch}, **arguments)
    for weight in model.policy.parameters():
        weight.data.normal_(0, 0.7)
    model.save(path := FOLDER / f"{sb3.__version__}-{algorithm}.zip")
    with zipfile.ZipFile(path) as whole:
        files = {name: whole.read(name) for name in ("policy.pth", "_stable_baselines3_version")}
        data = json.loads(whole.read("data"))
    for value in data.values():  # pickles name the paths of the machine that wrote them
        if isinstance(value, dict) and ":serialized:" in value:
            value[":serialized:"] = ""
    observations = [seen.sample() for _ in range(12)]
    predicted = {
        "rows": [gym.spaces.flatten(seen, each).tolist() for each in observations],
        "actions": [model.predict(each, deterministic=True)[0].tolist() for each in observations],
    }
    files |= {"data": json.dumps(data), "predicted.json": json.dumps(predicted)}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as kept:
        for name, content in files.items():
            kept.writestr(name, content)


if __name__ == "__main__":
    for each in MODELS[sb3.__version__]:
        write(*each)
