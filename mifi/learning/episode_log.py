"""What each member of a cohort has flown: its ended episodes, and its use of each simulator."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mifi.core.streams import Ints

Arrays = dict[str, NDArray[Any]]
"""Named arrays whose first dimension is the member."""
_INDEX, _LEVEL, _LENGTH, _END_STEP, _SCORES = range(5)


class RoundRecord(NamedTuple):
    """Of one member. The first five are of the episodes that this round adds."""

    first_episode: int
    levels: Ints
    lengths: Ints
    steps: Ints
    """The member's steps when the episode, and all before it, had ended."""
    scores: dict[str, NDArray[np.float64]]
    usage: NDArray[np.float64]
    """(levels, 3): the steps, reported episodes and seconds in each simulator so far."""


class EpisodeLog:
    """Episodes are numbered as they begin, and reported in that order.

    By their ends, short ones would come first, and a window after a switch would be full of them.
    """

    def __init__(self, members: int, levels: int, scores: Sequence[str]) -> None:
        self._scores = scores
        self.usage = np.zeros((members, levels, 3))
        self._last_steps = np.zeros(members)
        self._waiting = np.empty((members, 0, _SCORES + len(scores)))
        """Ended episodes behind one that is still open. Unused rows are NaN."""
        self._ended: list[tuple[Ints, NDArray[np.float64]]] = []

    def add(
        self,
        members: Ints,
        indices: Ints,
        levels: Ints,
        lengths: Ints,
        end_step: int,
        scores: Mapping[str, NDArray[np.float64]],
    ) -> None:
        ends = np.full(len(members), end_step)
        columns = [indices, levels, lengths, ends, *(scores[name] for name in self._scores)]
        self._ended.append((members, np.stack(columns, 1)))

    def release(self, first_open: Ints) -> list[RoundRecord]:
        """Each member's ended episodes with a number below its entry of `first_open`."""
        members, held, columns = self._waiting.shape
        owners = np.concatenate([np.arange(members).repeat(held), *(o for o, _ in self._ended)])
        table = np.concatenate([self._waiting.reshape(-1, columns), *(r for _, r in self._ended)])
        order = np.lexsort((table[:, _INDEX], owners))
        order = order[~np.isnan(table[order, _INDEX])]
        by_member = np.split(table[order], np.searchsorted(owners[order], range(1, members)))
        counts = (first_open - self.usage[:, :, 1].sum(1)).astype(np.int64)
        rest = [rows[count:] for rows, count in zip(by_member, counts, strict=True)]
        self._ended, self._waiting = [], np.full((members, max(map(len, rest)), columns), np.nan)
        for place, rows in zip(self._waiting, rest, strict=True):
            place[: len(rows)] = rows
        return [self._record(at, by_member[at][:count]) for at, count in enumerate(counts)]

    def state(self) -> Arrays:
        """Call it after `release`."""
        return {"usage": self.usage, "last_steps": self._last_steps, "waiting": self._waiting}

    def load(self, state: Arrays) -> None:
        self.usage, self._last_steps = state["usage"], state["last_steps"]
        self._waiting = state["waiting"]

    def _record(self, member: int, rows: NDArray[np.float64]) -> RoundRecord:
        usage, (levels, lengths) = self.usage[member], rows[:, _LEVEL:_END_STEP].T.astype(np.int64)
        first_episode = int(usage[:, 1].sum())
        usage[:, 1] += np.bincount(levels, minlength=len(usage))
        steps = np.maximum.accumulate(np.append(self._last_steps[member], rows[:, _END_STEP]))
        self._last_steps[member] = steps[-1]
        scores = dict(zip(self._scores, rows[:, _SCORES:].T.copy(), strict=True))
        steps = steps[1:].astype(np.int64)
        return RoundRecord(first_episode, levels, lengths, steps, scores, usage.copy())
