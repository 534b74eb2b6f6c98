"""Uploaded scenario files, and what is in them."""

from datetime import datetime

from sqlalchemy import Connection, select
from sqlmodel import Session, col

from mifi.core.errors import refuse
from mifi.sector.own_traffic import Aircraft, OwnTraffic, Remark
from mifi.sector.task import Task
from mifi_backend.features.traffic.files import own_traffic, parse, traffic_file
from mifi_backend.results.models import View
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.store.flight_tables import TrafficFile
from mifi_backend.store.tables import Study


class Traffic(View):
    id: int
    name: str
    aircraft_count: int
    created_at: datetime


class TrafficDetail(Traffic):
    aircraft: list[Aircraft]
    sector_deg: list[tuple[float, float]]
    unused: list[Remark]
    """The commands that no replay follows, each with the reason."""


def list_traffic(connection: Connection) -> list[Traffic]:
    file = TrafficFile
    columns = select(col(file.id), col(file.name), col(file.aircraft), col(file.created_at))
    return [
        Traffic(id=row.id, name=row.name, aircraft_count=row.aircraft, created_at=row.created_at)
        for row in connection.execute(columns.order_by(col(file.id).desc()))
    ]


def read_traffic(connection: Connection, traffic_id: int) -> TrafficDetail:
    with Session(connection) as session:
        row = traffic_file(session, traffic_id)
    return TrafficDetail(
        **row.model_dump(include={"id", "name", "created_at"}),
        aircraft_count=row.aircraft,
        **{name: value for name, value in parse(row.content) if name != "version"},
    )


def read_own_traffic(
    connection: Connection, study_id: int, traffic_id: int, ownship: str, variant: str
) -> OwnTraffic:
    spec = spec_of(row_of(connection, Study, study_id))
    if variant not in spec.variant_names:
        raise refuse("variant", f"should be one of {', '.join(spec.variant_names)}")
    with Session(connection) as session:
        return own_traffic(session, traffic_id, ownship, Task.of(spec.variant(variant).task))
