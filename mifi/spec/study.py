"""A curriculum study's spec, and the runs it expands into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from mifi.core.errors import SpecError, validated
from mifi.core.fields import OFF_POLICY, Algorithm
from mifi.core.scenario_sets import ScenarioSet
from mifi.core.simulator import Simulator
from mifi.core.task import TaskDescription
from mifi.spec.algorithms import Unchecked
from mifi.spec.base import RunLabels
from mifi.spec.cohorts import cohort_memory_bytes, host_memory_bytes, plan_cohorts
from mifi.spec.consistency import settle_and_check
from mifi.spec.engines import beyond_cohort
from mifi.spec.hyperparameters import MAX_BUFFER_SIZE, OffPolicy
from mifi.spec.limits import ROUND_STEPS
from mifi.spec.lineage import learner_owners, pure_hifi_owners, trained_steps
from mifi.spec.loads import Load, load_of
from mifi.spec.merging import SIMULATOR_FIELDS, merge
from mifi.spec.on_conflict import handing_over
from mifi.spec.phases import Phases, planned_phases
from mifi.spec.settings import SETTINGS_OF_SCHEDULES, Device, StudySettings
from mifi.spec.stages import stage_of, stages
from mifi.spec.tasks import InspectLearner, TaskInUse
from mifi.spec.variants import BASE_VARIANT, narrowed


@dataclass(frozen=True)
class RunSpec:
    """One policy to train. The rest of its settings are its variant's."""

    algorithm: Algorithm
    lofi_percent: float
    seed: int
    variant: str = BASE_VARIANT
    chosen_phases: Phases = field(default=(), compare=False)
    """What its adaptive schedule has made of the planned ones, as it trains."""

    @classmethod
    def of(cls, row: RunLabels) -> Self:
        return cls(row.algorithm, row.lofi_percent, row.seed, row.variant)


class StudySpec(StudySettings):
    """Every default is the mixed-fidelity paper's protocol."""

    has_cells: ClassVar[bool] = True

    @property
    def curriculum(self) -> Self:
        return self

    @property
    def tasks_in_use(self) -> dict[str, TaskInUse]:
        return {name: self.variant(name).task_in_use for name in self.variant_names}

    @property
    def task_in_use(self) -> TaskInUse:
        """What one variant opens."""
        low, high = SIMULATOR_FIELDS
        rungs = enumerate(self.rungs if any(self.lofi_percent) else ())
        named = {f"{low}.{at}" if len(self.rungs) > 1 else low: rung for at, rung in rungs}
        return TaskInUse(self.task, named | {high: self.high_fidelity})

    @property
    def scenario_sets(self) -> dict[str, ScenarioSet]:
        sets = {"eval_scenarios": self.eval_scenarios, "train_scenarios": self.train_scenarios}
        return {field: given for field, given in sets.items() if given}

    @property
    def evaluation_key(self) -> int | tuple[int, str | None]:
        """With the task, it says which episodes evaluate. A set counts by its content."""
        given = self.eval_scenarios
        return (self.eval_episodes, given.digest) if given else self.eval_episodes

    @cached_property
    def learners_of_plugins(self) -> list[str]:
        specs = list(map(self.variant, self.variant_names))
        return [
            name
            for name in self.algorithms
            if any(name in s.algorithms and s.hyperparameters.needs_plugins(name) for s in specs)
        ]

    def with_learners_inspected(self, inspect: InspectLearner) -> Self:
        base = self.variant(BASE_VARIANT)
        found = {algorithm: inspect(base, algorithm) for algorithm in base.learners_of_plugins}
        spec = self.changed({"hyperparameters": self.hyperparameters.model_dump() | found})
        for name in spec.variants:
            variant = spec.variant(name)
            try:
                for algorithm in variant.learners_of_plugins:
                    if spec.learner_owner(algorithm, name) == name:
                        inspect(variant, algorithm)
            except SpecError as error:
                raise error.under(f"variants.{name}") from error
        return spec

    def is_off_policy(self, algorithm: Algorithm) -> bool | None:
        """None for a plug-in's algorithm that has not been checked."""
        chosen = self.hyperparameters.of(algorithm)
        return None if isinstance(chosen, Unchecked) else isinstance(chosen, OffPolicy)

    @cached_property
    def description(self) -> TaskDescription:
        if self.task.describes_itself:
            return self.task.describe(self.high_fidelity)
        return self._descriptions.get(BASE_VARIANT, TaskDescription())

    @cached_property
    def environment_bytes(self) -> dict[Simulator, int]:
        """The memory of one environment in each of its simulators."""
        describe = self.task.describe if self.task.describes_itself else lambda _: self.description
        return {simulator: describe(simulator).environment_bytes for simulator in self.simulators}

    @property
    def rungs(self) -> tuple[Simulator, ...]:
        """The LoFi simulators, in the order in which a run climbs them."""
        return self.low_fidelity if isinstance(self.low_fidelity, tuple) else (self.low_fidelity,)

    @cached_property
    def most_rungs(self) -> int:
        """Of any variant."""
        return max(len(self.variant(name).rungs) for name in self.variant_names)

    @property
    def simulators(self) -> tuple[Simulator, ...]:
        """From the lowest fidelity to the highest. An index of this is a *level*."""
        return *(handing_over(self, rung) for rung in self.rungs), self.high_fidelity

    @property
    def evaluated_in(self) -> str:
        """The name of the simulator that judges its policies."""
        return self.description.evaluated_in or self.high_fidelity.label

    @property
    def round_length(self) -> int:
        """The steps of one environment in a round: an episode, if all have one length."""
        return self.description.episode_steps or ROUND_STEPS

    @property
    def round_steps(self) -> int:
        """Steps in a round, over all of a run's environments."""
        return self.n_envs * self.round_length

    @property
    def rounds(self) -> int:
        return self.rounds_in(self.total_steps)

    def rounds_in(self, steps: int) -> int:
        """To the nearest whole one."""
        return int(steps / self.round_steps + 0.5)

    @property
    def budget_steps(self) -> int:
        """The steps that each run really takes."""
        return self.rounds * self.round_steps

    @property
    def episodes(self) -> int:
        """Training episodes of each run, if each lasts a round."""
        return self.rounds * self.n_envs

    def lofi_rounds(self, lofi_percent: float) -> int:
        """How many rounds' worth of episodes are low-fidelity ones, under any schedule."""
        return int(self.rounds * lofi_percent / 100 + 0.5)

    @property
    def switches(self) -> bool:
        """Whether all of a run's environments go on to the next simulator in one round."""
        return self.schedule not in ("interleave", "blend")

    def adapts(self, lofi_percent: float) -> bool:
        """Whether such a run chooses its own switch, and so its own end."""
        return self.schedule == "adaptive" and 0 < self.lofi_rounds(lofi_percent) < self.rounds

    def phases(self, run: RunSpec) -> Phases:
        return run.chosen_phases or planned_phases(self, run.lofi_percent)

    def handover(self, lofi_percent: float) -> range:
        """The rounds over which the LoFi share falls from 1 to 0. A switch takes none."""
        centre = self.lofi_rounds(lofi_percent)
        room = max(stages(self)[0].stop - centre, 0)
        reach = 0 if self.switches else min(centre, room)
        return range(centre - reach, centre + reach)

    def switch_round(self, lofi_percent: float) -> int | None:
        """The first high-fidelity round of a run that has a single switch, at the latest."""
        rounds = self.lofi_rounds(lofi_percent)
        return rounds if self.switches and 0 < rounds < self.rounds else None

    def switch_of(self, run: RunSpec) -> int | None:
        """The run's `switch_round`, or the sooner one that its schedule has chosen."""
        return sum(run.chosen_phases[:-1]) or self.switch_round(run.lofi_percent)

    def flush_round(self, run: RunSpec) -> int | None:
        """The round that the run begins with an emptied replay buffer."""
        flushes = not self.keep_buffer and self.is_off_policy(run.algorithm)
        return self.switch_of(run) if flushes else None

    def restart_round(self, run: RunSpec) -> int | None:
        """The round at whose start the run's falling learning rate begins again."""
        restarts = self.restart_decay and self.hyperparameters.of(run.algorithm).rate_decays
        return self.switch_of(run) if restarts else None

    def favoured_share(self, run: RunSpec) -> float:
        """The run's `hifi_batch_share`, or 0 if it has no buffer with both LoFi and HiFi in it."""
        mixes = 0 < self.lofi_rounds(run.lofi_percent) < self.rounds
        return (self.hifi_batch_share or 0) if mixes and self.is_off_policy(run.algorithm) else 0

    def learning_rate(self, run: RunSpec, steps_done: int) -> float:
        """Of an update that is made after so many of the run's steps."""
        restart = (self.restart_round(run) or 0) * self.round_steps
        begun = restart if steps_done > restart else 0
        end = stage_of(self, (steps_done - 1) // self.round_steps).stop * self.round_steps
        remaining = max(1 - (steps_done - begun) / (end - begun), 0)
        if run.chosen_phases and steps_done > (
            switch := (self.switch_of(run) or 0) * self.round_steps
        ):
            to_own_end = 1 - (steps_done - switch) / (run.chosen_phases[-1] * self.round_steps)
            remaining = (1 if restart else 1 - switch / end) * max(to_own_end, 0)
        return self.hyperparameters.of(run.algorithm).learning_rate_at(remaining)

    def engine_of(self, algorithm: Algorithm) -> Literal["cohort", "sb3"]:
        if self.engine != "auto":
            return self.engine
        return "sb3" if beyond_cohort(self, algorithm) else "cohort"

    @property
    def variant_names(self) -> list[str]:
        return [BASE_VARIANT, *self.variants]

    def variant(self, name: str) -> "StudySpec":
        """All that holds for the runs of one variant, as a spec without variants."""
        return self._resolved[name] if self.variants else {BASE_VARIANT: self}[name]

    def values_in_use(self) -> dict[str, Any]:
        used = {self.variant(name).schedule for name in self.variant_names}
        idle = set().union(*(own for key, own in SETTINGS_OF_SCHEDULES.items() if key not in used))
        return {name: value for name, value in super().values_in_use().items() if name not in idle}

    def task_owner(self, name: str) -> str:
        """The first variant that is evaluated as this one is, and so has the same baselines."""
        return self._task_owners[name] if self.variants else name

    @cached_property
    def _task_owners(self) -> dict[str, str]:
        names = self.variant_names
        judged = [(spec.task, spec.evaluated_in) for spec in map(self.variant, names)]
        return {name: names[judged.index(own)] for name, own in zip(names, judged, strict=True)}

    def learner_owner(self, algorithm: Algorithm, name: str) -> str:
        """The first variant whose runs of `algorithm` can train in lockstep with this one's."""
        return self._learner_owners[algorithm, name] if self.variants else name

    @cached_property
    def splits(self) -> list[float]:
        """Those of all its variants."""
        specs = map(self.variant, self.variant_names)
        return sorted({percent for spec in specs for percent in spec.lofi_percent})

    @cached_property
    def pure_hifi_owners(self) -> dict[tuple[Algorithm, str], str | None]:
        """By algorithm and variant, the variant whose runs at 0% LoFi stand for its own."""
        return pure_hifi_owners(self)

    def runs(self) -> list[RunSpec]:
        return [
            RunSpec(*run, name)
            for name in self.variant_names
            for spec in [self.variant(name)]
            for run in product(spec.algorithms, spec.lofi_percent, self.seeds)
        ]

    def run_of(self, row: RunLabels) -> RunSpec:
        return RunSpec.of(row)

    def plan_jobs(
        self, runs: Sequence[Any], workers: int, memory_bytes: int, gpu: bool
    ) -> list[list[RunSpec]]:
        return plan_cohorts(self, runs, workers, memory_bytes, gpu)

    def job_memory_bytes(self, runs: Sequence[Any]) -> int:
        return cohort_memory_bytes(self, runs)

    @property
    def wanted_device(self) -> Device:
        return self.device

    def job_load(self, runs: Sequence[Any]) -> Load:
        return load_of(self, runs)

    def gpu_job_host_bytes(self, runs: Sequence[Any]) -> int:
        return host_memory_bytes(self, runs)

    def job_steps(self, runs: Sequence[Any]) -> int:
        """Those that are really simulated: a shared history counts once."""
        return sum(trained_steps(self, runs).values())

    def derived_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        """A buffer holds a third of its budget, as in the paper, so LoFi steps age out alike."""
        stated = given.get("hyperparameters") or {}
        unstated = [name for name in OFF_POLICY if "buffer_size" not in (stated.get(name) or {})]

        def third(spec: StudySpec) -> dict[str, Any]:
            size = min(max(spec.budget_steps // 3, 1), MAX_BUFFER_SIZE)
            return {"hyperparameters": {algorithm: {"buffer_size": size} for algorithm in unstated}}

        resized = {
            name: third(self.variant(name))
            for name in self.variants
            if self.variant(name).budget_steps != self.budget_steps
        }
        return third(self) | ({"variants": resized} if resized else {})

    def essentials(self) -> dict[str, Any]:
        values = super().essentials()
        del values["kind"]  # the default one
        return values | ({"eval_episodes": self.eval_episodes} if self.eval_scenarios else {})

    @cached_property
    def _resolved(self) -> dict[str, "StudySpec"]:
        base = self.model_dump(mode="json", exclude={"variants"}) | self.scenario_sets
        resolved = {}
        for name, changes in {BASE_VARIANT: {}, **self.variants}.items():
            found = self._descriptions.get(name)
            resolved[name] = validated(
                StudySpec,
                narrowed(merge(base, changes), self.hyperparameters.of_plugins),
                context={BASE_VARIANT: found} if found else None,
                under=f"variants.{name}",
            )
        return resolved

    @cached_property
    def _learner_owners(self) -> dict[tuple[Algorithm, str], str]:
        return learner_owners(self._resolved)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        settle_and_check(self)
        return self
