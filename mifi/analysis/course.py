"""How one run goes from LoFi to HiFi: as it was recorded, and from there on as it is planned."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mifi.analysis.milestones import Floats, pack_milestones, unpack_milestones
from mifi.core.metrics import Metric
from mifi.core.on_conflict import HANDED_OVER
from mifi.learning.interface import SimulatorUse
from mifi.spec import BASE_VARIANT, StudySpec
from mifi.spec.phases import planned_phases

WINDOW_EPISODES = 100
UNKNOWN_SIMULATOR = ""
_HANDOVER_MILESTONES = 33

StepSeconds = Mapping[str, float]


class Curve(NamedTuple):
    """A number that each training episode has."""

    name: str
    option: str
    """What a figure's `metric` calls it, besides its name."""
    label: str
    unit: str = ""
    higher_is_better: bool = False

    @classmethod
    def of(cls, metric: Metric) -> "Curve":
        name, is_good = metric.name, metric.better == "higher"
        return cls(name, metric.short_name or name, metric.title, metric.unit, is_good)


REWARD = Curve("reward", "reward", "Reward", higher_is_better=True)
LENGTH = Curve("episode_length", "episode_length", "Episode length", "steps")


@dataclass(frozen=True)
class Record:
    """What a run has flown so far."""

    usage: tuple[SimulatorUse, ...] = ()
    """From the lowest fidelity to the highest. Empty before its first round."""
    milestones: bytes = b""
    """The milestones of its episodes; see `extend_milestones`."""
    metrics: tuple[Metric, ...] = ()
    """What each of its episodes holds, in that order."""

    @cached_property
    def episodes(self) -> int:
        return sum(use.episodes for use in self.usage)

    @cached_property
    def steps(self) -> int:
        """The steps so far, including those of episodes that are still open."""
        return sum(use.steps for use in self.usage)

    @cached_property
    def hifi_steps(self) -> int | None:
        """Flown so far in the HiFi simulator, for any purpose. None if a log does not name it."""
        if any(use.simulator == UNKNOWN_SIMULATOR for use in self.usage):
            return None
        return sum(use.all_steps for use in self.usage if use.simulator == self.usage[-1].simulator)

    @property
    def extra_steps(self) -> int:
        """Those of its `hifi_steps` that were no steps of its HiFi episodes."""
        return sum(use.all_steps - use.steps for use in self.usage)

    @property
    def handed_steps(self) -> int:
        """Those of its LoFi steps in which HiFi flew."""
        return sum(use.extra_steps.get(HANDED_OVER, 0) for use in self.usage)

    def charged(self, step_seconds: StepSeconds, handed_share: float | None = None) -> StepSeconds:
        """The costs for its steps. One that was handed to HiFi is not paid for in LoFi as well.

        `handed_share` is that among some of its LoFi steps, and by default among all.
        """
        if not (handed := self.handed_steps):
            return step_seconds
        if handed_share is None:
            handed_share = handed / sum(use.steps for use in self.usage[:-1])
        kept = 1 - handed_share
        lower = {use.simulator for use in self.usage[:-1]}
        return {name: cost * (kept if name in lower else 1) for name, cost in step_seconds.items()}

    @property
    def lofi_episodes(self) -> int:
        return sum(use.episodes for use in self.usage[:-1])

    @property
    def seconds(self) -> float | None:
        """By the clock. None if some of its steps were not timed, as by an earlier release."""
        timed = [use.seconds for use in self.usage if use.steps]
        return None if None in timed or not timed else math.fsum(filter(None, timed))


class Plan(NamedTuple):
    """What a spec says of a run before it has flown. It counts in steps."""

    level_steps: tuple[int, ...]
    """In each of its `simulators`."""
    handover: range
    """The steps over which the LoFi share falls from 1 to 0. A switch takes none."""
    simulators: tuple[str, ...]
    metrics: tuple[Metric, ...]
    n_envs: int
    round_length: int
    even: bool
    """Every episode lasts one round."""
    adapts: bool = False
    """Its schedule may shorten any level, which the record then says."""

    @classmethod
    def of(cls, spec: StudySpec, lofi_percent: float) -> "Plan":
        """`spec` is the run's variant."""
        rounds, description = spec.handover(lofi_percent), spec.description
        return cls(
            level_steps=tuple(n * spec.round_steps for n in planned_phases(spec, lofi_percent)),
            handover=range(rounds.start * spec.round_steps, rounds.stop * spec.round_steps),
            simulators=tuple(simulator.label for simulator in spec.simulators),
            metrics=tuple(metric for metric in description.metrics if metric.in_training),
            n_envs=spec.n_envs,
            round_length=spec.round_length,
            even=description.episode_steps is not None,
            adapts=spec.adapts(lofi_percent),
        )

    @property
    def steps(self) -> int:
        return sum(self.level_steps)

    @property
    def lofi_steps(self) -> int:
        return sum(self.level_steps[:-1])

    def revised(self, record: Record) -> "Plan":
        """With the steps that the run's schedule has chosen by now."""
        chosen = tuple(use.chosen_steps for use in record.usage if use.chosen_steps is not None)
        switch = sum(chosen[:-1])
        return self._replace(level_steps=chosen, handover=range(switch, switch)) if chosen else self

    def seconds(self, lofi_steps: Floats, hifi_steps: Floats, step_seconds: StepSeconds) -> Floats:
        """What a run's first steps in LoFi and in HiFi cost it alone."""
        *lower, high = (step_seconds.get(simulator, 0) for simulator in self.simulators)
        tops = np.array([0, *accumulate(self.level_steps[:-2]), math.inf])
        on_rungs = np.diff(np.minimum.outer(lofi_steps, tops))
        return np.sum(on_rungs * lower, axis=-1, dtype=np.float64) + hifi_steps * high

    def milestones(self) -> tuple[Floats, Floats]:
        """Steps, and the LoFi steps among them."""
        start, stop = self.handover.start, self.handover.stop
        steps = np.union1d([0, self.steps], np.linspace(start, stop, _HANDOVER_MILESTONES))
        lofi = np.minimum(steps, stop)
        # The integral of a share that falls linearly.
        return steps, lofi - (lofi - start).clip(0) ** 2 / (2 * max(stop - start, 1))


@dataclass(frozen=True)
class Course:
    """Where episodes differ in length, its counts are estimates until the record settles them."""

    episodes: int
    lofi_episodes: int
    curves: tuple[Curve, ...]
    plan: Plan | None = None
    """None for a log."""
    handover: range = range(0)
    """The episodes over which a gradual schedule uses both simulators."""
    record: Record = field(default=Record(), compare=False)
    seconds: float | None = None
    """The training time in a log."""
    clock: bytes = b""
    """The `time_milestones` of a log that times each episode."""

    @property
    def planned(self) -> bool:
        return self.plan is not None

    @property
    def even(self) -> bool:
        """Its episodes are known to have one length, and so are alike in every seed."""
        return self.plan is not None and self.plan.even

    @property
    def steps(self) -> int:
        """Of the whole run."""
        return self.plan.steps if self.plan else self.record.steps

    @property
    def n_envs(self) -> int:
        """How many episodes always end together."""
        return self.plan.n_envs if self.plan and self.plan.even else 1

    @property
    def is_counted(self) -> bool:
        """Whether `episodes` is exact."""
        is_open = self.plan is not None and self.plan.adapts and not self.has_left_lofi
        return (self.even and not is_open) or self.record.steps >= self.steps

    @property
    def is_settled(self) -> bool:
        """Whether `lofi_episodes` is."""
        return self.is_counted or (not self.handover and self.has_left_lofi)

    @property
    def has_left_lofi(self) -> bool:
        return self.record.episodes > self.record.lofi_episodes

    @property
    def hifi_steps(self) -> int | None:
        return self.record.hifi_steps

    @cached_property
    def switch(self) -> int | None:
        """The first HiFi episode of a run that has a single switch."""
        return self.hifi_start if 0 < self.hifi_start < self.episodes else None

    @property
    def climbs(self) -> list[int]:
        """The first episode on each later rung of a ladder, as far as the run has come."""
        counts = [use.episodes for use in self.record.usage[:-1]]
        return [sum(counts[:rung]) for rung in range(1, len(counts)) if counts[rung]]

    @property
    def hifi_start(self) -> int:
        """The episode that no average may span. Without a switch, it is an end of the run."""
        return 0 if self.handover else self.lofi_episodes

    @property
    def full_window(self) -> int:
        """Episodes in a window of the transfer penalty: whole rounds, if they are even."""
        return math.ceil(WINDOW_EPISODES / self.n_envs) * self.n_envs

    @cached_property
    def windows(self) -> tuple[int, int]:
        """Episodes in the windows before and after the switch."""
        return min(self.full_window, self.hifi_start), min(
            self.full_window, self.episodes - self.hifi_start
        )

    def train_seconds(self, step_seconds: StepSeconds | None) -> float | None:
        """What its steps cost the run alone, or the time in its log."""
        if self.plan is None:
            return self.seconds
        if not step_seconds:
            return None
        used = (use for use in self.record.usage if use.all_steps)
        costs = self.record.charged(step_seconds)
        return sum(use.all_steps * costs[use.simulator] for use in used)

    @cached_property
    def milestones(self) -> Floats:
        """Episodes, steps and LoFi steps over the whole run. Open episodes have no place here."""
        flown = unpack_milestones(self.record.milestones)
        if self.plan is None or self.record.steps >= self.steps:
            return flown
        (done, so_far, in_lofi), (steps, lofi) = flown[:, -1], self.plan.milestones()
        steps, lofi = steps[steps > so_far], np.maximum(lofi[steps > so_far], in_lofi)
        known = [(so_far, done), (self.steps, self.episodes)]
        if not self.handover and so_far < self.plan.lofi_steps < self.steps:
            known.insert(1, (self.plan.lofi_steps, self.lofi_episodes))
        ahead = np.interp(steps, *np.transpose(known)), steps, lofi
        return np.concatenate([flown, ahead], axis=1)

    def step_milestones(self) -> tuple[Floats, Floats]:
        """Episodes, and the steps that they took. Between milestones, steps grow evenly."""
        return self.milestones[0], self.milestones[1]

    def time_milestones(self, step_seconds: StepSeconds | None) -> tuple[Floats, Floats] | None:
        """Episodes, and the seconds that they took. None if they or steps are not timed."""
        if self.plan is None:
            episodes, _, seconds = unpack_milestones(self.clock)
            return (episodes, seconds) if seconds[-1] > 0 else None
        if not step_seconds:
            return None
        episodes, steps, lofi = self.milestones
        # The record does not date its extra steps, so they are spread over its LoFi ones so far.
        so_far = max(unpack_milestones(self.record.milestones)[2, -1], 1)
        extra = self.record.extra_steps * np.minimum(lofi / so_far, 1)
        costs = self.record.charged(step_seconds)
        return episodes, self.plan.seconds(lofi, steps - lofi + extra, costs)


def course_of(plan: Plan, record: Record) -> Course:
    """Episodes that are still to come are taken to be as long as those so far."""
    plan = plan.revised(record)
    stored, is_over = record.episodes, record.steps >= plan.steps
    done, so_far, _ = flown = unpack_milestones(record.milestones)
    length = float(so_far[-1] / done[-1]) if stored else plan.round_length

    def episodes_by(steps: int) -> int:
        if steps <= so_far[-1] or is_over:
            return round(float(np.interp(steps, flown[1], flown[0])))
        return stored + math.ceil(float(steps - so_far[-1]) / length)

    # One that is not over has a further episode, or its last window would seem to be full.
    episodes = stored if is_over else max(episodes_by(plan.steps), stored + 1)
    if is_over or (not plan.handover and stored > record.lofi_episodes):
        lofi_episodes = record.lofi_episodes
    elif plan.handover or plan.lofi_steps == plan.steps:
        lofi_episodes = episodes * plan.lofi_steps // plan.steps
    else:
        lofi_episodes = max(episodes_by(plan.lofi_steps), stored)
        episodes = max(episodes, lofi_episodes + 1)
    handover = range(episodes_by(plan.handover.start), episodes_by(plan.handover.stop))
    curves = (REWARD, *map(Curve.of, record.metrics if record.usage else plan.metrics))
    curves += () if plan.even else (LENGTH,)
    return Course(episodes, lofi_episodes, curves, plan, handover or range(0), record)


def logged_course(record: Record, seconds: float | None = None, clock: bytes = b"") -> Course:
    """Make the course of a run that was read from a log, and so has no plan."""
    curves = (REWARD, *map(Curve.of, record.metrics))
    return Course(
        record.episodes, record.lofi_episodes, curves, None, range(0), record, seconds, clock
    )


def planned_course(study: StudySpec, lofi_percent: float, variant: str = BASE_VARIANT) -> Course:
    """Of a run that has flown all of its plan, in episodes of one round."""
    plan = Plan.of(study.variant(variant), lofi_percent)
    shares = zip(plan.simulators, plan.level_steps, strict=True)
    usage = tuple(SimulatorUse(name, n, n // plan.round_length, None) for name, n in shares)
    steps, lofi = plan.milestones()
    milestones = pack_milestones([steps / plan.round_length, steps, lofi])
    return course_of(plan, Record(usage, milestones, plan.metrics))


def hifi_steps(spec: StudySpec, lofi_percent: float) -> int:
    """Those that a run is planned to fly."""
    return planned_course(spec, lofi_percent).hifi_steps or 0
