"""Studies with their progress."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select
from sqlmodel import col

from mifi.spec import AnySpec, LaunchSpec, StudySpec
from mifi.spec.imported import ImportedSpec
from mifi_backend.jobs.fleet import saving_warning, waiting_reason
from mifi_backend.results.estimates import seconds_left
from mifi_backend.results.models import Progress, Study
from mifi_backend.results.rows import row_of
from mifi_backend.store import tables
from mifi_backend.store.specs import launchable_spec, stored_spec
from mifi_backend.store.tables import ENDED, Run, State

_Tally = Row[int, State, str, int, int]


def list_studies(connection: Connection) -> list[Study]:
    """Newest first."""
    rows = connection.execute(select(tables.Study).order_by(col(tables.Study.id).desc())).all()
    tallies = _tallies(connection)
    return [_study(connection, row, tallies[row.id]) for row in rows]


def read_study(connection: Connection, study_id: int) -> Study:
    row = row_of(connection, tables.Study, study_id)
    return _study(connection, row, _tallies(connection, col(Run.study_id) == study_id)[study_id])


def launched_spec(connection: Connection, study_id: int) -> LaunchSpec:
    return launchable_spec(row_of(connection, tables.Study, study_id))


def _tallies(connection: Connection, *where: ColumnElement[bool]) -> dict[int, list[_Tally]]:
    """By study, the runs and episodes in each state and variant."""
    keys = col(Run.study_id), col(Run.state), col(Run.variant)
    sums = func.count().label("runs"), func.sum(Run.episodes).label("episodes")
    tallies: dict[int, list[_Tally]] = defaultdict(list)
    for row in connection.execute(select(*keys, *sums).where(*where).group_by(*keys)):
        tallies[row.study_id].append(row)
    return tallies


def _study(connection: Connection, row: Row[Any], tally: Sequence[_Tally]) -> Study:
    spec = stored_spec(row)
    runs, episodes = sum(t.runs for t in tally), sum(t.episodes for t in tally)
    expected = sum(_expected_episodes(spec, row.state, t) for t in tally)
    active = row.state in (State.QUEUED, State.RUNNING)
    reason = waiting_reason(connection, row.id) if active else None
    timed = row.state == State.RUNNING and reason is None
    warning = saving_warning(connection, row.id) if timed else None
    return Study(
        id=row.id,
        name=row.name,
        state=row.state,
        pausing=row.pause_requested and active,
        failure=row.failure,
        waiting_for_worker=reason is not None,
        waiting_reason=reason,
        warning=warning,
        created_at=row.created_at,
        revision=row.revision,
        budget_steps=spec.budget_steps if isinstance(spec, StudySpec) else None,
        progress=Progress(
            fraction=episodes / max(expected, 1),
            runs=runs,
            runs_by_state=sum((Counter({t.state: t.runs}) for t in tally), Counter()),
            episodes=episodes,
            total_episodes=expected,
            wall_seconds=row.wall_seconds,
            seconds_left=seconds_left(connection, row.id) if timed else None,
        ),
        spec=spec,
    )


def _expected_episodes(spec: AnySpec, state: State, tally: _Tally) -> int:
    """Abandoned runs count for what they have while the study goes on, and always in a search."""
    counts_as_is = tally.state in ENDED and (state not in ENDED or spec.kind == "search")
    if counts_as_is or isinstance(spec, ImportedSpec):
        return int(tally.episodes)
    own = spec.variant(tally.variant) if isinstance(spec, StudySpec) else spec
    return int(tally.runs) * own.episodes
