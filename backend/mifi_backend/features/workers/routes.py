"""The workers."""

from fastapi import APIRouter

from mifi_backend.features.workers.queries import list_workers
from mifi_backend.results.models import Worker
from mifi_backend.web.dependencies import Reader

router = APIRouter(tags=["workers"])


@router.get("/workers")
def get_workers(connection: Reader) -> list[Worker]:
    """Those that are online, and those that fell silent within the last day."""
    return list_workers(connection)
