"""Add imported studies, whose runs and episodes lack what their logs do not say."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _allow_null_in_runs()
    with op.batch_alter_table("episode", table_kwargs={"sqlite_with_rowid": False}) as episode:
        for name in ("simulator", "intrusion_steps", "mean_drift_rad"):
            episode.alter_column(name, nullable=True)
    op.create_table(
        "study_origin",
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("sketch", sa.JSON(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("notices", sa.JSON(), nullable=False),
        sa.Column("skipped", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["study.id"], name="fk_study_origin_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("study_id", name="pk_study_origin"),
        sa.UniqueConstraint("fingerprint", name="uq_study_origin_fingerprint"),
    )
    op.create_table(
        "imported_run",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("lofi_episodes", sa.Integer(), nullable=False),
        sa.Column("steps", sa.BigInteger(), nullable=False),
        sa.Column("hifi_steps", sa.BigInteger(), nullable=True),
        sa.Column("train_seconds", sa.Float(), nullable=True),
        sa.Column("has_intrusions", sa.Boolean(), nullable=False),
        sa.Column("has_drift", sa.Boolean(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("marks", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["run.id"], name="fk_imported_run_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", name="pk_imported_run"),
    )


def _allow_null_in_runs() -> None:
    """SQLite replaces the table, and would then hand out the ids of deleted runs again."""
    connection, last_id = op.get_bind(), None
    if connection.dialect.name == "sqlite":
        last_id = connection.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'run'"))
    with op.batch_alter_table("run", table_kwargs={"sqlite_autoincrement": True}) as run:
        for name in ("study_id", "algorithm", "lofi_percent", "seed"):
            run.alter_column(name, nullable=True)
    if last_id is not None:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'run'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('run', {last_id})")
