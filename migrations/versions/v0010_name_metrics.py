"""Keep the metrics of runs and trials by name. `migrate` derives runs' from their evaluations."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_SAFETY = ("conflict_free", "losses_per_hour", "closest_nm", "extra_distance_nm")


def upgrade() -> None:
    for table in ("run", "trial"):
        op.add_column(table, sa.Column("metrics", sa.JSON(), nullable=False, server_default="{}"))
    names = ("study_id", "number", "conflict_free")
    trial = sa.table("trial", *map(sa.column, names), sa.column("metrics", sa.JSON()))
    scored = sa.select(trial).where(trial.c.conflict_free.is_not(None))
    for row in op.get_bind().execute(scored).all():
        own = trial.update().filter_by(study_id=row.study_id, number=row.number)
        op.get_bind().execute(own.values(metrics={"conflict_free_share": row.conflict_free}))
    for table, columns in {"run": _SAFETY, "baseline": _SAFETY, "trial": _SAFETY[:1]}.items():
        for column in columns:
            op.drop_column(table, column)
