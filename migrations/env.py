"""Alembic's entry point. `mifi_backend.store.migrate` supplies the connection and transaction."""

from alembic import context

from mifi_backend.store.tables import Study

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Study.metadata,
    render_as_batch=True,
)
context.run_migrations()
