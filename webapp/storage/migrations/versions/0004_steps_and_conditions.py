"""Add what sessions of several steps, conditions, screening and timed exposure need.

Every new column has a default that is right for what was stored before, so no row changes.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """Add the columns."""
    op.add_column("tasks", sa.Column("is_session", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("tasks", sa.Column("step_of", sa.String()))
    op.add_column("sessions", sa.Column("sent_out_at", sa.Double()))
    op.add_column("sessions", sa.Column("sent_out_by", sa.String()))
    op.add_column("sessions", sa.Column("sent_out_for", sa.String()))
    op.add_column("participants", sa.Column("position", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("places", sa.Column("arm", sa.String(), nullable=False, server_default=""))
    op.add_column("trials", sa.Column("condition", sa.String(), nullable=False, server_default=""))
    op.add_column("answers", sa.Column("exposure", sa.JSON(none_as_null=True)))
