"""What either engine does between two rounds: report, export, checkpoint, and take orders."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from stable_baselines3.common.base_class import BaseAlgorithm
from torch import Tensor

from mifi.learning.checkpoints import Checkpoints, Experience
from mifi.learning.interface import Listener, RoundReport, TrainingJob
from mifi.learning.sb3.models import export_policy, export_run
from mifi.learning.schedule import Member, simulators_of
from mifi.sector.batch import EpisodeTotals
from mifi.spec import RunSpec


class Trainee(Protocol):
    """An engine's members, by position."""

    @property
    def experience(self) -> Experience | None: ...

    def state(self) -> dict[str, Tensor]: ...

    def finite(self) -> Sequence[bool]:
        """Whether each member's weights, optimiser state and losses are all finite."""

    def diagnostics(self) -> Sequence[Mapping[str, float]]: ...

    def model(self, member: int) -> BaseAlgorithm:
        """An SB3 model that acts as the member does, valid until the next call."""


class Boundary:
    """Tracks which of a job's runs are still `active` and how many rounds they have done."""

    def __init__(self, job: TrainingJob, listener: Listener) -> None:
        self._study, self._shared, self._listener = job.spec, job.shared, listener
        self.checkpoints = Checkpoints(job.files, job.resume)
        self.rounds_done = self.checkpoints.latest.rounds_done
        self.active: dict[int, RunSpec] = dict(job.runs)
        self.stopped = False

    @property
    def running(self) -> bool:
        return bool(self.active) and not self.stopped

    def fail(self, member: Member) -> None:
        step = (self.rounds_done + 1) * self._shared.round_steps
        for run_id in member:
            del self.active[run_id]
            self._listener.on_failed(
                run_id,
                f"Training diverged by step {step:,}: weights or losses are no longer finite. "
                "A lower learning_rate usually helps.",
            )

    def end_round(self, trainee: Trainee, members: Sequence[Member], totals: EpisodeTotals) -> None:
        spec = self._shared
        for member, finite in zip(members, trainee.finite(), strict=True):
            if not finite:
                self.fail(member)
        if not self.active:
            return
        positions = {i: at for at, member in enumerate(members) for i in member if i in self.active}
        directive = self._listener.on_round(self._reports(positions, trainee, totals))
        self.rounds_done += 1
        self.active = {i: run for i, run in self.active.items() if i not in directive.cancelled}
        self.stopped = directive.stop

        if self.rounds_done == spec.rounds:
            trained = {i: export_run(trainee.model(positions[i]), spec) for i in self.active}
            self.active = {}
            self._listener.on_trained(trained)
            return
        switching = {
            run_id: export_policy(trainee.model(positions[run_id]))
            for run_id, run in self.active.items()
            if self._study.variant(run.variant).switch_round(run.lofi_percent) == self.rounds_done
        }
        if switching:
            self._listener.on_switched(switching)
        if directive.checkpoint and self.active:
            self._checkpoint(trainee, members)

    def _reports(
        self, positions: Mapping[int, int], trainee: Trainee, totals: EpisodeTotals
    ) -> list[RoundReport]:
        spec, diagnostics = self._shared, trainee.diagnostics()
        reports = []
        for run_id, position in positions.items():
            envs = slice(position * spec.n_envs, (position + 1) * spec.n_envs)
            simulators = simulators_of(self._study, self.active[run_id], self.rounds_done)
            reports.append(
                RoundReport(
                    run_id=run_id,
                    first_episode=self.rounds_done * spec.n_envs,
                    step=(self.rounds_done + 1) * spec.round_steps,
                    simulator=simulators if len(set(simulators)) > 1 else simulators[0],
                    reward=totals.reward[envs],
                    intrusion_steps=totals.intrusion_steps[envs],
                    mean_drift_rad=totals.mean_drift_rad[envs],
                    diagnostics=diagnostics[position],
                )
            )
        return reports

    def _checkpoint(self, trainee: Trainee, members: Sequence[Member]) -> None:
        episodes = dict.fromkeys(self.active, self.rounds_done * self._shared.n_envs)
        try:
            checkpoint = self.checkpoints.save(
                self.rounds_done, members, trainee.state(), trainee.experience, episodes
            )
        except OSError as error:
            self._listener.on_checkpoint_failed(error)
        else:
            self._listener.on_checkpoint(checkpoint)


Engine = Callable[[TrainingJob, Boundary], None]
"""Trains the job's runs, ending each round at the boundary, for as long as that is `running`."""
