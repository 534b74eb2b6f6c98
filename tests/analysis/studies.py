"""Made-up studies whose truth is known."""

from dataclasses import replace
from functools import cache

import numpy as np

from mifi.analysis import (
    Buckets,
    RunResult,
    StudyResults,
    Transfer,
    first_round_needed,
    measure_transfer,
    switch_episode,
)
from mifi.spec import ALGORITHMS, OFF_POLICY, StudySpec

PAPER = StudySpec()


def dip_of(size):
    return Transfer(
        penalty=-size,
        before=-10,
        after=-10 - size,
        before_episodes=100,
        after_episodes=100,
        short=False,
        recovery="recovered",
        recovery_episodes=300,
        observed_episodes=300,
    )


def study_of(rewards, dips=None, spec=PAPER):
    """From {(algorithm, lofi_percent): a value per seed}; None is a run without a result."""
    runs = []
    for (algorithm, percent), values in rewards.items():
        for seed, reward in enumerate(values):
            dip = dips[algorithm, percent][seed] if dips and 0 < percent < 100 else None
            runs.append(
                RunResult(
                    len(runs),
                    algorithm,
                    percent,
                    seed,
                    trained=reward is not None,
                    eval_reward=reward,
                    step_seconds={"lofi": 0.001, "bluesky": 0.002},
                    transfer=None if dip is None else dip_of(dip),
                )
            )
    return StudyResults(1, spec, runs)


def buckets_of(values, switch=None, width=1, first=0):
    """Buckets on a grid that has an edge at the switch."""
    end = first + len(values)
    starts = np.union1d([first], np.arange(first + ((switch or 0) - first) % width, end, width))
    counts = np.diff(starts, append=end)
    return Buckets(starts, counts, np.add.reduceat(values, starts - first) / counts)


@cache
def trained_study(progress=1.0, seed=0, **settings):
    """A study with learning, a dip and a recovery, and each run's episode rewards."""
    spec, rng = StudySpec(**settings), np.random.default_rng(seed)
    runs, rewards = [], {}
    for run_id, run in enumerate(spec.runs()):
        rank, off_policy = ALGORITHMS.index(run.algorithm), run.algorithm in OFF_POLICY
        share, switch = run.lofi_percent / 100, switch_episode(spec, run.lofi_percent)
        level = -24 + 3.5 * rank + rng.normal(0, 1)
        episodes = np.arange(spec.episodes)
        values = level - 35 * np.exp(-episodes / (0.07 * spec.episodes))
        if switch:
            values[:switch] += 1.5 * (run.algorithm == "PPO")
            values[switch:] -= (4 + 3 * rank) * np.exp(-episodes[:-switch] / (40 + 30 * rank))
        values += rng.normal(0, 8, len(values))
        done = min(1, progress * rng.uniform(1, 1.6))
        rounds = values.reshape(-1, spec.n_envs)[: int(done * spec.rounds)]
        rewards[run_id] = rounds.ravel()
        first = first_round_needed(spec, run.lofi_percent)
        update_seconds = 0.008 if off_policy else 0.001
        result = RunResult(
            run_id,
            run.algorithm,
            run.lofi_percent,
            run.seed,
            active=done < 1,
            step_seconds={
                "lofi": update_seconds * (1 + rank / 5),
                "bluesky": update_seconds * (1 + rank / 5) + rng.normal(0.004, 0.0001),
            },
            transfer=measure_transfer(spec, run.lofi_percent, rounds.mean(axis=1)[first:]),
        )
        if done == 1:
            reward = level + (4 if off_policy else -5) * share - 14 * (share == 1)
            free = float(np.clip(0.85 + reward / 50, 0, 1))
            result = replace(result, trained=True, eval_reward=reward, conflict_free_share=free)
        runs.append(result)
    return StudyResults(seed + 1, spec, runs, {"straight": -26.7}), rewards


def load(study, rewards, wanted, most_buckets=400):
    """What a store would give for `wanted_episodes`."""
    curves = {}
    for run in study.runs:
        span = wanted.get(run.run_id, range(0))
        values = rewards[run.run_id][span.start : span.stop]
        if len(values):
            switch = switch_episode(study.spec, run.lofi_percent)
            curves[run.run_id] = buckets_of(
                values, switch, len(span) // most_buckets + 1, span.start
            )
    return curves
