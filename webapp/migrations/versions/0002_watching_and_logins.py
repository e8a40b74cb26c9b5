"""How long clips played, signs of scripts, and logins that the server can end."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("answers", sa.Column("watched_ms", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("answers", sa.Column("signs", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("participants", sa.Column("return_url", sa.String(), nullable=True))
    op.add_column("participants", sa.Column("submitted_at", sa.Double(), nullable=True))
    op.add_column("participants", sa.Column("overruled", sa.String(), nullable=True))
    op.add_column("participants", sa.Column("lapsed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "logins",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_logins")),
    )
