"""Add a study's seeds before more were added, and a worker's memory pool and warning."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("study", sa.Column("earlier_seeds", sa.Integer(), nullable=True))
    op.add_column("worker", sa.Column("memory_pool", sa.String(), nullable=True))
    op.add_column("worker", sa.Column("warning", sa.String(), nullable=True))
