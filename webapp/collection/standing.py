"""Who holds a place, and so who is analysed. It is worked out from stored facts each time that it is asked.

The facts are the places that each person was given, whether they finished or went idle, the researcher's exclusion
and the recruiter's status. The order in which these became known plays no part.

A person claims their places if they finished or are at work, and are not excluded. Claims can exceed a quota, as when
an idle worker returns to a place that was given to another. They are then met in this order:

1. Those who never went idle have the place that they were given. If it was given twice, the later of them has it.
2. All others take what is left, in the order in which they finished.
"""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, func, or_, select
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from webapp.storage.models import REOPENED, WITHDRAWN, Participant, PlaceRow, SessionRow, select_participants
from webapp.study.designs import Design
from webapp.tasks import Task
from webapp.tasks.base import Place


@dataclass
class Claim:
    """A participant's claim to their places, which is met wholly or not at all."""

    participant_id: int
    lapsed: bool
    finished_at: float | None
    places: list[Place] = field(default_factory=list)


def lease_cutoff(task: Task) -> float:
    """Return the time before which a last sign of life means that a worker is idle."""
    return time.time() - 60 * task.idle_minutes


def _has_claim(task: Task) -> ColumnElement[bool]:
    """Return the condition that a participant claims their places, for a query that joins their session."""
    verdict = func.coalesce(SessionRow.recruiter_status, "")
    stands = or_(verdict.not_in(WITHDRAWN), verdict == Participant.overruled)
    finished = and_(Participant.finished_at.is_not(None), stands)
    at_work = and_(
        Participant.finished_at.is_(None), Participant.last_seen >= lease_cutoff(task), verdict.not_in(REOPENED)
    )
    return and_(Participant.exclusion_reason.is_(None), or_(finished, at_work))


def claimed_places(design: Design, pool: str, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Return a query for the set's name, and further columns, of each place that somebody claims in this pool."""
    query = select(PlaceRow.set_name, *columns).join_from(PlaceRow, Participant).join(Participant.session)
    return query.where(Participant.design_id == design.id, SessionRow.pool == pool, _has_claim(design.task))


def met_claims(task: Task, claims: Sequence[Claim]) -> list[Claim]:
    """Share out a task's places by the two rules at the top of this module.

    Parameters
    ----------
    task : Task
        Gives the quota, and says whether each slot of a set has a sample of its own.
    claims : sequence of Claim
        All claims of one wave and pool, in any order.

    Returns
    -------
    list of Claim
        Those that are met.
    """
    # A quota that was lowered takes no place from those who had one.
    room: dict[str, int] = defaultdict(lambda: task.participants_per_set)
    for claim in claims:
        for place in claim.places:
            room[place.set] = max(room[place.set], place.slot + 1)

    met: list[Claim] = []
    waiting: list[Claim] = []
    taken: set[Place] = set()

    def meet(claim: Claim) -> None:
        met.append(claim)
        taken.update(claim.places)
        for place in claim.places:
            room[place.set] -= 1

    for claim in sorted(claims, key=lambda claim: claim.participant_id, reverse=True):
        if not claim.lapsed and taken.isdisjoint(claim.places):
            meet(claim)
        else:
            waiting.append(claim)
    for claim in sorted(waiting, key=lambda claim: (claim.finished_at or math.inf, claim.participant_id)):
        # Without samples, any free slot of a set is as good as the one that was given.
        fits = taken.isdisjoint(claim.places) if task.sampled else all(room[place.set] for place in claim.places)
        if fits:
            meet(claim)
    return met


def holders(session: Session, design: Design, pool: str) -> list[Claim]:
    """Return the claims of those who hold their places in this wave and pool now. Previews have no quota."""
    query = claimed_places(design, pool, PlaceRow.slot, Participant.id, Participant.lapsed, Participant.finished_at)
    claims: dict[int, Claim] = {}
    for set_name, slot, participant_id, lapsed, finished_at in session.execute(query):
        claim = claims.setdefault(participant_id, Claim(participant_id, lapsed, finished_at))
        claim.places.append(Place(set_name, slot))
    if pool == "preview":
        return list(claims.values())
    return met_claims(design.task, list(claims.values()))


def _status(person: Participant, holds_place: bool, cutoff: float) -> str:
    if person.status == "erased":
        return "erased"
    # The excluded compete for no place, so their status only says how far they came.
    is_crowded_out = not holds_place and person.exclusion is None
    if person.finished_at is not None:
        return "surplus" if is_crowded_out else "complete"
    if person.recruiter_status in REOPENED:
        return "released"
    return "expired" if is_crowded_out or person.last_seen < cutoff else "active"


def statuses(session: Session, design: Design, pool: str) -> dict[Participant, str]:
    """Return the status that the facts give each participant of this wave and pool, in the order of joining."""
    query = select_participants().where(Participant.design_id == design.id, SessionRow.pool == pool)
    people = session.scalars(query.order_by(Participant.id)).all()
    placed = {claim.participant_id for claim in holders(session, design, pool)}
    cutoff = lease_cutoff(design.task)
    return {person: _status(person, person.id in placed, cutoff) for person in people}


def people_of(session: Session, design: Design, pool: str) -> list[Participant]:
    """Return the participants of this wave and pool as they stand now, in the order of joining.

    A lease runs out with no write to the database, so a stored status can be behind. Nothing is written here either.
    """
    found = statuses(session, design, pool)
    for person, status in found.items():
        set_committed_value(person, "status", status)
    return list(found)
