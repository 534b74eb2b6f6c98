"""Add safety figures, baselines by task, fidelity gaps, stress tests and users' own traffic."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_SAFETY = ("losses_per_hour", "closest_nm", "extra_distance_nm")


def upgrade() -> None:
    for name in _SAFETY:
        op.add_column("run", sa.Column(name, sa.Float(), nullable=True))
        op.add_column("baseline", sa.Column(name, sa.Float(), nullable=True))
    op.add_column("baseline", sa.Column("fingerprint", sa.String(), nullable=True))
    op.add_column(
        "baseline", sa.Column("variant", sa.String(), nullable=False, server_default="base")
    )
    with op.batch_alter_table("baseline") as baseline:
        baseline.alter_column("variant", server_default=None)
        baseline.drop_constraint("pk_baseline", type_="primary")
        baseline.create_primary_key("pk_baseline", ["study_id", "name", "variant"])
    op.create_index("ix_baseline_fingerprint", "baseline", ["fingerprint"])

    op.create_table(
        "fidelity_gap",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("lofi_reward", sa.Float(), nullable=False),
        sa.Column("hifi_reward", sa.Float(), nullable=False),
        sa.Column("gap", sa.Float(), nullable=False),
        sa.Column("standard_error", sa.Float(), nullable=True),
        sa.Column("fingerprint", sa.String(), nullable=True),
        _owned_by("run", "fidelity_gap"),
        sa.PrimaryKeyConstraint("run_id", name="pk_fidelity_gap"),
    )
    op.create_index("ix_fidelity_gap_fingerprint", "fidelity_gap", ["fingerprint"])
    op.create_table(
        "piece",
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("part", sa.String(), nullable=False),
        sa.Column("first_scenario", sa.Integer(), nullable=False),
        sa.Column("scenarios", sa.LargeBinary(), nullable=False),
        _owned_by("job", "piece"),
        sa.PrimaryKeyConstraint("job_id", "part", "first_scenario", name="pk_piece"),
    )
    op.create_table(
        "stress_point",
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("scenarios", sa.LargeBinary(), nullable=False),
        _owned_by("job", "stress_point"),
        sa.PrimaryKeyConstraint("job_id", "condition", name="pk_stress_point"),
    )
    op.create_table(
        "comparison",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("leased_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("failure", sa.String(), nullable=True),
        sa.Column("result", sa.LargeBinary(), nullable=True),
        sa.Column("asked_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_comparison"),
        sa.UniqueConstraint("key", name="uq_comparison_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "traffic_file",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("aircraft", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_traffic_file"),
        sa.UniqueConstraint("digest", name="uq_traffic_file_digest"),
        sqlite_autoincrement=True,
    )


def _owned_by(owner: str, table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [f"{owner}_id"], [f"{owner}.id"], name=f"fk_{table}_{owner}_id", ondelete="CASCADE"
    )
