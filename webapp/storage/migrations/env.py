"""Alembic runs this with the connection that `upgrade` opened."""

from alembic import context

from webapp.storage.models import Base

context.configure(context.config.attributes["connection"], target_metadata=Base.metadata, render_as_batch=True)
context.run_migrations()
