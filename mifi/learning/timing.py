"""What a step costs one run alone. A share of a cohort's time would only show how it was packed."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from pydantic import InstanceOf

from mifi.core.batch import Batch, Step
from mifi.core.simulator import Simulator
from mifi.core.spaces import Spaces
from mifi.core.streams import Ints, Starts, Stream
from mifi.core.task import BaseTask, TaskDescription
from mifi.learning.engines import train
from mifi.learning.interface import Directive, RoundReport, TrainingJob
from mifi.learning.memory import MemoryFiles, Recorder
from mifi.spec import BASE_VARIANT, Algorithm, RunSpec, StudySpec
from mifi.spec.cohorts import learner_of
from mifi.spec.hyperparameters import OffPolicy
from mifi.spec.lineage import trained_steps

_PROBE_STEPS = 30
_PROBE_ROUNDS = 12
_PROBE_SECONDS = 1.0
_PROBE_LEARNING_RATE = 1e-5
"""The cost does not depend on it, and a probe must not diverge."""

Clock = Callable[[], float]


def step_seconds(
    study: StudySpec, algorithm: Algorithm, device: str, variant: str = BASE_VARIANT
) -> dict[str, float]:
    """Seconds per environment step, simulator and learner together, by the simulator's label.

    Covers each simulator that is used with this learner, whichever variant uses it.
    """
    # One thread's CPU time leaves out its waits for a core on a busy machine.
    one_thread = device == "cpu" and torch.get_num_threads() == 1
    clock = time.thread_time if one_thread else time.perf_counter
    spec, timed = study.variant(variant), (algorithm, study.learner_owner(algorithm, variant))
    runs = [run for run in study.runs() if learner_of(study, run) == timed]
    simulators = {s.label: s for run in runs for s in study.variant(run.variant).simulators}
    learner = _learner_seconds(spec, algorithm, device, clock)
    return {
        label: learner + _simulator_seconds(spec, simulators[label])
        for label in sorted(trained_steps(study, runs))
    }


def _undisturbed(seconds: Sequence[float]) -> float:
    """The lower quartile: other work on the machine only ever adds time."""
    return float(np.quantile(seconds, 0.25))


class _Stopwatch(Recorder):
    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock
        self.times: list[float] = []

    def on_round(self, reports: Sequence[RoundReport]) -> Directive:
        self.times.append(self._clock())  # the first round is warm-up
        long_enough = self.times[-1] - self.times[0] > _PROBE_SECONDS
        return Directive(stop=long_enough or len(self.times) > _PROBE_ROUNDS)


class _CostlessTask(BaseTask):
    """The spaces of another task, with episodes in which nothing happens."""

    describes_itself = True
    name: str = "costless"
    borrowed: InstanceOf[Spaces]
    episode_steps: int

    def spaces(self, simulator: Simulator) -> Spaces:
        return self.borrowed

    def make_batch(self, simulator: Simulator, size: int) -> Batch:
        return _CostlessBatch(self, size)

    def describe(self, simulator: Simulator) -> TaskDescription:
        return replace(super().describe(simulator), episode_steps=self.episode_steps)


class _CostlessBatch(Batch):
    def __init__(self, task: _CostlessTask, size: int) -> None:
        shape = (size, task.borrowed.agents, task.borrowed.observation_size)
        self._observations = np.random.default_rng(0).random(shape, np.float32)
        self._episode_steps = task.episode_steps

    def reset(self, rows: Ints, starts: Starts) -> ArrayLike:
        self._steps_left = self._episode_steps
        return self._observations

    def step(self, rows: Ints, actions: NDArray[Any]) -> Step:
        self._steps_left -= 1
        rewards = self._observations[..., 0]
        return Step(self._observations, rewards, truncated=not self._steps_left)


def _learner_seconds(spec: StudySpec, algorithm: Algorithm, device: str, clock: Clock) -> float:
    """Timed over rounds that each hold a whole number of updates."""
    chosen = spec.hyperparameters.of(algorithm).model_dump()
    changes: dict[str, float] = {"learning_rate": _PROBE_LEARNING_RATE}
    if isinstance(spec.hyperparameters.of(algorithm), OffPolicy):
        period, changes = chosen["train_freq"], {**changes, "learning_starts": 0}
    else:
        period = chosen["n_steps"]
    steps = period * math.ceil(_PROBE_STEPS / period)
    probe = StudySpec.model_validate(
        spec.model_dump(include={"n_envs", "engine", "precision"})
        | {
            "algorithms": algorithm,
            "task": _CostlessTask(
                borrowed=spec.task.spaces(spec.high_fidelity), episode_steps=steps
            ),
            "high_fidelity": "none",
            "eval_every": 0,
            "total_steps": steps * spec.n_envs * (_PROBE_ROUNDS + 2),
            "hyperparameters": {algorithm: chosen | changes},
        }
    )
    stopwatch = _Stopwatch(clock)
    train(TrainingJob(probe, {0: RunSpec(algorithm, 0, 0)}, MemoryFiles(), None, device), stopwatch)
    return _undisturbed(np.diff(stopwatch.times).tolist()) / probe.round_steps


def _simulator_seconds(spec: StudySpec, simulator: Simulator) -> float:
    """A reset's share plus a step, under random actions.

    It is timed by the clock, since a simulator may work in other processes.
    """
    rows, clock, steps = np.arange(spec.n_envs), time.perf_counter, []
    with closing(spec.task.open(simulator, spec.n_envs)) as environments:
        spaces, resets = environments.spaces, []
        spaces.action.seed(0)
        for first in (0, len(rows)):  # the first starts the simulator
            began = clock()
            environments.reset(rows, Starts(Stream.TRAINING, 0 * rows, first + rows))
            resets.append(clock() - began)
        for _ in range(_PROBE_STEPS):
            action = np.ravel(spaces.action.sample()).astype(np.float32)
            actions, began = np.tile(action, (len(rows), spaces.agents, 1)), clock()
            ended = environments.step(rows, actions).ended
            steps.append(clock() - began)
            if ended is not None and ended.any():
                break
    return (min(resets) / spec.round_length + _undisturbed(steps)) / spec.n_envs
