"""Studies of Gymnasium environments: a Pendulum grid beside SB3 and SBX, and BlueSky-Gym's.

Pendulum has a weak gravity as its LoFi. The peers train the same grid run by run. Each tool gets
one core, and is timed from the start of its process to the end of its evaluations.

Each of BlueSky-Gym's trains with two environments, whose episodes must be those that each plays
when it is alone.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.processes import pinned_process, timed_run
from mifi.core.episodes import Policy
from mifi.core.streams import Stream
from mifi.spec import StudySpec
from mifi.spec.checking import ready_to_run

NETWORK = {"policy_kwargs": {"net_arch": [64, 64]}}
PENDULUM: dict[str, dict[str, Any]] = {
    "PPO": NETWORK | {"n_steps": 256, "gamma": 0.9, "learning_rate": 1e-3},
    "SAC": NETWORK | {"learning_rate": 1e-3},
}
PENDULUM_SIZES = {"PPO": (60_000, 4), "SAC": (8_000, 1)}
"""Steps, and environments of a run."""
BLUESKY_GYM = {
    "SectorCREnv-v0": "total_intrusions",
    "MergeEnv-v0": "total_intrusions",
    "StaticObstacleEnv-v0": "crashed",
}


def pendulum_grid(algorithm: str, seeds: int) -> StudySpec:
    steps, n_envs = PENDULUM_SIZES[algorithm]
    return StudySpec.model_validate(
        {
            "task": {"name": "gymnasium"},
            "low_fidelity": {"name": "Pendulum-v1", "parameters": {"g": 4}},
            "high_fidelity": {"name": "Pendulum-v1", "parameters": {"g": 10}},
            "algorithms": algorithm,
            "lofi_percent": [0, 25, 50],
            "seeds": list(range(seeds)),
            "total_steps": steps,
            "n_envs": n_envs,
            "eval_episodes": 20,
            "eval_every": 0,  # as in the libraries beside it
            "hyperparameters": {algorithm: PENDULUM[algorithm]},
        }
    )


def _train(spec: StudySpec) -> list[Policy]:
    from mifi.learning.devices import prepare_process
    from mifi.learning.engines import train
    from mifi.learning.interface import TrainingJob
    from mifi.learning.memory import MemoryFiles, Recorder
    from mifi.learning.policy import load_policy

    prepare_process(threads=1)
    train(TrainingJob(spec, dict(enumerate(spec.runs())), MemoryFiles()), results := Recorder())
    return [load_policy(run.weights) for run in results.trained.values()]


def _ours(spec: StudySpec) -> list[float]:
    with tempfile.TemporaryDirectory() as home:
        (file := Path(home, "pendulum.json")).write_text(spec.model_dump_json())
        _, summary = timed_run(str(file), home)
    return [cell["eval_reward"]["mean"] for cell in summary["cells"]]


def _peer(library: str, spec: StudySpec) -> list[float]:
    """Each split's mean evaluation reward."""
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    rewards = defaultdict(list)
    for run in spec.runs():
        low, high = (
            make_vec_env(each.name, spec.n_envs, run.seed, env_kwargs=dict(each.parameters))
            for each in spec.simulators
        )
        algorithm, settings = (
            getattr(import_module(library), run.algorithm),
            PENDULUM[run.algorithm],
        )
        model = algorithm("MlpPolicy", low, seed=run.seed, device="cpu", **deepcopy(settings))
        if lofi_steps := spec.lofi_rounds(run.lofi_percent) * spec.round_steps:
            model.learn(lofi_steps)
        model.set_env(high)
        model.learn(spec.budget_steps - model.num_timesteps, reset_num_timesteps=False)
        policy, episodes = partial(_act, model), range(spec.eval_episodes)
        scores = spec.task.evaluate(policy, spec.high_fidelity, Stream.EVALUATION, 0, episodes)
        rewards[run.lofi_percent].append(scores["reward"].mean())
    return [float(np.mean(own)) for own in rewards.values()]


def _act(model: Any, observations: Any) -> Any:
    return np.asarray(model.predict(observations, deterministic=True)[0])


def pendulum(algorithms: Sequence[str], seeds: int) -> None:
    contenders: dict[str, Callable[[StudySpec], list[float]]] = {
        "`mifi run`": _ours,
        "SB3": partial(_peer, "stable_baselines3"),
        "SBX": partial(_peer, "sbx"),
    }
    print("| Algorithm | Runs | Tool | Seconds | × `mifi run` | Mean reward |")
    print("|---|--:|---|--:|--:|--:|")
    for algorithm in algorithms:
        spec, seconds = pendulum_grid(algorithm, seeds), []
        for name, contender in contenders.items():
            with pinned_process() as process:
                began = perf_counter()
                reward = np.mean(process.submit(contender, spec).result())
                seconds.append(perf_counter() - began)
            figures = f"{seconds[-1]:.0f} | {seconds[-1] / seconds[0]:.1f} | {reward:.0f}"
            print(f"| {algorithm} | {len(spec.runs())} | {name} | {figures} |", flush=True)


def bluesky_gym() -> None:
    os.environ["MIFI_PLUGINS"] = "bluesky_gym:register_envs"
    print("| Environment | Check (s) | Training (s) | MiB a process | Alone equals side by side |")
    print("|---|--:|--:|--:|---|")
    for name, metric in BLUESKY_GYM.items():
        values = {
            "task": {"name": "gymnasium", "metrics": [metric]},
            "high_fidelity": name,
            "algorithms": "SAC",
            "seeds": 0,
            "total_steps": 600,
            "n_envs": 2,
            "eval_every": 0,
            "hyperparameters": {"SAC": NETWORK},
        }
        began = perf_counter()
        spec, checked = ready_to_run(StudySpec.model_validate(values)), perf_counter()
        (policy,), trained = _train(spec), perf_counter()
        played = []
        for rows, episodes in [(2, range(3)), (1, range(2, -1, -1))]:
            with spec.task.open(spec.high_fidelity, rows) as opened:
                played.append(opened.play(policy, Stream.EVALUATION, 0, episodes))
        together, alone = played
        same = all(np.array_equal(together[key], alone[key][::-1]) for key in together)
        times = f"{checked - began:.0f} | {trained - checked:.0f}"
        memory = spec.description.environment_bytes // 2**20
        print(f"| {name} | {times} | {memory} | {'yes' if same else 'NO'} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["pendulum", "bluesky-gym"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--algorithms", nargs="+", choices=PENDULUM, default=list(PENDULUM))
    arguments = parser.parse_args()
    if arguments.only != "bluesky-gym":
        pendulum(arguments.algorithms, arguments.seeds)
    if arguments.only != "pendulum":
        bluesky_gym()


if __name__ == "__main__":
    main()
