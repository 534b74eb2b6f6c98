"""Checkpoints of format 1, which knew only episodes of one length, as those of today."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mifi.learning.episode_log import Arrays
from mifi.learning.schedule import levels_of
from mifi.spec import RunSpec, StudySpec


def environments_of_format_1(
    fresh: Arrays, study: StudySpec, runs: Sequence[RunSpec], rounds_done: int
) -> Arrays:
    """No episode is open, the schedule tells what was flown, and nothing was timed."""
    spec, usage = study.variant(runs[0].variant), fresh["usage"].copy()
    for own, run in zip(usage, runs, strict=True):
        for round_index in range(rounds_done):
            own[:, 1] += np.bincount(levels_of(study, run, round_index), minlength=len(own))
    usage[:, :, 0] = usage[:, :, 1] * spec.round_length
    usage[:, :, 2] = np.where(usage[:, :, 0], np.nan, 0)
    return fresh | {"usage": usage, "begun": np.full(len(runs), rounds_done * spec.n_envs)}


def learner_of_format_1(
    state: dict[str, Tensor], round_length: int, rounds_done: int
) -> dict[str, Tensor]:
    """An unfinished rollout gets the ends of its episodes, which fell at those of rounds."""
    if "carried/rewards" not in state:
        return state
    rewards = state["carried/rewards"][..., 0]
    steps_done, continues = rounds_done * round_length, torch.ones_like(rewards)
    held = steps_done % rewards.shape[1]
    continues[:, list(range(held - 1, -1, -round_length))] = 0
    rollout = {"rewards": rewards, "continues": continues, "alive": torch.ones_like(rewards)}
    return state | {f"carried/{name}": tensor for name, tensor in rollout.items()}
