"""Studies of Gymnasium environments: a Pendulum grid beside stock SB3, and BlueSky-Gym's.

Pendulum has a weak gravity as its LoFi. Stock SB3 trains the same grid run by run, on one core.
Each of BlueSky-Gym's trains with two environments, whose episodes must be those that each plays
when it is alone.
"""

import argparse
import os
from time import perf_counter, process_time
from typing import Any

import numpy as np

from benchmarks.processes import pinned_process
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


def _reward(spec: StudySpec, policy: Policy) -> float:
    scores = spec.task.evaluate(policy, spec.high_fidelity, Stream.EVALUATION, 0, range(20))
    return float(scores["reward"].mean())


def _ours(spec: StudySpec) -> tuple[float, list[float]]:
    policies = _train(spec)
    return process_time(), [_reward(spec, policy) for policy in policies]


def _stock(spec: StudySpec) -> tuple[float, list[float]]:
    import stable_baselines3
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    models = []
    for run in spec.runs():
        low, high = (
            make_vec_env(each.name, spec.n_envs, run.seed, env_kwargs=dict(each.parameters))
            for each in spec.simulators
        )
        algorithm = getattr(stable_baselines3, run.algorithm)
        model = algorithm("MlpPolicy", low, seed=run.seed, device="cpu", **PENDULUM[run.algorithm])
        if lofi_steps := spec.lofi_rounds(run.lofi_percent) * spec.round_steps:
            model.learn(lofi_steps)
        model.set_env(high)
        models.append(
            model.learn(spec.budget_steps - model.num_timesteps, reset_num_timesteps=False)
        )

    def policy_of(model: Any) -> Policy:
        return lambda observations: model.predict(observations, deterministic=True)[0]

    return process_time(), [_reward(spec, policy_of(model)) for model in models]


def pendulum(seeds: int) -> None:
    print(
        "| Algorithm | Runs | MiFi Lab (CPU s) | SB3 (CPU s) | Speed-up | Reward | SB3's reward |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for algorithm in PENDULUM:
        spec, results = pendulum_grid(algorithm, seeds), []
        for contender in (_ours, _stock):
            with pinned_process() as process:
                results.append(process.submit(contender, spec).result())
        (seconds, rewards), (stock_seconds, stock_rewards) = results
        times = f"{seconds:.0f} | {stock_seconds:.0f} | {stock_seconds / seconds:.1f}×"
        medians = f"{np.median(rewards):.0f} | {np.median(stock_rewards):.0f}"
        print(f"| {algorithm} | {len(rewards)} | {times} | {medians} |", flush=True)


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
    arguments = parser.parse_args()
    if arguments.only != "bluesky-gym":
        pendulum(arguments.seeds)
    if arguments.only != "pendulum":
        bluesky_gym()


if __name__ == "__main__":
    main()
