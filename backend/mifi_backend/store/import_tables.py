"""The tables of studies that came from elsewhere. Any change here needs a migration."""

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel

from mifi_backend.store.columns import owner


class StudyOrigin(SQLModel, table=True):
    """Of a study that was imported, from logs or from an archive."""

    __tablename__ = "study_origin"

    study_id: int = owner("study", primary_key=True)
    fingerprint: str = Field(unique=True)
    """Of its content, so that it is imported once."""
    sketch: list[float] = Field(default_factory=list, sa_type=JSON)
    """Of its rewards, by which a copy with fewer digits is known too."""
    source: str
    """The name of the file or folder."""
    notices: list[str] = Field(default_factory=list, sa_type=JSON)
    skipped: list[dict[str, str]] = Field(default_factory=list, sa_type=JSON)
    """The `file` and `reason` of each file that was not used."""


class ImportedRun(SQLModel, table=True):
    """What else its logs say of a run that was read from them."""

    __tablename__ = "imported_run"

    run_id: int = owner("run", primary_key=True)
    train_seconds: float | None = None
    """As the other tool measured it, over all phases."""
    files: list[str] = Field(default_factory=list, sa_type=JSON)
    marks: bytes = b""
    """Its `time_milestones`, if each episode was timed."""
