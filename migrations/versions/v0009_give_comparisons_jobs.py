"""Give each simulator comparison a job, and note the plug-ins that studies need."""

import sqlalchemy as sa
from alembic import op

from mifi_backend.store.altering import keeping_ids

revision = "0009"
down_revision = "0008"

_ADD_JOBS = """
INSERT INTO job (kind, queue, state, key, request, failure, memory_bytes, attempt, crashes,
                 lost_workers, log, provenance, runs, steps, progress)
SELECT 'comparison', 'short', CASE state WHEN 'running' THEN 'queued' ELSE state END, key, request,
       failure, 0, 0, 0, 0, '', '[]', 0, 0, 0
FROM comparison ORDER BY id
"""
_NAME_JOBS = """
UPDATE comparison
SET job_id = (SELECT id FROM job WHERE job.kind = 'comparison' AND job.key = comparison.key)
"""


def upgrade() -> None:
    op.add_column("study", sa.Column("plugins", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("worker", sa.Column("declined", sa.JSON(), nullable=False, server_default="{}"))
    with keeping_ids("job") as job:
        job.alter_column("study_id", nullable=True)
    op.add_column("comparison", sa.Column("job_id", sa.Integer()))
    op.execute(_ADD_JOBS)
    op.execute(_NAME_JOBS)
    with keeping_ids("comparison") as comparison:
        comparison.alter_column("job_id", nullable=False)
        comparison.create_foreign_key(
            "fk_comparison_job_id", "job", ["job_id"], ["id"], ondelete="CASCADE"
        )
        for name in ("request", "state", "attempt", "leased_until", "failure"):
            comparison.drop_column(name)
