"""Users' own traffic: BlueSky scenario files, which any study's policies can fly."""

from contextlib import suppress
from functools import lru_cache
from hashlib import sha256

from sqlalchemy import delete, func
from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, col, select

from mifi.core.errors import refuse, refusing
from mifi.core.fields import check_name
from mifi.formats.scenario_reader import read_scenario
from mifi.sector.own_traffic import OwnTraffic, ScenarioError, ScenarioFile, arrange
from mifi.spec import Task
from mifi_backend.queue.folders import replay_folder
from mifi_backend.store import Store, trash
from mifi_backend.store.database import now
from mifi_backend.store.errors import ConflictError, NotFoundError
from mifi_backend.store.flight_tables import TrafficFile
from mifi_backend.store.studies import MAX_ID, lock_study
from mifi_backend.store.tables import Job

MAX_TRAFFIC_FILES = 200


def add_traffic(store: Store, name: str, content: bytes) -> int:
    """The same bytes twice are one file. Raises `SpecError`, naming the line, for a bad one."""
    with refusing("name"):
        name = check_name(name)
    aircraft, digest = len(parse(content).aircraft), sha256(content).hexdigest()
    with store.write() as session:
        known = select(TrafficFile.id).where(TrafficFile.digest == digest)
        if session.exec(known).first() is None:
            if session.exec(select(func.count(col(TrafficFile.id)))).one() >= MAX_TRAFFIC_FILES:
                raise ConflictError(f"At most {MAX_TRAFFIC_FILES} files are kept: delete one.")
            row = TrafficFile(
                name=name,
                digest=digest,
                aircraft=aircraft,
                created_at=now(session.connection()),
                content=content,
            )
            with suppress(IntegrityError), session.begin_nested():  # uploaded twice at once
                session.add(row)
        return session.exec(known).one()


def delete_traffic(store: Store, traffic_id: int) -> None:
    """With every replay that was flown on it."""
    with store.write() as session:
        row = traffic_file(session, traffic_id)
        on_it = col(Job.key).startswith(replay_key_prefix(traffic_id))
        discarded = []
        for study_id in sorted(session.exec(select(Job.study_id).where(on_it).distinct())):
            with suppress(NotFoundError):  # deleted meanwhile, and its replays with it
                folder = replay_folder(lock_study(session, study_id), traffic_id)
                discarded.append(trash.discard(session, store, folder))
        session.exec(delete(Job).where(on_it))
        session.delete(row)
    for item in discarded:
        trash.empty(store, item)


def replay_key_prefix(traffic_id: int) -> str:
    return f"traffic:{traffic_id}:"


def traffic_file(session: Session, traffic_id: int) -> TrafficFile:
    if 0 < traffic_id <= MAX_ID and (row := session.get(TrafficFile, traffic_id)):
        return row
    raise NotFoundError(f"There is no traffic file {traffic_id}.")


def own_traffic(session: Session, traffic_id: int, ownship: str, task: Task) -> OwnTraffic:
    try:
        return arrange(parse(traffic_file(session, traffic_id).content), ownship, task)
    except ScenarioError as error:
        raise refuse("ownship", str(error)) from None


@lru_cache(4)  # a page that is open on a file asks again at each change of its study
def parse(content: bytes) -> ScenarioFile:
    try:
        return read_scenario(content)
    except ScenarioError as error:
        raise refuse("", str(error)) from None
