"""Users' own traffic: upload a BlueSky scenario, and see what a replay makes of it."""

from typing import Annotated

from fastapi import APIRouter, Query

from mifi.sector.own_traffic import OwnTraffic
from mifi.spec import BASE_VARIANT
from mifi_backend.features.traffic import files, queries
from mifi_backend.features.traffic.queries import Traffic, TrafficDetail
from mifi_backend.web.bodies import RawBody
from mifi_backend.web.dependencies import Reader, TheStore

router = APIRouter(tags=["traffic"])
_FILE_BODY = {
    "requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}
}


@router.post("/traffic", status_code=201, openapi_extra=_FILE_BODY)
def upload_traffic(
    store: TheStore,
    content: RawBody,
    connection: Reader,
    name: Annotated[str, Query(max_length=200)] = "Uploaded traffic",
) -> TrafficDetail:
    """The body is a `.scn` file. The same file twice is kept once."""
    return get_traffic(connection, files.add_traffic(store, name, content))


@router.get("/traffic")
def list_traffic(connection: Reader) -> list[Traffic]:
    """Newest first."""
    return queries.list_traffic(connection)


@router.get("/traffic/{traffic_id}")
def get_traffic(connection: Reader, traffic_id: int) -> TrafficDetail:
    return queries.read_traffic(connection, traffic_id)


@router.delete("/traffic/{traffic_id}", status_code=204)
def delete_traffic(store: TheStore, traffic_id: int) -> None:
    """With the replays that were flown on it."""
    files.delete_traffic(store, traffic_id)


@router.get("/studies/{study_id}/traffic/{traffic_id}")
def get_traffic_as_flown(
    connection: Reader, study_id: int, traffic_id: int, ownship: str, variant: str = BASE_VARIANT
) -> OwnTraffic:
    """The aircraft that a replay flies around this ownship, and what it leaves out or adjusts."""
    return queries.read_own_traffic(connection, study_id, traffic_id, ownship, variant)
