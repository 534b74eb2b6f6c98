"""A curriculum study's spec, and the runs it expands into."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from mifi.spec.errors import refuse
from mifi.spec.fields import (
    ALGORITHMS,
    ANY_CASE,
    ONE_OR_MANY,
    Algorithm,
    Count,
    Number,
    SimulatorName,
    SpecModel,
    upper,
)
from mifi.spec.hyperparameters import SB3_ONLY, Hyperparameters, OffPolicy, OnPolicy
from mifi.spec.task import Task

MAX_RUNS = 5000
MAX_TOTAL_STEPS = 1_000_000_000
MAX_ENVS = 4096
MAX_EVAL_EPISODES = 100_000
MAX_ROLLOUT_STEPS = 10_000_000
MAX_SEED = 2**31 - 1
BASE_VARIANT = "base"


@dataclass(frozen=True)
class RunSpec:
    """One policy to train. The rest of its settings are the study's."""

    algorithm: Algorithm
    lofi_percent: float
    seed: int
    variant: str = BASE_VARIANT


def check_name(name: str) -> str:
    if not name.strip() or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise ValueError("should be one line of visible text")
    return name.strip()


def check_distinct(values: list[Any]) -> None:
    for value, count in Counter(values).most_common(1):
        if count > 1:
            raise ValueError(f"{value} is listed more than once")


class StudySpec(SpecModel):
    """Every default is the mixed-fidelity paper's protocol."""

    kind: Annotated[Literal["curriculum"], ANY_CASE] = "curriculum"
    """The kind of study. A preset, or the YAML, chooses another."""
    name: str = Field("Untitled study", min_length=1, max_length=200, coerce_numbers_to_str=True)
    """Shown in lists and figures."""
    algorithms: Annotated[list[Annotated[Algorithm, BeforeValidator(upper)]], ONE_OR_MANY] = Field(
        list(ALGORITHMS), min_length=1, max_length=100
    )
    """Each is trained at every split and seed."""
    lofi_percent: Annotated[list[Annotated[Number, Field(ge=0, le=100)]], ONE_OR_MANY] = Field(
        [0, 20, 40, 60, 80, 100], min_length=1, max_length=101
    )
    """The splits: shares of the budget spent in the low-fidelity simulator before the switch."""
    seeds: Annotated[list[Annotated[Count, Field(ge=0, le=MAX_SEED)]], ONE_OR_MANY] = Field(
        [42, 43, 44, 45, 46, 47, 48], min_length=1, max_length=MAX_RUNS
    )
    """A seed fixes a run's first weights, scenarios and random draws."""
    total_steps: Count = Field(3_000_000, ge=1, le=MAX_TOTAL_STEPS)
    """Budget of each run over both simulators, rounded to whole episodes of all environments."""
    n_envs: Count = Field(1, ge=1, le=MAX_ENVS)
    """Environments per run."""
    eval_episodes: Count = Field(1000, ge=1, le=MAX_EVAL_EPISODES)
    """Evaluation scenarios, always flown in BlueSky and the same for every run."""
    engine: Annotated[Literal["cohort", "sb3"], ANY_CASE] = "cohort"
    """`cohort` trains runs side by side; `sb3` is stock Stable-Baselines3, one run at a time."""
    precision: Annotated[Literal["float32", "bfloat16", "auto"], ANY_CASE] = "float32"
    """Of the updates' matrix products. `auto` is bfloat16 where the hardware has it."""
    low_fidelity: Annotated[SimulatorName, ANY_CASE] = "lofi"
    """The simulator before the switch."""
    high_fidelity: Annotated[SimulatorName, ANY_CASE] = "bluesky"
    """The simulator after the switch. `twin` is a fast copy of BlueSky's motion on this task."""
    schedule: Annotated[Literal["switch"], ANY_CASE] = "switch"
    """How a run moves between the simulators: by one switch."""
    keep_buffer: Literal[True] = True
    """The replay buffer carries over at the switch."""
    hyperparameters: Hyperparameters = Hyperparameters()
    """By algorithm, under Stable-Baselines3's names."""
    task: Task = Task()
    """The figures of the sector task."""
    variants: dict[str, Any] = Field({})
    """Must be empty: every run is of the variant `base`."""

    @property
    def round_steps(self) -> int:
        """Steps in a round: one episode in each of a run's environments."""
        return self.n_envs * self.task.episode_steps

    @property
    def rounds(self) -> int:
        return int(self.total_steps / self.round_steps + 0.5)

    @property
    def budget_steps(self) -> int:
        """The steps that each run really takes."""
        return self.rounds * self.round_steps

    @property
    def episodes(self) -> int:
        """Training episodes of each run."""
        return self.rounds * self.n_envs

    def lofi_rounds(self, lofi_percent: float) -> int:
        return int(self.rounds * lofi_percent / 100 + 0.5)

    def runs(self) -> list[RunSpec]:
        return [RunSpec(*run) for run in product(self.algorithms, self.lofi_percent, self.seeds)]

    _check_name = field_validator("name")(check_name)

    @field_validator("algorithms", "lofi_percent", "seeds")
    @classmethod
    def _check_distinct(cls, values: list[Any], info: ValidationInfo) -> list[Any]:
        check_distinct(values)
        return sorted(values) if info.field_name == "lofi_percent" else values

    @field_validator("variants", mode="before")
    @classmethod
    def _check_no_variants(cls, variants: object) -> object:
        if variants:
            raise ValueError("are not supported; launch a study for each and compare them")
        return {}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        runs = len(self.algorithms) * len(self.lofi_percent) * len(self.seeds)
        if runs > MAX_RUNS:
            raise refuse("seeds", f"{runs:,} runs are over the limit of {MAX_RUNS:,} per study")
        if self.engine == "sb3" and self.precision == "bfloat16":
            raise refuse("precision", "bfloat16 needs engine: cohort")
        if "twin" in (self.low_fidelity, self.high_fidelity):
            self.task.check_twin_matches()
        self._check_splits()
        for algorithm in self.algorithms:
            self._check_hyperparameters(algorithm)
        return self

    def _check_splits(self) -> None:
        unit = f"a round (one episode in each environment) takes {self.round_steps:,} steps"
        if self.rounds == 0:
            raise refuse("total_steps", f"is too small: {unit}")
        taken = {0: 0.0, self.rounds: 100.0}
        for percent in self.lofi_percent:
            other = taken.setdefault(self.lofi_rounds(percent), percent)
            if other != percent:
                raise refuse(
                    "total_steps",
                    f"is too small for lofi_percent {percent:g}, which would train just as "
                    f"{other:g} does: {unit}",
                )

    def _check_hyperparameters(self, algorithm: Algorithm) -> None:
        chosen, path = self.hyperparameters.of(algorithm), f"hyperparameters.{algorithm}"
        for name, field in type(chosen).model_fields.items():
            lacking = self.engine == "cohort" and name in SB3_ONLY
            if lacking and getattr(chosen, name) != field.default:
                raise refuse(f"{path}.{name}", "the cohort engine lacks this; use engine: sb3")
        if isinstance(chosen, OffPolicy):
            period = chosen.train_freq * self.n_envs
            if (chosen.learning_starts // period + 1) * period > self.budget_steps:
                raise refuse(
                    "total_steps",
                    f"ends before {algorithm}'s first update; raise it, or lower "
                    f"{path}.learning_starts or train_freq",
                )
        if isinstance(chosen, OnPolicy):
            rollout = chosen.n_steps * self.n_envs
            if rollout > MAX_ROLLOUT_STEPS:
                raise refuse(f"{path}.n_steps", f"× n_envs is over {MAX_ROLLOUT_STEPS:,} steps")
            if rollout > self.budget_steps:
                raise refuse(
                    "total_steps",
                    f"ends before {algorithm}'s first update at step {rollout:,}; raise it, or "
                    f"lower {path}.n_steps",
                )
            if rollout == 1 and chosen.normalize_advantage:
                raise refuse(f"{path}.n_steps", "× n_envs must be 2 or more to scale advantages")
