"""Add what a worker's check found out about a study's task."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column(
        "study", sa.Column("descriptions", sa.JSON(), nullable=False, server_default="{}")
    )
