"""What a step costs one run alone. A share of a cohort's time would only show how it was packed."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from itertools import pairwise

import numpy as np
import torch

from mifi.learning.engines import train
from mifi.learning.interface import Directive, RoundReport, TrainingJob
from mifi.learning.memory import MemoryFiles, Recorder
from mifi.learning.schedule import start_round
from mifi.sector.batch import SectorBatch
from mifi.spec import BASE_VARIANT, Algorithm, RunSpec, SimulatorName, StudySpec
from mifi.spec.cohorts import learner_of
from mifi.spec.hyperparameters import OffPolicy
from mifi.spec.lineage import trained_steps

_PROBE_STEPS = 30
_PROBE_ROUNDS = 12
_PROBE_SECONDS = 1.0
_PROBE_LEARNING_RATE = 1e-5
"""The cost does not depend on it, and a probe must not diverge."""


def step_seconds(
    study: StudySpec, algorithm: Algorithm, device: str, variant: str = BASE_VARIANT
) -> dict[SimulatorName, float]:
    """Seconds per environment step, simulator and learner together.

    Covers each simulator that is used with this learner, whichever variant uses it.
    """
    # One thread's CPU time leaves out its waits for a core on a busy machine.
    one_thread = device == "cpu" and torch.get_num_threads() == 1
    clock = time.thread_time if one_thread else time.perf_counter
    spec, timed = study.variant(variant), (algorithm, study.learner_owner(algorithm, variant))
    in_use = trained_steps(study, [run for run in study.runs() if learner_of(study, run) == timed])
    learner = _lofi_training_seconds(spec, algorithm, device, clock)
    simulators = {name: _simulator_seconds(spec, name, clock) for name in {"lofi", *in_use}}
    return {name: learner - simulators["lofi"] + simulators[name] for name in sorted(in_use)}


def _undisturbed(seconds: Sequence[float]) -> float:
    """The lower quartile: other work on the machine only ever adds time."""
    return float(np.quantile(seconds, 0.25))


class _Stopwatch(Recorder):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._clock = clock
        self.times: list[float] = []

    def on_round(self, reports: Sequence[RoundReport]) -> Directive:
        self.times.append(self._clock())  # the first round is warm-up
        long_enough = self.times[-1] - self.times[0] > _PROBE_SECONDS
        return Directive(stop=long_enough or len(self.times) > _PROBE_ROUNDS)


def _lofi_training_seconds(
    spec: StudySpec, algorithm: Algorithm, device: str, clock: Callable[[], float]
) -> float:
    """Timed over rounds that each hold a whole number of updates."""
    chosen = spec.hyperparameters.of(algorithm)
    changes: Mapping[str, float] = {"learning_rate": _PROBE_LEARNING_RATE}
    if isinstance(chosen, OffPolicy):
        period, changes = chosen.train_freq, {**changes, "learning_starts": 0}
    else:
        period = chosen.n_steps
    steps = period * math.ceil(_PROBE_STEPS / period)
    probe = spec.model_copy(
        update={
            "low_fidelity": "lofi",
            "total_steps": steps * spec.n_envs * (_PROBE_ROUNDS + 2),
            "task": spec.task.model_copy(update={"episode_steps": steps}),
            "hyperparameters": spec.hyperparameters.model_copy(
                update={algorithm: chosen.model_copy(update=changes)}
            ),
        }
    )
    stopwatch = _Stopwatch(clock)
    train(
        TrainingJob(probe, {0: RunSpec(algorithm, 100, 0)}, MemoryFiles(), None, device), stopwatch
    )
    return _undisturbed(np.diff(stopwatch.times).tolist()) / probe.round_steps


def _simulator_seconds(
    spec: StudySpec, simulator: SimulatorName, clock: Callable[[], float]
) -> float:
    """A reset's share plus a step, under random steering."""
    only = spec.model_copy(update={"high_fidelity": simulator})
    runs = [RunSpec(spec.algorithms[0], 0, 0)]
    actions = np.random.default_rng(0).uniform(-1, 1, (_PROBE_STEPS, spec.n_envs, 2))
    with closing(SectorBatch(spec.task, spec.n_envs)) as batch:
        start_round(batch, only, runs, 0)  # starts the simulator
        times = [clock()]
        start_round(batch, only, runs, 1)
        times.append(clock())
        for action in actions[: spec.task.episode_steps].astype(np.float32):
            batch.step(action)
            times.append(clock())
    reset, *steps = (end - start for start, end in pairwise(times))
    return (reset / spec.task.episode_steps + _undisturbed(steps)) / spec.n_envs
