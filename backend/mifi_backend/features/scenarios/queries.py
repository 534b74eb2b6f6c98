"""The stored scenario sets, and what tasks make of them."""

from contextlib import suppress
from datetime import datetime

from sqlalchemy import Connection, select
from sqlmodel import col

from mifi.core.scenario_sets import SetReport, check_set_name
from mifi_backend.results.models import View
from mifi_backend.results.rows import row_of
from mifi_backend.store.errors import NotFoundError
from mifi_backend.store.scenario_sets import NamedSet, StudySet
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import Study


class ListedSet(View):
    name: str
    digest: str
    """Of its scenarios. A study's spec names it as `NAME@DIGEST`."""
    size: int
    """How many scenarios it holds."""
    flown: dict[str, int | None]
    """By task, how many it flies at its default settings. Null for a plug-in's."""
    created_at: datetime

    @property
    def tasks_in_words(self) -> str:
        return ", ".join(
            task if count in (None, self.size) else f"{task} ({count:,})"
            for task, count in self.flown.items()
        )


class SetDetail(ListedSet):
    reports: list[SetReport]
    """One for each of those tasks."""


class SetOfStudy(View):
    field: str
    """Of the spec, such as `eval_scenarios`."""
    name: str
    digest: str
    report: SetReport
    """Of the study's own task."""


_LISTED = [getattr(NamedSet, name) for name in ListedSet.model_fields]


def list_sets(connection: Connection) -> list[ListedSet]:
    rows = connection.execute(select(*_LISTED).order_by(col(NamedSet.created_at).desc()))
    return [ListedSet(**row) for row in rows.mappings()]


def read_set(connection: Connection, name: str) -> SetDetail:
    check_stored(connection, name)
    rows = connection.execute(select(*_LISTED, col(NamedSet.reports)).filter_by(name=name))
    return SetDetail(**rows.mappings().one())


def check_stored(connection: Connection, name: str) -> None:
    with suppress(ValueError):  # Postgres refuses some text that no name has
        if check_set_name(name) == name and connection.scalar(
            select(col(NamedSet.name)).filter_by(name=name)
        ):
            return
    raise NotFoundError(f"There is no scenario set {name!r:.120}.")


def sets_of_study(connection: Connection, study_id: int) -> list[SetOfStudy]:
    named = stored_spec(row_of(connection, Study, study_id)).scenario_sets
    columns = select(col(StudySet.field), col(StudySet.digest), col(StudySet.report))
    rows = connection.execute(columns.filter_by(study_id=study_id).order_by(col(StudySet.field)))
    return [SetOfStudy(**row, name=named[row["field"]].name) for row in rows.mappings()]
