"""Made-up rounds of the walk, whose episodes differ in length from one to the next and by seed."""

from dataclasses import dataclass

import numpy as np

from mifi.learning.interface import RoundReport, SimulatorUse
from tests.learning.walk import Walk

UNEVEN = {
    "algorithms": ["PPO"],
    "lofi_percent": [0, 50],
    "seeds": [1, 2],
    "total_steps": 30_000,
    "task": {"name": Walk().name},
}


@dataclass
class Flights:
    """All episodes of a run with one environment. Every so often one outlasts several rounds."""

    lengths: np.ndarray
    rewards: np.ndarray
    lost: np.ndarray
    switch: int

    @classmethod
    def of(cls, spec, run):
        random = np.random.default_rng([run.seed, int(run.lofi_percent)])
        lengths = random.integers(1, 8 * run.seed, spec.budget_steps)
        lengths[::400] = 350
        lengths = lengths[lengths.cumsum() <= spec.budget_steps - 150]
        switch = int(
            np.sum(lengths.cumsum() - lengths < spec.budget_steps * run.lofi_percent / 100)
        )
        rewards = random.normal(0, 1, len(lengths))
        if switch:  # the first seed recovers
            rewards[switch:][: 300 if run.seed == 1 else None] -= 5
        lost = np.where(np.arange(len(lengths)) % 5, random.random(len(lengths)), np.nan)
        return cls(lengths, rewards, lost, switch)

    def usage(self, step):
        ends = self.lengths.cumsum()
        stored, lofi_steps = (
            int(np.sum(ends <= step)),
            min(int(self.lengths[: self.switch].sum()), step),
        )
        counts = min(stored, self.switch), max(stored - self.switch, 0)
        shares = zip(("calm", "windy"), (lofi_steps, step - lofi_steps), counts, strict=True)
        return tuple(
            SimulatorUse(name, steps, count, steps / 1000) for name, steps, count in shares
        )

    def reports(self, run_id, steps):
        ends = self.lengths.cumsum()
        for step in steps:
            first, stop = np.searchsorted(ends, [step - 100, step], "right").tolist()
            part = slice(first, stop)
            yield RoundReport(
                run_id=run_id,
                first_episode=first,
                step=step,
                simulator=tuple("calm" if e < self.switch else "windy" for e in range(first, stop)),
                reward=self.rewards[part],
                metrics={"walkers_lost": self.lost[part], "wind": np.zeros(stop - first)},
                lengths=self.lengths[part],
                end_steps=ends[part],
                usage=self.usage(step),
                diagnostics={"actor_loss": step},
            )
