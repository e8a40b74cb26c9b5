"""Split who someone is and how they are paid from their part in a task, and give stored designs a version.

Each participant gets a session of their own, with the participant's id and the task's name.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

MOVED = ["pseudonym", "pool", "recruiter", "person", "ids", "return_url", "recruiter_status", "submitted_at"]


def upgrade() -> None:
    """Move the columns, and every value in them."""
    op.add_column("designs", sa.Column("spec_version", sa.Integer(), nullable=False, server_default="1"))
    _make_sessions()
    _point_bonuses_at_sessions()
    _point_participants_at_sessions()


def _make_sessions() -> None:
    op.create_table(
        "sessions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("pseudonym", sa.String(), nullable=False),
        sa.Column("pool", sa.String(), nullable=False),
        sa.Column("recruiter", sa.String(), nullable=False),
        sa.Column("person", sa.String(), nullable=True),
        sa.Column("ids", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("consented_at", sa.Double(), nullable=False),
        sa.Column("return_url", sa.String(), nullable=True),
        sa.Column("recruiter_status", sa.String(), nullable=True),
        sa.Column("submitted_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sessions")),
        sa.UniqueConstraint("person", "name", "pool", name=op.f("uq_sessions_person")),
        sa.UniqueConstraint("pseudonym", name=op.f("uq_sessions_pseudonym")),
    )
    moved = ", ".join(MOVED)
    # A participant is stored when they consent, so that is when they started.
    op.execute(
        f"INSERT INTO sessions (id, name, consented_at, {moved}) SELECT id, task, started_at, {moved} FROM participants"
    )
    if op.get_bind().dialect.name == "postgresql":  # or the next session would get an id that is taken
        op.execute("SELECT setval(pg_get_serial_sequence('sessions', 'id'), max(id)) FROM sessions")


def _point_bonuses_at_sessions() -> None:
    op.add_column("bonuses", sa.Column("session_id", sa.Integer()))
    op.execute("UPDATE bonuses SET session_id = participant_id")
    with op.batch_alter_table("bonuses") as table:
        table.drop_constraint(op.f("uq_bonuses_participant_id"), type_="unique")
        table.drop_constraint(op.f("fk_bonuses_participant_id"), type_="foreignkey")
        table.drop_column("participant_id")
        table.alter_column("session_id", nullable=False)
        table.create_foreign_key(op.f("fk_bonuses_session_id"), "sessions", ["session_id"], ["id"])
        table.create_unique_constraint(op.f("uq_bonuses_session_id"), ["session_id", "label"])


def _point_participants_at_sessions() -> None:
    op.add_column("participants", sa.Column("session_id", sa.Integer()))
    op.execute("UPDATE participants SET session_id = id")
    op.drop_index(op.f("ix_participants_design_id"), "participants")
    with op.batch_alter_table("participants") as table:
        table.drop_constraint(op.f("uq_participants_person"), type_="unique")
        table.drop_constraint(op.f("uq_participants_pseudonym"), type_="unique")
        for column in MOVED:
            table.drop_column(column)
        table.alter_column("session_id", nullable=False)
        table.create_foreign_key(op.f("fk_participants_session_id"), "sessions", ["session_id"], ["id"])
        table.create_unique_constraint(op.f("uq_participants_session_id"), ["session_id", "task"])
    op.create_index(op.f("ix_participants_design_id"), "participants", ["design_id"])
