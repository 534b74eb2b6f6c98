"""What a supervisor tells each worker that it starts."""

from pydantic import BaseModel

from mifi_backend.store.tables import Queue

STOP_SECONDS = 300
"""How long a worker that is told to stop may take to reach an episode boundary and checkpoint."""


class Slot(BaseModel):
    queue: Queue
    index: int = 0
    siblings: int = 1
    study_id: int | None = None
    """Take only this study's jobs."""
    quiet: bool = False
