"""Scenario sets by name, and each study's own copy. Any change to a table needs a migration."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import JSON, Connection, insert, select, update
from sqlmodel import Field, SQLModel, col

from mifi.core.errors import refuse
from mifi.core.scenario_sets import ScenarioSet, SetReport
from mifi.spec.base import BaseSpec
from mifi.spec.fitting import sources_of
from mifi.spec.scenarios import check_apart
from mifi_backend.store.columns import owner
from mifi_backend.store.policy_tables import InitialWeights
from mifi_backend.store.tables import Run

Spec = TypeVar("Spec", bound=BaseSpec)
_NAMES_SHOWN = 10


class NamedSet(SQLModel, table=True):
    __tablename__ = "scenario_set"

    name: str = Field(primary_key=True)
    digest: str
    size: int
    flown: dict[str, Any] = Field(sa_type=JSON)
    """By task, how many of its scenarios that flies."""
    created_at: datetime
    reports: list[dict[str, Any]] = Field(sa_type=JSON)
    content: bytes


class StudySet(SQLModel, table=True):
    """No change to the set of that name reaches it, and it goes with its study."""

    __tablename__ = "study_scenario_set"

    study_id: int = owner("study", primary_key=True)
    field: str = Field(primary_key=True)
    """Of the spec."""
    digest: str
    report: dict[str, Any] = Field(sa_type=JSON)
    content: bytes


def holding_sets(connection: Connection, spec: Spec) -> Spec:
    """With each set that it names pinned to its content, which it then holds."""
    named = spec.scenario_sets.items()
    return spec.with_scenario_sets({f: _find(connection, f, given) for f, given in named})


def with_stored_sets(connection: Connection, spec: Spec) -> Spec:
    """As `holding_sets`, for a spec that is to be launched. Raises `SpecError`."""
    spec = holding_sets(connection, spec)
    if evaluation := spec.scenario_sets.get("eval_scenarios"):
        for run_id, training in _trained_on(connection, set(sources_of(spec).values())):
            subject = f"the weights come from run {run_id}, whose training set "
            check_apart(training, evaluation, "init_from", subject)
    return spec


def keep_sets(connection: Connection, study_id: int, spec: BaseSpec) -> None:
    """Give a new study its copies. `spec` holds its sets."""
    for field, report in spec.scenario_reports().items():
        given = spec.scenario_sets[field]
        row = {"study_id": study_id, "field": field, "digest": given.digest}
        connection.execute(
            insert(StudySet), row | {"report": report.model_dump(), "content": given.held()}
        )


def replace_reports(
    connection: Connection, study_id: int, reports: Mapping[str, SetReport]
) -> None:
    """With those of a worker that knows the study's task."""
    for field, report in reports.items():
        own = update(StudySet).filter_by(study_id=study_id, field=field)
        connection.execute(own.values(report=report.model_dump()))


def _trained_on(connection: Connection, run_ids: set[int]) -> Iterator[tuple[int, ScenarioSet]]:
    """The training sets of these runs and of those that they began from, if they are still here."""
    waiting = list(run_ids)
    while waiting:
        owner_of = select(col(Run.study_id)).filter_by(id=(run_id := waiting.pop()))
        study_id = connection.scalar(owner_of)
        own = select(col(StudySet.digest), col(StudySet.content)).filter_by(study_id=study_id)
        for digest, content in connection.execute(own.filter_by(field="train_scenarios")):
            yield run_id, ScenarioSet("training", digest, content)
        earlier = select(col(InitialWeights.init_from)).filter_by(study_id=study_id)
        waiting += set(connection.scalars(earlier)) - run_ids
        run_ids = run_ids | set(waiting)


def _find(connection: Connection, field: str, given: ScenarioSet) -> ScenarioSet:
    if given.packed:
        return given
    lookups: list[tuple[type[NamedSet | StudySet], dict[str, Any]]] = [
        (NamedSet, {"name": given.name} | ({"digest": given.digest} if given.digest else {}))
    ]
    if given.digest:
        lookups += [(table, {"digest": given.digest}) for table in (StudySet, NamedSet)]
    for table, where in lookups:
        wanted = select(col(table.digest), col(table.content)).filter_by(**where).limit(1)
        if row := connection.execute(wanted).first():
            return ScenarioSet(given.name, row.digest, row.content)
    newest = select(col(NamedSet.name)).order_by(col(NamedSet.created_at).desc())
    names = connection.scalars(newest.limit(_NAMES_SHOWN)).all()
    known = f"The stored ones include {', '.join(names)}. " if names else ""
    if given.name in names:
        known = f"For the set that now has this name, give {given.name} alone. "
    advice = "Add one on the Scenarios page, or with: mifi scenarios add FILE --name NAME"
    raise refuse(field, f"there is no scenario set {given}. {known}{advice}")
