"""Paired transfers: each run that switches, against the pure HiFi run of its seed.

The two fly the same scenario in each episode. They may train in different jobs, so a pair is
measured as far as both have come, whenever either stores episodes.
"""

from collections.abc import Collection, Mapping
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import Connection, and_, or_, select
from sqlalchemy.orm import aliased
from sqlmodel import col

from mifi.analysis.course import Course, planned_course
from mifi.analysis.transfer import pair_transfer
from mifi.spec import StudySpec
from mifi_backend.store.tables import PairedTransfer, Run
from mifi_backend.store.transfers import cut_back, read_rewards, read_transfers, write_transfers


class _Pair(NamedTuple):
    pure_id: int
    course: Course
    episodes: int
    """Those that both runs have stored."""


def extend(connection: Connection, spec: StudySpec, run_ids: Collection[int]) -> None:
    """Call once these runs' new episodes, and their counts, are in the database."""
    pairs = _pairs(connection, spec, run_ids)
    earlier, measured = read_transfers(connection, pairs, PairedTransfer), {}
    for run_id, pair in pairs.items():
        own, pure = (partial(read_rewards, connection, id_) for id_ in (run_id, pair.pure_id))
        transfer = pair_transfer(pair.course, own, pure, pair.episodes, earlier.get(run_id))
        if transfer and transfer != earlier.get(run_id):
            measured[run_id] = transfer
    write_transfers(connection, measured, PairedTransfer)


def rewind(connection: Connection, spec: StudySpec, run_ids: Collection[int]) -> None:
    """Call once the database has these runs' lowered counts of episodes."""
    pairs = _pairs(connection, spec, run_ids)
    courses = {run_id: pair.course for run_id, pair in pairs.items()}
    episodes = {run_id: pair.episodes for run_id, pair in pairs.items()}
    cut_back(connection, courses, episodes, PairedTransfer)


_PURE = aliased(Run)
_SAME = ("study_id", "algorithm", "seed", "variant")
_PAIRS = (
    select(col(Run.id), col(Run.lofi_percent), col(Run.variant), col(Run.episodes))
    .add_columns(col(_PURE.id), col(_PURE.episodes))
    .join(_PURE, and_(*(getattr(_PURE, name) == getattr(Run, name) for name in _SAME)))
    .where(col(_PURE.lofi_percent) == 0)
)


def _pairs(connection: Connection, spec: StudySpec, ids: Collection[int]) -> Mapping[int, _Pair]:
    """Those that have any of these runs on either side, by the id of the run that switches."""
    study_id = select(col(Run.study_id)).filter_by(id=min(ids, default=0)).scalar_subquery()
    involved = col(Run.study_id) == study_id, or_(col(Run.id).in_(ids), col(_PURE.id).in_(ids))
    rows, course_of = (
        connection.execute(_PAIRS.where(*involved)),
        cache(partial(planned_course, spec)),
    )
    return {
        run_id: _Pair(pure_id, course, min(episodes, pure_episodes))
        for run_id, percent, variant, episodes, pure_id, pure_episodes in rows
        if (course := course_of(percent, variant)).switch
    }
