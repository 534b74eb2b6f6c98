"""Runs of one algorithm in lockstep: one simulator call and one update serve them all."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import Tensor

from mifi.learning.boundary import Boundary
from mifi.learning.cohort.learner import Learner, Setup
from mifi.learning.cohort.off_policy import OffPolicyLearner, SacLearner, Td3Learner
from mifi.learning.cohort.on_policy import A2cLearner, PpoLearner
from mifi.learning.cohort.parameters import Tensors, under
from mifi.learning.cohort.replay_buffer import ReplayBuffer
from mifi.learning.cohort.sb3_layout import read_weights, write_weights
from mifi.learning.devices import resolve_precision
from mifi.learning.interface import TrainingJob
from mifi.learning.sb3.environment import CurriculumEnv
from mifi.learning.sb3.models import build_model
from mifi.learning.schedule import Member, first_kept_round, members_of, start_round
from mifi.sector.batch import SectorBatch
from mifi.spec import Algorithm, RunSpec, StudySpec
from mifi.spec.hyperparameters import OffPolicy

LEARNERS: dict[Algorithm, type[Learner[Any]]] = {
    "A2C": A2cLearner,
    "PPO": PpoLearner,
    "DDPG": Td3Learner,
    "SAC": SacLearner,
    "TD3": Td3Learner,
}


def train_cohort(job: TrainingJob, boundary: Boundary) -> None:
    spec, shared = job.spec, job.shared
    cohort = Cohort(spec, job.runs, job.device)
    members = members_of(spec, job.runs, boundary.rounds_done)
    if job.resume:
        saved = boundary.checkpoints
        cohort.restore(members, saved.latest.members, saved.load_state())
        if cohort.experience:
            saved.load_experience(members, cohort.experience)
    else:
        cohort.start(members)

    while boundary.running:
        with closing(SectorBatch(shared.task, len(members) * shared.n_envs)) as batch:
            while boundary.running and members == cohort.members:
                cohort.train_round(batch, boundary.rounds_done)
                boundary.end_round(cohort, members, batch.totals())
                members = members_of(spec, boundary.active, boundary.rounds_done)
        if boundary.running:
            cohort.regroup(members, boundary.rounds_done)


class Cohort:
    """The current members. A trunk is one member until its runs branch off, each as a copy."""

    members: list[Member]
    learner: Learner[Any]

    def __init__(self, study: StudySpec, runs: Mapping[int, RunSpec], device: str) -> None:
        self._study, self._runs, self._device = study, runs, torch.device(device)
        first = next(iter(runs.values()))
        self._spec = spec = study.variant(first.variant)
        self._algorithm = first.algorithm
        self._settings = spec.hyperparameters.of(self._algorithm)
        self._dtype: torch.dtype = getattr(torch, resolve_precision(spec, device))
        self.experience = None
        if isinstance(self._settings, OffPolicy):
            capacity = min(self._settings.buffer_size, spec.budget_steps)
            self.experience = ReplayBuffer(
                slots=len(runs),
                capacity_steps=max(capacity // spec.n_envs, 1),
                episode_steps=spec.task.episode_steps,
                n_envs=spec.n_envs,
                observation_size=spec.task.observation_size,
                device=self._device,
            )

    def start(self, members: list[Member]) -> None:
        """From the weights that SB3 gives each seed."""
        runs = self._runs_of(members)
        by_seed = {run.seed: run for run in runs}
        initial = {seed: read_weights(self._sb3_model(run)) for seed, run in by_seed.items()}
        names = initial[runs[0].seed]
        weights = {name: torch.stack([initial[run.seed][name] for run in runs]) for name in names}
        self._build_learner(members, weights)
        if self.experience:
            self.experience.assign(range(len(members)))

    def restore(self, members: list[Member], saved: Sequence[Member], state: Tensors) -> None:
        self._inherit(members, _parents(members, saved), state)
        if self.experience:
            self.experience.assign(range(len(members)))

    def regroup(self, members: list[Member], rounds_done: int) -> None:
        parents = _parents(members, self.members)
        self._inherit(members, parents, self.learner.state())
        if self.experience:
            self.experience.regroup(parents, rounds_done)

    def train_round(self, batch: SectorBatch, round_index: int) -> None:
        spec, learner, device = self._spec, self.learner, self._device
        shape = (len(self.members), spec.n_envs)
        runs = self._runs_of(self.members)
        if self.experience:
            self.experience.keep_from([first_kept_round(self._study, r, round_index) for r in runs])
        first = start_round(batch, self._study, runs, round_index)
        observations = torch.as_tensor(first.reshape(*shape, -1).copy(), device=device)
        steps = spec.task.episode_steps
        with torch.inference_mode():
            for step in range(round_index * steps, (round_index + 1) * steps):
                actions = learner.act(step, observations)
                seen, earned = batch.step(actions.numpy(force=True).reshape(-1, 2))
                following = torch.as_tensor(seen.reshape(*shape, -1).copy(), device=device)
                rewards = torch.as_tensor(earned.reshape(shape), device=device)
                learner.observe(step, observations, actions, rewards, following)
                observations = following

    def state(self) -> Tensors:
        return self.learner.state()

    def finite(self) -> list[bool]:
        return self.learner.finite()

    def diagnostics(self) -> list[dict[str, float]]:
        return self.learner.diagnostics()

    def model(self, member: int) -> BaseAlgorithm:
        model = self._sb3_model(self._runs[self.members[member][0]])
        write_weights(model, {name: w[member] for name, w in self.learner.named_weights().items()})
        return model

    def _sb3_model(self, run: RunSpec) -> BaseAlgorithm:
        return build_model(self._spec, run, CurriculumEnv(self._study, run))

    def _runs_of(self, members: Sequence[Member]) -> list[RunSpec]:
        return [self._runs[member[0]] for member in members]

    def _inherit(self, members: list[Member], parents: list[int], state: Tensors) -> None:
        inherited = {name: tensor[parents] for name, tensor in state.items()}
        self._build_learner(members, under("weights", inherited))
        self.learner.load(inherited)

    def _build_learner(self, members: list[Member], weights: Mapping[str, Tensor]) -> None:
        spec = self._spec
        setup = Setup(
            seeds=[run.seed for run in self._runs_of(members)],
            n_envs=spec.n_envs,
            episode_steps=spec.task.episode_steps,
            budget_steps=spec.rounds * spec.task.episode_steps,
            device=self._device,
            dtype=self._dtype,
        )
        self.members = members
        self.learner = LEARNERS[self._algorithm](self._settings, setup, weights)
        if isinstance(self.learner, OffPolicyLearner) and self.experience:
            self.learner.buffer = self.experience


def _parents(members: Sequence[Member], earlier: Sequence[Member]) -> list[int]:
    position_of = {run_id: at for at, member in enumerate(earlier) for run_id in member}
    return [position_of[member[0]] for member in members]
