"""A spec's `task` and simulators: read by the task's name, and described once they are checked."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, Self

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    SerializationInfo,
    TypeAdapter,
)

from mifi.core.errors import SpecError, refuse, validated
from mifi.core.fields import SimulatorName, fold_keys, lower
from mifi.core.numerals import with_numbers
from mifi.core.plugins import HOW_TO_LIST
from mifi.core.registry import TASKS
from mifi.core.scenario_sets import Fitted, ScenarioSet, SetReport, WrittenScenario
from mifi.core.simulator import Simulator
from mifi.core.task import BaseTask, TaskDescription
from mifi.spec.base import LaunchableSpec
from mifi.spec.limits import MAX_RUNGS
from mifi.spec.merging import SIMULATOR_FIELDS, merge, nest
from mifi.spec.variants import BASE_VARIANT
from mifi.tasks import BUILT_IN_NAMES, DEFAULT_TASK, BuiltInTask

if TYPE_CHECKING:
    from mifi.spec.study import StudySpec

InspectLearner = Callable[["StudySpec", str], dict[str, Any]]
"""Tries an algorithm of a spec without variants, and gives its hyperparameters in full."""
Descriptions = Mapping[str, TaskDescription]
"""What a worker found on opening each variant's task, by variant."""
MAX_NOTICES = 20_000
_NAMING_SIMULATORS = {*SIMULATOR_FIELDS, "finish"}
_STORED_DESCRIPTIONS = TypeAdapter(dict[str, TaskDescription])


class PluginTask(BaseTask):
    """A plug-in's task, with any settings. A worker checks them before the study begins."""

    # It stands in wherever the plug-in is not loaded, as in the API server.
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    name: str = Field(
        min_length=1, max_length=200, json_schema_extra={"not": {"enum": [*BUILT_IN_NAMES]}}
    )
    """The name that the plug-in registers."""

    def spaces(self, simulator: Simulator) -> NoReturn:
        known = f"should be one of {', '.join(TASKS)} (got {self.name!r:.60})"
        raise refuse("task.name", f"{known}; {HOW_TO_LIST}")

    def make_batch(self, simulator: Simulator, size: int) -> NoReturn:
        self.spaces(simulator)

    def fit_scenario(self, written: WrittenScenario) -> Fitted:
        """All count as flown, until the check has asked the real task."""
        return Fitted(written.value)


@dataclass(frozen=True)
class TaskInUse:
    """What one variant opens."""

    task: BaseTask
    simulators: Mapping[str, Simulator]
    """By the field that names each. Policies are judged by the last."""

    @property
    def needs_plugins(self) -> bool:
        return any(map(self.task.needs_plugins, self.simulators.values()))


class TaskSpec(LaunchableSpec):
    """A spec that trains on a task, which may have to be opened before it is known."""

    _descriptions: Descriptions = PrivateAttr({})

    def model_post_init(self, context: Descriptions | None, /) -> None:
        self._descriptions = context or {}

    @property
    @abstractmethod
    def tasks_in_use(self) -> dict[str, TaskInUse]:
        """By variant."""

    @property
    def learners_of_plugins(self) -> list[str]:
        """The algorithms that are a plug-in's, or have a plug-in's feature extractor."""
        return []

    def with_learners_inspected(self, inspect: InspectLearner) -> Self:
        """With all that their classes add to the hyperparameters. Raises `SpecError`."""
        return self

    @property
    def descriptions(self) -> Descriptions:
        """Empty until the spec has been `described`."""
        return self._descriptions

    @property
    def needs_plugins(self) -> bool:
        """Whether it may name code that only a process with the plug-ins knows."""
        return self.task_needs_plugins or bool(self.learners_of_plugins)

    @property
    def task_needs_plugins(self) -> bool:
        return any(use.needs_plugins for use in self.tasks_in_use.values())

    @property
    def needs_check(self) -> bool:
        """Whether `check_spec` has yet to see it. Until then, its description is a guess."""
        return not self._descriptions and self.needs_plugins

    def essentials(self) -> dict[str, Any]:
        if self.tasks_in_use[BASE_VARIANT].task.default_simulators:
            return super().essentials()
        # Its own may be named as the sector's defaults are.
        return super().essentials() | self.model_dump(mode="json", include=_NAMING_SIMULATORS)

    def described(self, descriptions: Descriptions) -> Self:
        """This spec, checked against what was found on opening its tasks. Raises `SpecError`."""
        return self._made_again(self.scenario_sets, descriptions)

    def with_scenario_sets(self, sets: Mapping[str, ScenarioSet]) -> Self:
        return self._made_again(sets, self._descriptions) if sets else self

    def scenario_reports(self) -> dict[str, SetReport]:
        task = self.tasks_in_use[BASE_VARIANT].task
        return {field: report_on(task, given) for field, given in self.scenario_sets.items()}

    def changed(self, fields: Mapping[str, Any]) -> Self:
        """With these fields replaced whole, and checked. Raises `SpecError`."""
        return self._made_again(self.scenario_sets, self._descriptions, **fields)

    def _made_again(
        self, sets: Mapping[str, ScenarioSet], descriptions: Descriptions, **fields: Any
    ) -> Self:
        values = self.model_dump(mode="json") | fields  # in which a set is only named
        for path, given in sets.items():
            values = merge(values, nest(path, given))
        return validated(type(self), values, context=descriptions)


def report_on(task: BaseTask, given: ScenarioSet) -> SetReport:
    """Say which of a set's scenarios the task flies, and all that is not flown as written."""
    fitted = task.fit_set(given)
    notices = sorted([*given.notices, *fitted.notices], key=lambda notice: not notice.left_out)
    return SetReport(
        task=task.name,
        checked=not isinstance(task, PluginTask),
        size=len(given.scenarios),
        flown=[written.source for written in fitted.written],
        notices=notices[:MAX_NOTICES],
        unlisted=len(notices[MAX_NOTICES:]),
    )


def write_descriptions(descriptions: Descriptions) -> dict[str, Any]:
    """As values that JSON can hold."""
    values: dict[str, Any] = _STORED_DESCRIPTIONS.dump_python(dict(descriptions), mode="json")
    return values


def read_descriptions(stored: Mapping[str, Any] | None) -> Descriptions:
    """From `write_descriptions`."""
    return _STORED_DESCRIPTIONS.validate_python(stored or {})


def read_task(given: object) -> BaseTask:
    """From its settings, of which `name` chooses the task."""
    if isinstance(given, BaseTask):
        return given
    if not isinstance(given, Mapping | None):
        raise ValueError("should be the task's settings, such as {name: sector}")
    settings = with_numbers(fold_keys(given or {}))
    name = lower(settings.get("name", DEFAULT_TASK.name))
    model = TASKS.get(name, PluginTask) if isinstance(name, str) else PluginTask
    return validated(model, settings | {"name": name})


def settle_simulator(task: BaseTask, field: str, simulator: Simulator) -> Simulator:
    """As the task would have it stored. Raises `SpecError`."""
    if not simulator.varies:
        return _checked_simulator(task, field, simulator)
    if field.endswith("high_fidelity"):
        reason = "should name a simulator without randomise or calibrate, which are for LoFi"
        raise refuse(field, reason)
    ranges = {"randomise": simulator.randomise, "calibrate": simulator.calibrate}
    plain = _checked_simulator(task, field, simulator.with_values({}))
    for key, by_name in ranges.items():
        for name, within in by_name.items():
            for end in within.at([0, 1]).tolist():
                _checked_simulator(task, f"{field}.{key}.{name}", plain.with_values({name: end}))
    return plain.model_copy(update=ranges)


def _checked_simulator(task: BaseTask, field: str, simulator: Simulator) -> Simulator:
    try:
        return task.check_simulator(simulator)
    except SpecError:
        raise
    except ValueError as error:
        raise refuse(field, str(error)) from None


def _write_task(task: BaseTask, info: SerializationInfo) -> dict[str, Any]:
    settings = task.model_dump(mode=info.mode, exclude_defaults=info.exclude_defaults)
    return settings if task.name == DEFAULT_TASK.name else {"name": task.name} | settings


def _read_simulator(given: object) -> Simulator:
    return validated(Simulator, given)


def _read_ladder(given: object) -> Simulator | tuple[Simulator, ...]:
    if not isinstance(given, list | tuple):
        return _read_simulator(given)
    if not 0 < len(given) <= MAX_RUNGS:
        raise ValueError(f"a ladder should have from 1 to {MAX_RUNGS} simulators")
    rungs = tuple(map(_read_simulator, given))
    return rungs if len(rungs) > 1 else rungs[0]


def _write_ladder(given: Simulator | tuple[Simulator, ...]) -> Any:
    return [rung.model_dump() for rung in given] if isinstance(given, tuple) else given.model_dump()


# In the JSON Schema, the sector's form comes first.
AnyTask = Annotated[
    BaseTask,
    PlainValidator(read_task, json_schema_input_type=BuiltInTask | PluginTask),
    PlainSerializer(_write_task),
]
_Written = SimulatorName | str | Simulator
AnySimulator = Annotated[
    Simulator,
    PlainValidator(_read_simulator, json_schema_input_type=_Written),
    PlainSerializer(Simulator.model_dump, return_type=Any),
]
SimulatorOrLadder = Annotated[
    Simulator | tuple[Simulator, ...],
    PlainValidator(_read_ladder, json_schema_input_type=_Written | list[_Written]),
    PlainSerializer(_write_ladder),
]
