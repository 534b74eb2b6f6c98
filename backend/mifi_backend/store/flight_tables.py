"""The tables of the short worker's flights. Any change here needs a migration."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from mifi_backend.store.columns import IDS_NEVER_REUSED, owner


class Piece(SQLModel, table=True):
    """Consecutive scenarios of a baseline under way, or of a point of a stress test."""

    job_id: int = owner("job", primary_key=True)
    part: str = Field(primary_key=True)
    first_scenario: int = Field(primary_key=True)
    scenarios: bytes


class StressPoint(SQLModel, table=True):
    __tablename__ = "stress_point"

    job_id: int = owner("job", primary_key=True)
    condition: str = Field(primary_key=True)
    scenarios: bytes


class Comparison(SQLModel, table=True):
    """Two simulators under the same actions. Its job holds the request."""

    __table_args__ = IDS_NEVER_REUSED

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True)
    job_id: int = owner("job")
    result: bytes | None = None
    asked_at: datetime


class TrafficFile(SQLModel, table=True):
    """An uploaded BlueSky scenario, as it came."""

    __tablename__ = "traffic_file"
    __table_args__ = IDS_NEVER_REUSED

    id: int = Field(default=None, primary_key=True)
    name: str
    digest: str = Field(unique=True)
    aircraft: int
    created_at: datetime
    content: bytes
