"""Made-up studies whose truth is known."""

import json
from dataclasses import replace
from functools import cache

import numpy as np

from mifi.analysis import (
    Baseline,
    Buckets,
    CellKey,
    RunResult,
    Spread,
    StudyResults,
    Transfer,
    first_episode_needed,
    measure_transfer,
    planned_course,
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


def straight_flight(reward, **means):
    metrics = {name: Spread(mean=mean, std=1, n=1000) for name, mean in means.items()}
    spread = Spread(mean=reward, std=29, n=1000)
    return Baseline(label="Straight flight", eval_reward=spread, metrics=metrics)


def run_of(run_id, algorithm, percent, seed, variant="base", spec=PAPER, **results):
    course = planned_course(spec, percent, variant)
    return RunResult(run_id, CellKey(algorithm, percent, variant), seed, course, **results)


def results_of(runs, spec=PAPER, study_id=1, **more):
    return StudyResults(study_id, spec.name, spec, runs, **more)


def study_of(rewards, dips=None, spec=PAPER):
    """From {(algorithm, lofi_percent, and perhaps variant): a value per seed}.

    None is a run without a result.
    """
    runs = []
    for cell, values in rewards.items():
        key = CellKey(*cell)
        course = planned_course(spec, key.lofi_percent, key.variant)
        for seed, reward in enumerate(values):
            dip = dips[cell][seed] if dips and course.switch else None
            runs.append(
                RunResult(
                    len(runs),
                    key,
                    seed,
                    course,
                    episodes=0 if reward is None else course.episodes,
                    eval_reward=reward,
                    step_seconds={"lofi": 0.001, "twin": 0.001, "bluesky": 0.002},
                    transfer=None if dip is None else dip_of(dip),
                    paired=None if dip is None else dip_of(dip),
                )
            )
    return results_of(runs, spec)


def buckets_of(values, switch=None, width=1, first=0):
    """Buckets on a grid that has an edge at the switch."""
    end = first + len(values)
    starts = np.union1d([first], np.arange(first + ((switch or 0) - first) % width, end, width))
    counts = np.diff(starts, append=end)
    return Buckets(starts, counts, np.add.reduceat(values, starts - first) / counts)


def trained_study(progress=1.0, seed=0, **settings):
    """A study with learning, a dip and a recovery, and each run's episode rewards."""
    return _trained_study(progress, seed, json.dumps(settings))


@cache
def _trained_study(progress, seed, settings):
    spec, rng = StudySpec(**json.loads(settings)), np.random.default_rng(seed)
    runs, rewards = [], {}
    for run_id, run in enumerate(spec.runs()):
        rank, off_policy = ALGORITHMS.index(run.algorithm), run.algorithm in OFF_POLICY
        course = planned_course(spec, run.lofi_percent, run.variant)
        share, switch = run.lofi_percent / 100, course.switch
        level = -24 + 3.5 * rank + rng.normal(0, 1)
        episodes = np.arange(course.episodes)
        values = level - 35 * np.exp(-episodes / (0.07 * course.episodes))
        if switch:
            values[:switch] += 1.5 * (run.algorithm == "PPO")
            values[switch:] -= (4 + 3 * rank) * np.exp(-episodes[:-switch] / (40 + 30 * rank))
        values += rng.normal(0, 8, len(values))
        done = min(1, progress * rng.uniform(1, 1.6))
        rewards[run_id] = values[: int(done * course.episodes / course.n_envs) * course.n_envs]
        update_seconds = 0.008 if off_policy else 0.001
        result = RunResult(
            run_id,
            CellKey(run.algorithm, run.lofi_percent, run.variant),
            run.seed,
            course,
            active=done < 1,
            episodes=len(rewards[run_id]),
            step_seconds={
                "lofi": update_seconds * (1 + rank / 5),
                "bluesky": update_seconds * (1 + rank / 5) + rng.normal(0.004, 0.0001),
            },
            transfer=measure_transfer(course, rewards[run_id][first_episode_needed(course) :]),
        )
        result = replace(result, paired=result.transfer)
        if done == 1:
            reward = level + (4 if off_policy else -5) * share - 14 * (share == 1)
            result = replace(
                result,
                eval_reward=reward,
                metrics={
                    "conflict_free_share": float(np.clip(0.85 + reward / 50, 0, 1)),
                    "losses_per_hour": -reward / 4,
                    "closest_nm": 7 + reward / 10,
                    "extra_distance_nm": -level / 5,
                    "intrusion_steps": -reward / 2,
                    "mean_drift_rad": -level / 100,
                    "sector_share": 0.5 + level / 100,
                    "outside_share": -level / 200,
                    "heading_commands": -4 * level,
                    "reversals": -level,
                },
                fidelity_gap=level / 4 if course.hifi_start else None,
            )
        runs.append(result)
    straight = straight_flight(-26.7, conflict_free_share=0.16)
    return results_of(runs, spec, seed + 1, baselines={"base": {"straight": straight}}), rewards


def load(study, rewards, wanted, most_buckets=400):
    """What a store would give for `wanted_episodes`."""
    curves = {}
    for run in study.runs:
        span = wanted.get(run.run_id, range(0))
        values = rewards[run.run_id][span.start : span.stop]
        if len(values):
            curves[run.run_id] = buckets_of(
                values, run.course.switch, len(span) // most_buckets + 1, span.start
            )
    return curves
