"""How one run goes from LoFi to HiFi, whether a spec plans it or another tool's log records it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mifi.spec import BASE_VARIANT, StudySpec

EPISODE_METRICS = ("reward", "intrusion_steps", "mean_drift_rad")
WINDOW_EPISODES = 100
MAX_MARKS = 512
_HANDOVER_MARKS = 33
_STORED = np.dtype("<f8")

Floats = NDArray[np.float64]
StepSeconds = Mapping[str, float]


@dataclass(frozen=True)
class Course:
    episodes: int
    lofi_episodes: int
    steps: int
    hifi_steps: int | None
    """None if a log does not say which simulator it is from."""
    n_envs: int = 1
    handover: range = range(0)
    """The episodes over which a gradual schedule uses both simulators."""
    simulators: tuple[str, str] | None = None
    """Low and high fidelity; None for a log."""
    metrics: tuple[str, ...] = EPISODE_METRICS
    seconds: float | None = None
    """The training time in a log."""
    marks: bytes = b""
    """Of a log; see `pack_marks`."""

    @property
    def planned(self) -> bool:
        return self.simulators is not None

    @property
    def switch(self) -> int | None:
        """The first HiFi episode of a run that has a single switch."""
        return self.seam if 0 < self.seam < self.episodes else None

    @property
    def seam(self) -> int:
        """The episode that no average may span. Without a switch, it is an end of the run."""
        return 0 if self.handover else self.lofi_episodes

    @property
    def full_window(self) -> int:
        """Episodes in a window of the transfer penalty: whole rounds."""
        return math.ceil(WINDOW_EPISODES / self.n_envs) * self.n_envs

    @property
    def windows(self) -> tuple[int, int]:
        """Episodes in the windows before and after the switch."""
        return min(self.full_window, self.seam), min(self.full_window, self.episodes - self.seam)

    def train_seconds(self, step_seconds: StepSeconds | None) -> float | None:
        """What the whole budget costs the run alone, or the time in its log."""
        if self.simulators is None or self.hifi_steps is None:
            return self.seconds
        if not step_seconds:
            return None
        phases = zip(self.simulators, (self.steps - self.hifi_steps, self.hifi_steps), strict=True)
        return sum(steps * step_seconds[simulator] for simulator, steps in phases if steps)

    def step_marks(self) -> tuple[Floats, Floats]:
        """Episodes, and the steps taken by then. Between marks, steps grow evenly."""
        if self.planned:
            return np.array([0.0, self.episodes]), np.array([0.0, self.steps])
        episodes, steps, _ = self._logged_marks()
        return episodes, steps

    def time_marks(self, step_seconds: StepSeconds | None) -> tuple[Floats, Floats] | None:
        """Likewise with seconds. None until steps are timed, or if episodes were not."""
        if self.simulators is None:
            episodes, _, seconds = self._logged_marks()
            return (episodes, seconds) if len(seconds) and np.isfinite(seconds[-1]) else None
        if not step_seconds:
            return None
        start, stop = self.handover.start, self.handover.stop
        inner = np.linspace(start, stop, _HANDOVER_MARKS) if self.handover else [self.seam]
        episodes = np.unique(np.concatenate([[0.0, self.episodes], inner]))
        lofi = np.minimum(episodes, stop if self.handover else self.seam)
        if self.handover:  # the integral of a share that falls linearly
            lofi -= (lofi - start).clip(0) ** 2 / (2 * (stop - start))
        low, high = (step_seconds.get(simulator, 0) for simulator in self.simulators)
        return episodes, (lofi * low + (episodes - lofi) * high) * self.steps / self.episodes

    def _logged_marks(self) -> Floats:
        return np.frombuffer(self.marks, _STORED).reshape(-1, 3).T


def hifi_steps(spec: StudySpec, lofi_percent: float) -> int:
    return (spec.rounds - spec.lofi_rounds(lofi_percent)) * spec.round_steps


def planned_course(study: StudySpec, lofi_percent: float, variant: str = BASE_VARIANT) -> Course:
    spec = study.variant(variant)
    handover = spec.handover(lofi_percent)
    return Course(
        episodes=spec.episodes,
        lofi_episodes=spec.lofi_rounds(lofi_percent) * spec.n_envs,
        steps=spec.budget_steps,
        hifi_steps=hifi_steps(spec, lofi_percent),
        n_envs=spec.n_envs,
        handover=range(handover.start * spec.n_envs, handover.stop * spec.n_envs),
        simulators=(spec.low_fidelity.label, spec.high_fidelity.label),
    )


def pack_marks(
    steps: NDArray[np.generic], seconds: NDArray[np.generic] | None, lofi_episodes: int
) -> bytes:
    """From a log's steps and seconds at the end of each episode.

    The stored form is rows of (episodes, steps, seconds or NaN) in little-endian float64: the
    start, the switch and up to `MAX_MARKS` evenly spaced episodes.
    """
    spaced = np.linspace(1, len(steps), min(len(steps), MAX_MARKS)).round().astype(np.int64)
    episodes = np.union1d(spaced, [max(lofi_episodes, 1)])
    marks = np.zeros((len(episodes) + 1, 3), _STORED)
    marks[1:, 0], marks[1:, 1] = episodes, steps[episodes - 1]
    if seconds is not None:
        marks[1:, 2] = seconds[episodes - 1]
        return marks.tobytes()
    marks[:, 2] = np.nan
    lengths = np.diff(marks[:, 1]) / np.diff(marks[:, 0])
    bends = np.concatenate([[True], np.diff(lengths) != 0, [True]])
    return np.compress(bends, marks, axis=0).tobytes()
