"""Keep the results from before an extension, the weights of `init_from`, and switch models."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("study", sa.Column("earlier_spec", sa.JSON(), nullable=True))
    op.add_column("run", sa.Column("switch_model_path", sa.String(), nullable=True))
    op.create_table(
        "earlier_result",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("steps", sa.BigInteger(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=True),
        sa.Column("lofi_percent", sa.Float(), nullable=False),
        sa.Column("episodes", sa.Integer(), nullable=False),
        sa.Column("usage", sa.JSON(), nullable=False),
        sa.Column("weights_path", sa.String(), nullable=False),
        sa.Column("model_path", sa.String(), nullable=False),
        sa.Column("policy_step", sa.BigInteger(), nullable=True),
        sa.Column("eval_reward", sa.Float(), nullable=False),
        sa.Column("metrics", sa.JSON(), nullable=False),
        sa.Column("scenarios", sa.LargeBinary(), nullable=False),
        sa.Column("derived", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["run.id"], name="fk_earlier_result_run_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["job_id"], ["job.id"], name="fk_earlier_result_job_id", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("run_id", "steps", name="pk_earlier_result"),
    )
    op.create_index("ix_earlier_result_job_id", "earlier_result", ["job_id"])
    op.create_table(
        "initial_weights",
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("init_from", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("algorithm", sa.String(), nullable=False),
        sa.Column("steps", sa.BigInteger(), nullable=False),
        sa.Column("hifi_steps", sa.BigInteger(), nullable=True),
        sa.Column("model_path", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["study.id"], name="fk_initial_weights_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("study_id", "init_from", name="pk_initial_weights"),
    )
