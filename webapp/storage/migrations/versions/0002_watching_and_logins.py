"""How long clips played, signs of scripts, logins, and the facts that a participant's standing follows from."""

from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

HOLDS_PLACE = "status IN ('active', 'complete') AND exclusion IS NULL"
IS_WITHDRAWN = "finished_at IS NOT NULL AND recruiter_status IN ('RETURNED', 'REJECTED')"


def upgrade() -> None:
    """Add the columns, and work out the facts that revision 0001 kept only as a status."""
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
    # Whoever holds a place keeps it, since all others wait behind them.
    op.execute(f"UPDATE participants SET lapsed = true WHERE NOT ({HOLDS_PLACE})")
    _number_slots()
    _tell_verdicts_from_exclusions()


def _number_slots() -> None:
    """Revision 0001 could give two holders one slot in a task without samples, where slots meant nothing."""
    connection = op.get_bind()
    designs = sa.table("designs", sa.column("id"), sa.column("spec", sa.JSON))
    places = sa.text(
        f"SELECT id, pool, set_name, {HOLDS_PLACE} FROM participants JOIN places ON participant_id = id "
        "WHERE design_id = :design ORDER BY id"
    )
    renumber = sa.text("UPDATE places SET slot = :slot WHERE participant_id = :who AND set_name = :name")
    for design, spec in connection.execute(sa.select(designs)).all():
        if spec["task"].get("stimuli_per_participant") or spec["task"].get("pairs_per_participant"):
            continue
        held: Counter[tuple[str, str]] = Counter()
        for who, pool, name, holds_place in connection.execute(places, {"design": design}).all():
            slot = 0
            if holds_place:
                slot = held[pool, name]
                held[pool, name] += 1
            connection.execute(renumber, {"slot": slot, "who": who, "name": name})


def _tell_verdicts_from_exclusions() -> None:
    """Revision 0001 wrote Prolific's verdict as an exclusion, and kept only a log entry when that was undone."""
    op.execute(
        f"UPDATE participants SET overruled = recruiter_status WHERE {IS_WITHDRAWN} AND exclusion IS NULL "
        "AND pseudonym IN (SELECT pseudonym FROM actions WHERE action = 'undid the exclusion')"
    )
    op.execute(
        f"UPDATE participants SET exclusion = NULL WHERE {IS_WITHDRAWN} "
        "AND exclusion = lower(recruiter_status) || ' on Prolific'"
    )
