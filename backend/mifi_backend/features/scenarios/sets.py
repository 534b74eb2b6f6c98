"""Adding, renaming and removing scenario sets. None of these changes a study."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from sqlalchemy import Connection, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlmodel import col

from mifi.core.errors import refuse, refusing, validated
from mifi.core.fields import ANY_CASE, check_name
from mifi.core.registry import TASKS
from mifi.core.scenario_sets import ScenarioSet, SetReport, check_set_name
from mifi.formats.cutting import Cutting
from mifi.formats.scenario_sets import read_files
from mifi.formats.sources import SourceFile
from mifi.spec.tasks import read_task, report_on
from mifi.tasks import BUILT_IN_NAMES
from mifi_backend.features.scenarios.queries import check_stored
from mifi_backend.store import Store
from mifi_backend.store.database import now
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.scenario_sets import NamedSet

MAX_SETS = 200
SetName = Annotated[str, AfterValidator(check_set_name)]
_TaskName = Annotated[str, Field(max_length=200), AfterValidator(check_name), ANY_CASE]


class SetOptions(Cutting):
    name: SetName
    """By which a spec names it."""
    task: _TaskName | None = None
    """The one that it is for. By default, a built-in task must be able to fly some of it."""
    replace: bool = False
    """Give the name to this set, if another has it. Studies keep the set that they began with."""


def parse_options(given: Mapping[str, object]) -> SetOptions:
    return validated(SetOptions, {k: v for k, v in given.items() if v is not None})


def add_set(store: Store, files: Sequence[SourceFile], options: SetOptions) -> None:
    """The same scenarios under the same name again are no conflict."""
    given = read_files(files, options.name, options)
    reports = _reports(given, options.task)
    try:
        with store.write() as session:
            connection = session.connection()
            known = select(col(NamedSet.digest)).filter_by(name=given.name)
            if connection.scalar(known) not in (None, given.digest) and not options.replace:
                raise _taken(given.name, "Choose another name, or ask to replace it.")
            connection.execute(delete(NamedSet).filter_by(name=given.name))
            if connection.execute(select(func.count(col(NamedSet.name)))).scalar_one() >= MAX_SETS:
                raise ConflictError(f"At most {MAX_SETS} scenario sets are kept: remove one.")
            _insert(connection, given, reports)
    except IntegrityError:
        raise _taken(given.name, "It was added a moment ago.") from None


def name_if_free(connection: Connection, given: ScenarioSet, report: SetReport) -> None:
    """Offer a set that came with an archive to new studies too."""
    names = connection.scalars(select(col(NamedSet.name))).all()
    if given.name not in names and len(names) < MAX_SETS:
        _insert(connection, given, [report])


def rename_set(store: Store, name: str, new_name: str) -> None:
    with refusing("name"):
        new_name = check_set_name(new_name)
    try:
        with store.write() as session:
            check_stored(session.connection(), name)
            session.exec(update(NamedSet).filter_by(name=name).values(name=new_name))
    except IntegrityError:
        raise _taken(new_name, "Choose another name.") from None


def remove_set(store: Store, name: str) -> None:
    with store.write(urgent=True) as session:
        check_stored(session.connection(), name)
        session.exec(delete(NamedSet).filter_by(name=name))


def _reports(given: ScenarioSet, task: str | None) -> list[SetReport]:
    """Of the tasks, at their default settings, that fly any of it."""
    names = [task] if task else BUILT_IN_NAMES
    able = [name for name in names if name not in TASKS or TASKS[name].flies_scenario_sets()]
    if not able:
        raise refuse("task", f"the task {task} flies no scenario sets")
    tasks = [read_task({"name": name}) for name in able]
    reports = [report_on(each, given) for each in tasks]
    if not any(report.flown for report in reports):
        reasons = [f"As {t.name}: {t.fit_set(given).notices[0]}" for t in tasks]
        advice = [] if task else ["If they are for a plug-in's task, name that as `task`."]
        raise refuse("", "\n".join(["none of these scenarios can be flown.", *reasons, *advice]))
    return [report for report in reports if report.flown]


def _insert(connection: Connection, given: ScenarioSet, reports: Sequence[SetReport]) -> None:
    row: dict[str, Any] = {
        "name": given.name,
        "digest": given.digest,
        "size": len(given.scenarios),
        "flown": {each.task: len(each.flown) if each.checked else None for each in reports},
        "created_at": now(connection),
        "reports": [report.model_dump() for report in reports],
        "content": given.held(),
    }
    connection.execute(insert(NamedSet), row)


def _taken(name: str, advice: str) -> ConflictError:
    return ConflictError(f"Another scenario set is named {name}. {advice}")
