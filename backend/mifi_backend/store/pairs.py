"""Paired transfers: each run that switches, against the pure HiFi run of its seed.

The two have the same start in each episode. They may train in different jobs, so a pair is
measured as far as both have come, whenever either stores episodes.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, tuple_
from sqlmodel import col

from mifi.analysis.course import Course
from mifi.analysis.transfer import pair_transfer
from mifi.spec import StudySpec
from mifi_backend.store.records import read_courses
from mifi_backend.store.tables import PairedTransfer, Run
from mifi_backend.store.transfers import cut_back, read_rewards, read_transfers, write_transfers

_FAMILY = col(Run.algorithm), col(Run.seed)
_RELATED = select(*_FAMILY, col(Run.variant), col(Run.id), col(Run.lofi_percent)).where(
    col(Run.study_id)
    == select(col(Run.study_id)).filter_by(id=bindparam("any_id")).scalar_subquery(),
    tuple_(*_FAMILY).in_(select(*_FAMILY).where(col(Run.id).in_(bindparam("ids", expanding=True)))),
)


class _Pair(NamedTuple):
    pure_id: int
    course: Course
    """It ends with the run that has fewer episodes."""
    episodes: int
    """Those that both runs have stored."""


def extend(connection: Connection, spec: StudySpec, courses: Mapping[int, Course]) -> None:
    """Call once these runs' new episodes are in the database."""
    pairs = _pairs(connection, spec, courses)
    earlier, measured = read_transfers(connection, pairs, PairedTransfer), {}
    for run_id, pair in pairs.items():
        own, pure = (partial(read_rewards, connection, id_) for id_ in (run_id, pair.pure_id))
        transfer = pair_transfer(pair.course, own, pure, pair.episodes, earlier.get(run_id))
        if transfer and transfer != earlier.get(run_id):
            measured[run_id] = transfer
    write_transfers(connection, measured, PairedTransfer)


def rewind(connection: Connection, spec: StudySpec, courses: Mapping[int, Course]) -> None:
    """Call when these runs have been cut back to these courses."""
    pairs = _pairs(connection, spec, courses)
    shared = {run_id: pair.course for run_id, pair in pairs.items()}
    episodes = {run_id: pair.episodes for run_id, pair in pairs.items()}
    cut_back(connection, shared, episodes, PairedTransfer)
    extend(connection, spec, courses)  # a smaller budget may make a window whole, or end a recovery


def _pairs(
    connection: Connection, spec: StudySpec, changed: Mapping[int, Course]
) -> Mapping[int, _Pair]:
    """Those that have any of these runs on either side, by the id of the run that switches."""
    if 0 not in spec.splits or not changed:
        return {}
    runs = connection.execute(_RELATED, {"any_id": min(changed), "ids": list(changed)}).all()
    pure_ids = {run[:3]: run.id for run in runs if run.lofi_percent == 0}
    partners = {
        run.id: pure_id
        for run in runs
        for owner in [spec.pure_hifi_owners.get((run.algorithm, run.variant), run.variant)]
        if run.lofi_percent and owner
        if (pure_id := pure_ids.get((run.algorithm, run.seed, owner)))
        if run.id in changed or pure_id in changed
    }
    needed = {*partners, *partners.values()} - changed.keys()
    others = [run for run in runs if run.id in needed]
    courses = {**changed, **(read_courses(connection, spec, others) if others else {})}
    return {
        run_id: _Pair(
            pure_id,
            replace(own, episodes=pure.episodes) if pure.episodes < own.episodes else own,
            min(own.record.episodes, pure.record.episodes),
        )
        for run_id, pure_id in partners.items()
        for own, pure in [(courses[run_id], courses[pure_id])]
    }
