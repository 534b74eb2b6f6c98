"""Add the generations of hierarchy studies."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "generation",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("performance", sa.Float(), nullable=False),
        sa.Column("violations", sa.Float(), nullable=False),
        sa.Column("delay", sa.Float(), nullable=False),
        sa.Column("unlanded", sa.Float(), nullable=False),
        sa.Column("hifi_calls", sa.Float(), nullable=False),
        sa.Column("lofi_calls", sa.Float(), nullable=False),
        sa.Column("clean_share", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "generation", name="pk_generation"),
        sqlite_with_rowid=False,
    )
