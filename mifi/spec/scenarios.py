"""The fields of a spec that name scenario sets, and their checks."""

from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from mifi.core.errors import refuse
from mifi.core.scenario_sets import ScenarioSet
from mifi.core.task import BaseTask


def _read(given: object) -> ScenarioSet | None:
    if given is None or isinstance(given, ScenarioSet):
        return given
    if isinstance(given, bool) or not isinstance(given, str | int):
        raise ValueError("should be the name of a scenario set; put one like 1.5 in quotes")
    return ScenarioSet.named(str(given))


def _write(given: ScenarioSet | None) -> str | None:
    return str(given) if given else None


AnySet = Annotated[
    ScenarioSet | None,
    PlainValidator(_read, json_schema_input_type=str | None),
    PlainSerializer(_write, when_used="json"),
]


def count_flown(task: BaseTask, field: str, given: ScenarioSet | None) -> int | None:
    """How many of its scenarios the task flies, if that is known yet. Raises `SpecError`."""
    if given and not task.flies_scenario_sets():
        raise refuse(field, f"the task {task.name} flies no scenario sets")
    if not (given and given.packed):
        return None
    if not (fitted := task.fit_set(given)).scenarios:
        first = fitted.notices[0]
        reason = f"the task {task.name} can fly no scenario of {given.name}"
        raise refuse(field, f"{reason}. {first.source}: {first.text}")
    return len(fitted.scenarios)


def check_apart(
    training: ScenarioSet | None,
    evaluation: ScenarioSet | None,
    field: str = "train_scenarios",
    subject: str = "",
) -> None:
    """Refuse to judge a policy on what it has trained on."""
    if not (training and evaluation and training.packed and evaluation.packed):
        return
    if shared := evaluation.overlap(training):
        raise refuse(
            field,
            f"{subject}overlaps {len(shared):,} of the {len(evaluation.scenarios):,} evaluation "
            f"scenarios, first {shared[0].source}. A policy must be judged on scenarios that it "
            "has not trained on: make the two sets from separate files",
        )
