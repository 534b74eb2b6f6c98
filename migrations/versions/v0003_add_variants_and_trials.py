"""Time steps by variant, and add the trials of searches."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "step_cost", sa.Column("variant", sa.String(), nullable=False, server_default="base")
    )
    with op.batch_alter_table("step_cost") as table:
        table.alter_column("variant", server_default=None)
        table.drop_constraint("pk_step_cost", type_="primary")
        table.create_primary_key("pk_step_cost", ["study_id", "algorithm", "variant", "device"])
    op.create_table(
        "trial",
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("hyperparameters", sa.JSON(), nullable=False),
        sa.Column("score", sa.Float(), nullable=True),
        sa.Column("conflict_free", sa.Float(), nullable=True),
        sa.Column("failure", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["study_id"], ["study.id"], name="fk_trial_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("study_id", "number", name="pk_trial"),
    )
