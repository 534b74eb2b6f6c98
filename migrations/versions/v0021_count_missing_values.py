"""Count the episodes of each bucket that lack a metric. `migrate` makes stale tiles anew."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.add_column("curve_tile", sa.Column("missing", sa.LargeBinary(), nullable=True))
