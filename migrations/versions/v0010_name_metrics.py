"""Keep the metrics of runs and trials by name."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    for table in ("run", "trial"):
        op.add_column(table, sa.Column("metrics", sa.JSON(), nullable=False, server_default="{}"))
