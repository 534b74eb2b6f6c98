"""Add paired transfers. `migrate` derives those of stored studies from their episodes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "paired_transfer",
        sa.Column("run_id", sa.Integer(), nullable=False),
        *(sa.Column(f"{side}_mean", sa.Float(), nullable=False) for side in ("before", "after")),
        *(
            sa.Column(f"{which}_episodes", sa.Integer(), nullable=False)
            for which in ("before", "after", "observed")
        ),
        sa.Column("short", sa.Boolean(), nullable=False),
        sa.Column("recovery", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["run.id"], name="fk_paired_transfer_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", name="pk_paired_transfer"),
    )
