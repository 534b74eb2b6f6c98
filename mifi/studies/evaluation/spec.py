"""The spec of a study that trains nothing: it evaluates a model that came with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from mifi.core.errors import validated
from mifi.core.fields import Count, SpecModel, check_name
from mifi.core.scenario_sets import ScenarioSet
from mifi.core.simulator import Simulator
from mifi.spec.base import RunLabels
from mifi.spec.limits import MAX_EVAL_EPISODES
from mifi.spec.scenarios import AnySet
from mifi.spec.study import StudySpec
from mifi.spec.tasks import AnySimulator, AnyTask, TaskInUse, TaskSpec
from mifi.spec.variants import BASE_VARIANT
from mifi.studies.evaluation.normalization import Normalization
from mifi.tasks import DEFAULT_TASK

JUDGED_BY = ("task", "low_fidelity", "high_fidelity", "eval_episodes", "eval_scenarios")
"""The fields that it shares with a curriculum."""
_MODEL_COPIES = 4
"""In memory at once: the zip, its file of weights, their tensors and the policy made of them."""


@dataclass(frozen=True)
class ModelRun:
    """The study's one run. Each of its labels is None if the file does not say."""

    algorithm: Any
    seed: Any
    lofi_percent: Any = None
    variant: str = BASE_VARIANT


class Model(SpecModel):
    """What the file says of itself. The lab has measured none of it."""

    file: str
    """Its name when it was given."""
    sha256: str
    size_bytes: Annotated[int, Field(ge=0)]
    algorithm: str | None
    """Null, like the next two, if the file does not tell."""
    seed: int | None
    steps: int | None
    """SB3's `num_timesteps`."""
    sb3_version: str
    task: dict[str, JsonValue] | None
    """That it trained on, if MiFi Lab wrote the file."""


class EvaluationSpec(TaskSpec):
    """`mifi evaluate` makes one from a model and a curriculum's spec."""

    has_cells: ClassVar[bool] = True

    kind: Literal["evaluation"] = "evaluation"
    """The kind of study."""
    name: str = Field(min_length=1, max_length=200)
    """Shown in lists and figures."""
    model: Model
    normalization: Normalization | Literal["none"] | None = None
    """Of observations. Null if neither the spec nor the file says; none is then applied."""
    eval_episodes: Count = Field(1000, ge=1, le=MAX_EVAL_EPISODES)
    """Evaluation episodes."""
    eval_scenarios: AnySet = None
    """A stored scenario set to evaluate on."""
    low_fidelity: AnySimulator = Simulator(name="lofi")
    """Replays can also be flown in this simulator."""
    high_fidelity: AnySimulator = Simulator(name="bluesky")
    """The simulator that evaluates. The sector is always evaluated in BlueSky."""
    task: AnyTask = DEFAULT_TASK
    """The task's `name`, and its settings."""

    @cached_property
    def evaluated_as(self) -> StudySpec:
        """Only its fields in `JUDGED_BY` mean anything."""
        values = (
            self.model_dump(include=set(JUDGED_BY) & self.model_fields_set) | self.scenario_sets
        )
        any_task_takes = {"algorithms": ["PPO"], "lofi_percent": [0], "eval_every": 0}
        return validated(StudySpec, values | any_task_takes, context=self.descriptions)

    @property
    def tasks_in_use(self) -> dict[str, TaskInUse]:
        return self.evaluated_as.tasks_in_use

    @property
    def scenario_sets(self) -> dict[str, ScenarioSet]:
        return {"eval_scenarios": self.eval_scenarios} if self.eval_scenarios else {}

    @property
    def needs_plugins(self) -> bool:
        """Its model may name a plug-in's class, and only a worker can read the weights."""
        return True

    @property
    def normalises_observations(self) -> bool:
        return isinstance(self.normalization, Normalization)

    @property
    def notices(self) -> list[str]:
        """What a reader must know of the way in which the model was run."""
        found = []
        if self.normalization is None:
            found.append(
                "The file does not say whether the model trained under VecNormalize. It was given "
                "the task's observations as they are. If it needs them normalised, evaluate it "
                "again with `normalization` in the spec."
            )
        own, trained = self.task.model_dump(mode="json"), self.model.task or {}
        if changed := [key for key, value in trained.items() if own.get(key, value) != value]:
            settings = ", ".join(f"`task.{key}: {trained[key]!s:.60}`" for key in changed)
            found.append(f"The model was trained with other settings: {settings}.")
        return found

    def runs(self) -> list[ModelRun]:
        return [ModelRun(self.model.algorithm, self.model.seed)]

    def run_of(self, row: RunLabels) -> ModelRun:
        return self.runs()[0]

    def plan_jobs(
        self, runs: Sequence[Any], workers: int, memory_bytes: int, gpu: bool
    ) -> list[list[ModelRun]]:
        return [list(runs)]

    def job_memory_bytes(self, runs: Sequence[Any]) -> int:
        return _MODEL_COPIES * self.model.size_bytes

    def job_steps(self, runs: Sequence[Any]) -> int:
        return 0

    _check_name = field_validator("name")(check_name)

    @model_validator(mode="after")
    def _settle(self) -> Self:
        for field in ("low_fidelity", "high_fidelity", "eval_episodes"):
            vars(self)[field] = getattr(self.evaluated_as, field)
        return self
