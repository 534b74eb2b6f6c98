"""A client for the REST API of MiFi Lab. It loads pandas only when asked for a table."""

from mifi_client.client import Client
from mifi_client.errors import ApiError, MifiError, Problem, StudyError, UnreachableError
from mifi_client.study import Status, Study

__all__ = [
    "ApiError",
    "Client",
    "MifiError",
    "Problem",
    "Status",
    "Study",
    "StudyError",
    "UnreachableError",
]
