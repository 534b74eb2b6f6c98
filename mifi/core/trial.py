"""A short try of a simulator, which finds mistakes before any training."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import count, islice
from time import monotonic

import numpy as np

from mifi.core.episodes import Environments
from mifi.core.spaces import Singles
from mifi.core.streams import Starts, Stream

TRIAL_SECONDS = 1.0
_OPENING_STEPS = 2
_ROW = np.zeros(1, np.int64)


def random_steps(opened: Environments) -> Iterator[tuple[int, float]]:
    """Step row 0 at random without end. Gives the episodes ended, and the seconds taken, so far."""
    actions, began = _random_actions(opened), None
    for episode in count():
        _begin(opened, episode)
        began, ended = began or monotonic(), False
        while not ended:
            outcome = opened.step(_ROW, next(actions))
            if ended := outcome.ended is not None and bool(outcome.ended[0]):
                opened.scores(_ROW)
            yield episode + ended, monotonic() - began


def try_briefly(opened: Environments) -> None:
    """Play one episode, or as much of it as a moment allows. Raises `SimulatorError`."""
    for episodes, seconds in random_steps(opened):
        if episodes or seconds > TRIAL_SECONDS:
            return


def opening(opened: Environments, episode: int) -> bytes:
    """What an episode shows and pays in its first steps, under actions that are always the same."""
    seen = [_begin(opened, episode)]
    for actions in islice(_random_actions(opened), _OPENING_STEPS):
        outcome = opened.step(_ROW, actions)
        seen += [outcome.observations, outcome.rewards]
        if outcome.ended is not None and outcome.ended[0]:
            break
    return b"".join(values.tobytes() for values in seen)


def _begin(opened: Environments, episode: int) -> Singles:
    return opened.reset(_ROW, Starts(Stream.TRAINING, _ROW, _ROW + episode))


def _random_actions(opened: Environments) -> Iterator[Singles]:
    space, agents = deepcopy(opened.spaces.action), opened.spaces.agents
    space.seed(0)
    while True:
        yield np.array([space.sample() for _ in range(agents)], np.float32).reshape(1, agents, -1)
