"""Add imported studies, whose runs and episodes lack what their logs do not say."""

import sqlalchemy as sa
from alembic import op

from mifi_backend.store.altering import keeping_ids

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    with keeping_ids("run") as run:
        for name in ("study_id", "algorithm", "lofi_percent", "seed"):
            run.alter_column(name, nullable=True)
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
