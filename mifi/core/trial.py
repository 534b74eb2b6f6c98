"""A short try of a simulator, which finds mistakes before any training."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import count
from time import monotonic

import numpy as np

from mifi.core.episodes import Environments
from mifi.core.streams import Starts, Stream

TRIAL_SECONDS = 1.0


def random_steps(opened: Environments) -> Iterator[tuple[int, float]]:
    """Step row 0 at random without end. Gives the episodes ended, and the seconds taken, so far."""
    row, space = np.zeros(1, np.int64), deepcopy(opened.spaces.action)
    space.seed(0)
    began = None
    for episode in count():
        opened.reset(row, Starts(Stream.TRAINING, row, row + episode))
        began, ended = began or monotonic(), False
        while not ended:
            actions = np.array([space.sample() for _ in range(opened.spaces.agents)], np.float32)
            outcome = opened.step(row, actions.reshape(1, opened.spaces.agents, -1))
            if ended := outcome.ended is not None and bool(outcome.ended[0]):
                opened.scores(row)
            yield episode + ended, monotonic() - began


def try_briefly(opened: Environments) -> None:
    """Play one episode, or as much of it as a moment allows. Raises `SimulatorError`."""
    for episodes, seconds in random_steps(opened):
        if episodes or seconds > TRIAL_SECONDS:
            return
