"""Alembic runs this with the connection that `migrate` was given."""

from alembic import context

from webapp.storage.models import db

context.configure(context.config.attributes["connection"], target_metadata=db.metadata, render_as_batch=True)
context.run_migrations()
