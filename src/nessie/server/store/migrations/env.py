"""Alembic's entry point. Migrations run inside the transaction that the caller began."""

from alembic import context

from nessie.server.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True
)
context.run_migrations()
