"""The stages of a run's training. A study has one, and each extension adds another.

A stage begins with the weights and optimisers that the last one left, and with nothing else: no
open episode, no unfinished rollout and an empty replay buffer. Each `spec` here is one variant's.
"""

from __future__ import annotations

from itertools import pairwise
from math import ceil
from typing import TYPE_CHECKING

from mifi.core.errors import refuse
from mifi.core.fields import Algorithm
from mifi.spec.hyperparameters import OffPolicy, OnPolicy

if TYPE_CHECKING:
    from mifi.spec.study import StudySpec

REFILL_SHARE = 0.1
"""Of its replay buffer, which trained weights fill by their own actions before any update."""


def stages(spec: StudySpec) -> list[range]:
    """The rounds of each."""
    ends = [0, *map(spec.rounds_in, spec.extended_at), spec.rounds]
    return [range(start, stop) for start, stop in pairwise(ends)]


def stage_of(spec: StudySpec, round_index: int) -> range:
    """The stage that holds this round. Past the budget, it is the last."""
    every = stages(spec)
    return next((stage for stage in every if round_index < stage.stop), every[-1])


def refill_end(spec: StudySpec, algorithm: Algorithm, stage: range) -> int:
    """The first round of the stage in which an off-policy learner updates trained weights.

    It is 0 where training begins from scratch, and so warms up with random actions.
    """
    chosen = spec.hyperparameters.of(algorithm)
    if not isinstance(chosen, OffPolicy) or not (stage.start or spec.init_from):
        return 0
    held = min(chosen.buffer_size, (stage.start or stage.stop) * spec.round_steps)
    steps = max(REFILL_SHARE * held, chosen.learning_starts)
    return stage.start + ceil(steps / spec.round_steps)


def steps_to_update(spec: StudySpec, algorithm: Algorithm, stage: range) -> int:
    """How many steps of a stage that begins with trained weights pass until its first update."""
    chosen, first = spec.hyperparameters.of(algorithm), stage.start * spec.round_steps
    if isinstance(chosen, OnPolicy):
        return chosen.n_steps * spec.n_envs
    period = chosen.train_freq * spec.n_envs
    refilled = refill_end(spec, algorithm, stage) * spec.round_steps
    return (refilled // period + 1) * period - first


def check_stages(spec: StudySpec) -> None:
    """Raises `SpecError` unless the splits fall in the first stage, and each stage learns."""
    every = stages(spec)
    if not all(every):
        raise refuse("extended_at", "should rise by at least a round, and stay below total_steps")
    for percent in spec.lofi_percent:
        if every[0].stop <= spec.lofi_rounds(percent) < spec.rounds:
            reason = f"lofi_percent {percent:g} would leave LoFi only after it"
            raise refuse("extended_at", f"is too early: {reason}")
    for stage in every if spec.init_from else every[1:]:
        for algorithm in spec.algorithms:
            steps, needed = len(stage) * spec.round_steps, steps_to_update(spec, algorithm, stage)
            if steps < needed:
                raise refuse(
                    "total_steps",
                    f"leaves {algorithm} {steps:,} steps with its trained weights, and it needs "
                    f"{needed:,} to gather the experience for its first update",
                )
