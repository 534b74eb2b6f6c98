"""The tables of studies that came from elsewhere. Any change here needs a migration."""

from sqlalchemy import JSON, BigInteger
from sqlmodel import Field, SQLModel


class StudyOrigin(SQLModel, table=True):
    """Of a study that was imported, from logs or from an archive."""

    __tablename__ = "study_origin"

    study_id: int = Field(foreign_key="study.id", ondelete="CASCADE", primary_key=True)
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
    """What a spec would say of a run that was read from logs. What they lack is null."""

    __tablename__ = "imported_run"

    run_id: int = Field(foreign_key="run.id", ondelete="CASCADE", primary_key=True)
    lofi_episodes: int
    """Its first episodes that are known to be LoFi. It has a switch if others follow."""
    steps: int = Field(sa_type=BigInteger)
    """At the end of its last episode."""
    hifi_steps: int | None = Field(default=None, sa_type=BigInteger)
    train_seconds: float | None = None
    """As the other tool measured it, over all phases."""
    has_intrusions: bool = False
    has_drift: bool = False
    files: list[str] = Field(default_factory=list, sa_type=JSON)
    marks: bytes = b""
    """From its episodes to steps and seconds; see `rollups.write_imported`."""
