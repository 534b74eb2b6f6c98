"""A hyperparameter search's spec, its trials, and the study that a trial becomes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import groupby
from operator import getitem
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mifi.core.errors import Problem, SpecError, refuse, refusing, validated
from mifi.core.fields import (
    ANY_CASE,
    ONE_OR_MANY,
    Count,
    Number,
    SpecModel,
    check_distinct,
    check_name,
)
from mifi.core.scenario_sets import ScenarioSet
from mifi.core.simulator import Simulator
from mifi.spec.algorithms import AlgorithmName, Hyperparameters
from mifi.spec.base import RunLabels
from mifi.spec.limits import MAX_EVAL_EPISODES, MAX_SEED
from mifi.spec.loads import Load
from mifi.spec.merging import merge, nest
from mifi.spec.scenarios import AnySet
from mifi.spec.settings import (
    Budget,
    CalibrationEpisodes,
    Device,
    Engine,
    Environments,
    Precision,
    Seeds,
)
from mifi.spec.study import RunSpec, StudySpec
from mifi.spec.tasks import AnySimulator, AnyTask, InspectLearner, TaskInUse, TaskSpec
from mifi.spec.variants import BASE_VARIANT
from mifi.studies.search.space import Dimension, Range, Space, extremes
from mifi.tasks import DEFAULT_TASK

MAX_TRIALS = 500
MAX_TRIAL_SEEDS = 10
Values = Mapping[str, Any]
"""A trial's hyperparameters, by their paths in the space."""
_SHARED = {
    "total_steps",
    "n_envs",
    "engine",
    "precision",
    "device",
    "low_fidelity",
    "calibration_episodes",
    "task",
    "train_scenarios",
}


def trial_variant(number: int) -> str:
    """Give the name of the variant under which a trial's runs are stored."""
    return f"trial-{number}"


def trial_number(variant: str) -> int:
    """Give the number of the trial that a variant's name stands for."""
    return int(variant.removeprefix("trial-"))


class Finish(SpecModel):
    lofi_percent: Annotated[list[Number], ONE_OR_MANY] = Field([0, 60, 100])
    """The splits of the study that a trial becomes."""
    seeds: Seeds = Field([42, 43, 44, 45, 46])
    """Its seeds. Others than the search's keep the luck of the best trial out of its results."""
    eval_episodes: Count = 1000
    """Its evaluation scenarios."""
    eval_scenarios: AnySet = None
    """A stored scenario set that it is evaluated on. No trial flies this."""
    high_fidelity: AnySimulator = Simulator(name="bluesky")
    """Its simulator after the switch."""


class SearchSpec(TaskSpec):
    """Trials train in the low-fidelity simulator alone, and are scored there on validation."""

    kind: Annotated[Literal["search"], ANY_CASE] = "search"
    """The kind of study. A preset, or the YAML, chooses another."""
    name: str = Field("Untitled search", min_length=1, max_length=200, coerce_numbers_to_str=True)
    """Shown in lists and figures."""
    algorithm: AlgorithmName = "SAC"
    """The one whose hyperparameters are searched."""
    trials: Count = Field(30, ge=1, le=MAX_TRIALS)
    """Settings to try."""
    seeds: Seeds = Field([0], min_length=1, max_length=MAX_TRIAL_SEEDS)
    """Each trial trains a run with each, and scores their mean."""
    total_steps: Budget = 3_000_000
    """Budget of each run, here and in the study that a trial becomes."""
    n_envs: Environments = 1
    """Environments per run."""
    validation_episodes: Count = Field(1000, ge=1, le=MAX_EVAL_EPISODES)
    """Scenarios that score a trial. None of them is a training or an evaluation scenario."""
    train_scenarios: AnySet = None
    """A stored scenario set to train on. The task still draws those that score a trial."""
    sampler: Annotated[Literal["tpe", "random"], ANY_CASE] = "tpe"
    """Optuna's `tpe` learns from earlier trials, after ten random ones."""
    sampler_seed: Count = Field(0, ge=0, le=MAX_SEED)
    """Fixes the sampler's draws."""
    engine: Engine = "auto"
    """`cohort` trains a trial's seeds side by side; `auto` leaves the rest to stock `sb3`."""
    precision: Precision = "float32"
    """Of the updates' matrix products. `auto` is bfloat16 where the hardware has it."""
    device: Device = "auto"
    """`auto` uses a GPU if that should end the search sooner."""
    low_fidelity: AnySimulator = Simulator(name="lofi")
    """The simulator in which trials train and are scored."""
    calibration_episodes: CalibrationEpisodes = 10
    """HiFi episodes that each seed flies if LoFi has ranges to `calibrate`. Some are held out."""
    space: Space
    """By hyperparameter, a range such as `{low: 1e-4, high: 1e-2, log: true}`, or a list."""
    hyperparameters: Hyperparameters = Hyperparameters()
    """The values of those that are not searched."""
    task: AnyTask = DEFAULT_TASK
    """The task's `name`, and its settings."""
    finish: Finish = Finish()

    @property
    def tasks_in_use(self) -> dict[str, TaskInUse]:
        high, low = self.finish.high_fidelity, self.low_fidelity
        simulators = {"low_fidelity": low, "finish.high_fidelity": high}
        return {BASE_VARIANT: TaskInUse(self.task, simulators)}

    @property
    def scenario_sets(self) -> dict[str, ScenarioSet]:
        sets = {
            "finish.eval_scenarios": self.finish.eval_scenarios,
            "train_scenarios": self.train_scenarios,
        }
        return {path: given for path, given in sets.items() if given}

    @cached_property
    def learners_of_plugins(self) -> list[str]:
        return [self.algorithm] * any(trial.learners_of_plugins for trial in self._extreme_trials())

    def with_learners_inspected(self, inspect: InspectLearner) -> Self:
        try:
            trials = (trial for trial in self._extreme_trials() if trial.learners_of_plugins)
            first, *_ = (inspect(trial, self.algorithm) for trial in trials)
        except SpecError as error:
            raise SpecError(*map(self._as_own, error.problems)) from error
        found = dict.fromkeys(self.hyperparameters.of_plugins, first)
        return self.changed({"hyperparameters": self.hyperparameters.model_dump() | found})

    @property
    def curriculum(self) -> StudySpec:
        return self.unsearched

    @cached_property
    def unsearched(self) -> StudySpec:
        """A trial at the first value of each dimension. All trials share its rounds and task."""
        return self._trained_alone(self._first_values())

    @cached_property
    def largest(self) -> StudySpec:
        """The trial that needs the most memory."""

        def memory_bytes(values: Values) -> int:
            trial = self._trained_alone(values)
            return trial.job_memory_bytes(trial.runs())

        values = self._first_values()
        for path, dimension in self.space.items():
            values = max((values | {path: v} for v in extremes(dimension)), key=memory_bytes)
        return self._trained_alone(values)

    @property
    def episodes(self) -> int:
        """Training episodes of each run."""
        return self.unsearched.episodes

    def runs(self) -> list[RunSpec]:
        variants = map(trial_variant, range(1, self.trials + 1))
        return [RunSpec(self.algorithm, 100, s, name) for name in variants for s in self.seeds]

    def run_of(self, row: RunLabels) -> RunSpec:
        return RunSpec.of(row)

    def plan_jobs(
        self, runs: Sequence[Any], workers: int, memory_bytes: int, gpu: bool
    ) -> list[list[RunSpec]]:
        """One for each trial."""
        if (needed_bytes := self.job_memory_bytes(runs)) > memory_bytes:
            reason = f"its largest trial needs about {needed_bytes / 2**30:.1f} GiB and a worker"
            raise refuse("space", f"{reason} has {memory_bytes / 2**30:.1f}")
        return [list(trial) for _, trial in groupby(runs, lambda run: run.variant)]

    def job_memory_bytes(self, runs: Sequence[Any]) -> int:
        return self.largest.job_memory_bytes(self.largest.runs())

    @property
    def wanted_device(self) -> Device:
        return self.device

    def job_load(self, runs: Sequence[Any]) -> Load:
        return self.unsearched.job_load(self.unsearched.runs())

    def job_steps(self, runs: Sequence[Any]) -> int:
        return len(runs) * self.unsearched.budget_steps

    def derived_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return self.unsearched.derived_defaults(given)

    def trial(self, number: int, values: Values) -> StudySpec:
        """The spec that a trial's runs train by. Raises `SpecError` for values that clash."""
        variants: dict[str, Values] = {trial_variant(number): {}}
        return self._trained_alone(values, variants=variants)

    def finishing_name(self, number: int) -> str:
        suffix = f": trial {number}"
        return self.name[: 200 - len(suffix)] + suffix

    def finishing_study(self, number: int, values: Values) -> StudySpec:
        """A trial's hyperparameters, as a study that goes on in high fidelity."""
        unnamed = {"high_fidelity", "eval_episodes"} - self.finish.model_fields_set
        finish = self.finish.model_dump(exclude=unnamed)
        return self._study(values, name=self.finishing_name(number), **finish)

    def _first_values(self) -> dict[str, Any]:
        return {path: extremes(dimension)[0] for path, dimension in self.space.items()}

    def _extreme_trials(self) -> Iterator[StudySpec]:
        """The first trial, and then each other end or choice in its place."""
        yield self._trained_alone(first := self._first_values())
        for path, dimension in self.space.items():
            yield from (self._trained_alone(first | {path: v}) for v in extremes(dimension)[1:])

    def _trained_alone(self, values: Values, **fields: Any) -> StudySpec:
        if self.low_fidelity.varies:  # then it cannot stand for HiFi too
            fields |= self.finish.model_dump(include={"high_fidelity"}, exclude_unset=True)
        return self._study(values, lofi_percent=[100], seeds=self.seeds, eval_every=0, **fields)

    def _study(self, values: Values, **fields: Any) -> StudySpec:
        chosen = self.hyperparameters.of(self.algorithm).model_dump(mode="json")
        for path, value in values.items():
            chosen = merge(chosen, nest(path, value), ("hyperparameters", self.algorithm))
        fields |= {"algorithms": [self.algorithm], "hyperparameters": {self.algorithm: chosen}}
        shared = self.model_dump(include=_SHARED & self.model_fields_set)
        variants = (BASE_VARIANT, *fields.get("variants", ()))
        found = {name: each for name in variants for each in self.descriptions.values()}
        return validated(StudySpec, shared | fields, context=found)

    _check_name = field_validator("name")(check_name)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not self.task.default_simulators and "low_fidelity" not in self.model_fields_set:
            raise refuse("low_fidelity", f"should name a simulator of the task {self.task.name}")
        vars(self)["hyperparameters"] = self.hyperparameters.settled(
            "algorithm", [self.algorithm], self.engine
        )
        first = self._first_values()
        try:
            for path, dimension in self.space.items():
                self.space[path] = self._as_checked(path, dimension, first)
            finishing = self.finishing_study(1, first)
            vars(self)["low_fidelity"] = finishing.low_fidelity
            vars(self)["finish"] = self.finish.model_copy(
                update={key: getattr(finishing, key) for key in ("high_fidelity", "eval_episodes")}
            )
        except SpecError as error:
            raise SpecError(*map(self._as_own, error.problems)) from None
        return self

    def _as_checked(self, path: str, dimension: Dimension, others: Values) -> Dimension:
        """With its values as a study holds them, which also tells whole numbers from others."""
        trials = (self._trained_alone({**others, path: value}) for value in extremes(dimension))
        dumps = (trial.hyperparameters.of(self.algorithm).model_dump() for trial in trials)
        values: list[Any] = [reduce(getitem, path.split("."), dump) for dump in dumps]
        if isinstance(dimension, Range):
            if isinstance(values[0], bool | list):
                raise refuse(f"space.{path}", "takes no range; list its choices")
            return Range(low=values[0], high=values[1], log=dimension.log)
        with refusing(f"space.{path}"):
            check_distinct(list(map(str, values)))
        return values

    def _as_own(self, problem: Problem) -> Problem:
        """A problem of a study made from this spec, at the field that caused it."""
        if problem.field == "algorithms":
            return Problem("algorithm", problem.message)
        path = problem.field.removeprefix(f"hyperparameters.{self.algorithm}.")
        if any(f"{searched}.".startswith(f"{path}.") for searched in self.space):
            return Problem(f"space.{path}", problem.message)
        is_own = path == "seeds" and len(set(self.seeds)) < len(self.seeds)
        finishing = path in Finish.model_fields and not is_own
        return Problem(f"finish.{path}", problem.message) if finishing else problem
