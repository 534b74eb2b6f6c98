"""Store episodes' metrics by name, their lengths, and a record of what each run has flown.

`migrate` derives each record's steps from the episodes.
"""

import math
import struct

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_METRICS = ("intrusion_steps", "mean_drift_rad")
_MOST_ENVIRONMENTS = 4096


def upgrade() -> None:
    op.add_column("run", sa.Column("steps", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "run_record",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("metrics", sa.JSON(), nullable=False),
        sa.Column("usage", sa.JSON(), nullable=False),
        sa.Column("marks", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["run.id"], name="fk_run_record_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", name="pk_run_record"),
    )
    _rewrite_episodes()
    with op.batch_alter_table("imported_run") as table:
        for name in ("lofi_episodes", "steps", "hifi_steps", "has_intrusions", "has_drift"):
            table.drop_column(name)
    with op.batch_alter_table("diagnostic", table_kwargs={"sqlite_with_rowid": False}) as table:
        table.drop_constraint("pk_diagnostic", type_="primary")
        table.create_primary_key("pk_diagnostic", ["run_id", "step"])
        table.alter_column("episode", nullable=True)


def _rewrite_episodes() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        sqlite = connection.connection.dbapi_connection
        sqlite.create_function("packed", -1, _packed, deterministic=True)  # type: ignore[union-attr]
    else:
        op.execute("ALTER INDEX pk_episode RENAME TO pk_old_episode")
    op.create_table(
        "new_episode",
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("run_id", "episode")),
        sa.Column("reward", sa.Float(), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("step", "length")),
        sa.Column("simulator", sa.String(), nullable=True),
        sa.Column("metrics", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "episode", name="pk_episode"),
        sqlite_with_rowid=False,
    )
    first_episodes = f"SELECT run_id, step, {', '.join(_METRICS)} FROM episode"
    for run_id in connection.scalars(sa.text("SELECT id FROM run ORDER BY id")).all():
        own = f"WHERE run_id = {run_id}"
        if first := connection.execute(sa.text(f"{first_episodes} {own} AND episode = 0")).first():
            names = [name for name in _METRICS if getattr(first, name) is not None]
            _copy_episodes(connection, own, first.step, names)
            record = sa.text(f"INSERT INTO run_record VALUES ({run_id}, :names, '[]', :marks)")
            typed = record.bindparams(sa.bindparam("names", type_=sa.JSON))
            connection.execute(typed, {"names": names, "marks": b""})
    op.drop_table("episode")
    op.rename_table("new_episode", "episode")


def _copy_episodes(connection: sa.Connection, own: str, first_step: int, names: list[str]) -> None:
    """Episodes that ended together were of one length. Others ended one after another."""
    first_round = f"{own} AND episode < {_MOST_ENVIRONMENTS} AND step = {first_step}"
    together = connection.scalar(sa.text(f"SELECT count(*) FROM episode {first_round}"))
    since_last = "step - lag(step, 1, 0) OVER (ORDER BY episode)"
    length = first_step // together if together > 1 else since_last
    metrics = f"packed({', '.join(names)})"
    if connection.dialect.name == "postgresql":
        metrics = " || ".join(["''::bytea", *(f"float8send({name})" for name in names)])
    columns = f"run_id, episode, reward, step, {length}, simulator, {metrics}"
    connection.execute(sa.text(f"INSERT INTO new_episode SELECT {columns} FROM episode {own}"))


def _packed(*values: float | None) -> bytes:
    return struct.pack(f">{len(values)}d", *(math.nan if v is None else v for v in values))
