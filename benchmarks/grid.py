"""The paper's grid at a reduced budget through `mifi run`, against stock SB3 run by run.

Ours is the whole command's wall time with one worker on one core, start-up included. The stock
grid would take hours, so it is its steps times the cost of a step, timed on that core just before
and just after: SB3 on `lofi` for the LoFi steps, and on bluesky-gym for the HiFi steps. The stock
side is charged no start-up and no evaluation.
"""

import argparse
import io
import os
import tempfile
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from statistics import mean
from time import perf_counter

from benchmarks.processes import pinned_process, timed_run
from mifi.spec import OFF_POLICY, ON_POLICY, Algorithm, StudySpec

GRIDS = {
    "Off-policy": {"algorithms": OFF_POLICY, "seeds": [42], "total_steps": 3000},
    "On-policy": {"algorithms": ON_POLICY, "total_steps": 15_000},
}
TARGETS = {"Off-policy": 5, "On-policy": 15}


def _stock_step_seconds(algorithm: Algorithm, hifi: bool, home: str) -> float:
    import gymnasium
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    os.environ["HOME"] = home  # bluesky-gym has BlueSky write its work folder there
    with redirect_stdout(io.StringIO()):
        if hifi and "SectorCREnv-v0" not in gymnasium.registry:
            import_module("bluesky_gym").register_envs()
        model = getattr(stable_baselines3, algorithm)(
            "MultiInputPolicy" if hifi else "MlpPolicy",
            gymnasium.make("SectorCREnv-v0" if hifi else "mifi/SectorLoFi-v0"),
            policy_kwargs={"net_arch": [256, 256]},
            device="cpu",
            seed=0,
        )
        if algorithm != "PPO":  # whose shortest stretch is a whole rollout
            model.learn(110)
        before, start = model.num_timesteps, perf_counter()
        model.learn(150, reset_num_timesteps=False)
    return float((perf_counter() - start) / (model.num_timesteps - before))


def _stock_seconds(spec: StudySpec, home: str) -> float:
    seconds = 0.0
    for algorithm in spec.algorithms:
        lofi, hifi = (_stock_step_seconds(algorithm, hifi, home) for hifi in (False, True))
        for percent in spec.lofi_percent:
            lofi_rounds = spec.lofi_rounds(percent)
            seconds += lofi_rounds * lofi + (spec.rounds - lofi_rounds) * hifi
    return seconds * spec.round_steps * len(spec.seeds)


def _mifi_seconds(spec: StudySpec, home: str) -> float:
    (file := Path(home, "spec.json")).write_text(spec.model_dump_json())
    seconds, summary = timed_run(str(file), home)
    assert sum(cell["eval_reward"]["n"] for cell in summary["cells"]) == len(spec.runs())
    return seconds


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Grid | Runs × steps | `mifi run` (s) | Stock, before and after (s) | Ratio | Target |")
    print("|---|---|--:|--:|--:|---|")
    with pinned_process() as process, tempfile.TemporaryDirectory() as home:
        for name, values in GRIDS.items():
            spec = StudySpec.model_validate({**values, "eval_episodes": 10, "eval_every": 0})
            before, ours, after = (
                process.submit(side, spec, home).result()
                for side in (_stock_seconds, _mifi_seconds, _stock_seconds)
            )
            ratio, target = mean([before, after]) / ours, TARGETS[name]
            print(
                f"| {name} | {len(spec.runs())} × {spec.budget_steps:,} | {ours:,.0f} "
                f"| {before:,.0f}, {after:,.0f} | {ratio:.1f} "
                f"| {target}×: {'met' if ratio >= target else 'missed'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
