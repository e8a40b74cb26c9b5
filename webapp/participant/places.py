"""Exact quotas. A place is held by someone who finished and is not excluded, or by an active lease.

Whatever takes a place holds the task's lock. Code that also locks a participant locks the participant first.
"""

import time
from collections.abc import Collection, Mapping
from itertools import count
from random import Random
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, func, or_, select, update
from sqlalchemy.orm import Session

from webapp.budget import workers_for
from webapp.designs import Design
from webapp.models import Participant, PlaceRow, TaskRow
from webapp.tasks import Task
from webapp.tasks.base import Place


def lease_cutoff(task: Task) -> float:
    return time.time() - 60 * task.idle_minutes


def holds_place(task: Task) -> ColumnElement[bool]:
    leased = and_(Participant.status == "active", Participant.last_seen >= lease_cutoff(task))
    return and_(Participant.exclusion.is_(None), or_(Participant.status == "complete", leased))


def lock_task(session: Session, name: str) -> TaskRow:
    # FOR NO KEY UPDATE, which rows that refer to the task do not wait for.
    return session.get_one(TaskRow, name, with_for_update={"key_share": True}, populate_existing=True)


def _expire_idle_leases(session: Session, design: Design) -> None:
    # A locked row is being saved to at this moment, so it is not idle.
    idle = select(Participant.id).where(
        Participant.design_id == design.id,
        Participant.status == "active",
        Participant.last_seen < lease_cutoff(design.task),
    )
    expire = update(Participant).where(Participant.id.in_(idle.with_for_update(skip_locked=True)))
    session.execute(expire.values(status="expired").execution_options(synchronize_session=False))


def _held(design: Design, pool: str, holder: ColumnElement[bool], *columns: Any) -> Select[*tuple[Any, ...]]:
    query = select(PlaceRow.set_name, *columns).join(Participant)
    return query.where(Participant.design_id == design.id, Participant.pool == pool, holder)


def _counts(session: Session, design: Design, pool: str, holder: ColumnElement[bool]) -> dict[str, int]:
    counted = session.execute(_held(design, pool, holder, func.count()).group_by(PlaceRow.set_name))
    return dict.fromkeys(design.sets, 0) | {row[0]: row[1] for row in counted}


def taken_slots(session: Session, design: Design, pool: str) -> Mapping[str, Collection[int]]:
    """Under the task's lock: free the idle leases, and return the slots of each set that are still held."""
    _expire_idle_leases(session, design)
    holder = and_(Participant.exclusion.is_(None), Participant.status.in_(["active", "complete"]))
    if not design.task.sampled:  # then all slots are alike, and counting them is enough
        return {name: range(held) for name, held in _counts(session, design, pool, holder).items()}
    taken: dict[str, set[int]] = {name: set() for name in design.sets}
    for name, slot in session.connection().execute(_held(design, pool, holder, PlaceRow.slot)).all():
        taken[name].add(slot)
    return taken


def is_full(session: Session, design: Design, pool: str) -> bool:
    """A look without the lock, so that nobody reads a consent form in vain."""
    held = _counts(session, design, pool, holds_place(design.task))
    return pool != "preview" and min(held.values()) >= design.task.participants_per_set


def workers_needed(session: Session, design: Design) -> int:
    """Return how many more must finish to fill the live quotas, counting those at work as still needed."""
    filled = _counts(session, design, "live", and_(Participant.status == "complete", Participant.exclusion.is_(None)))
    return workers_for(design.task, [max(0, design.task.participants_per_set - count) for count in filled.values()])


def choose_places(
    task: Task, taken: Mapping[str, Collection[int]], rng: Random, unlimited: bool = False
) -> list[Place]:
    """Take the least-filled sets. The last worker gets fewer sets if the quotas leave no more."""
    open_sets = [name for name, slots in taken.items() if unlimited or len(slots) < task.participants_per_set]
    rng.shuffle(open_sets)
    chosen = sorted(open_sets, key=lambda name: len(taken[name]))[: task.sets_per_participant]
    rng.shuffle(chosen)
    return [Place(name, next(slot for slot in count() if slot not in taken[name])) for name in chosen]


def places_of(session: Session, participant_id: int) -> list[Place]:
    rows = session.execute(select(PlaceRow.set_name, PlaceRow.slot).where(PlaceRow.participant_id == participant_id))
    return [Place(*row) for row in rows]


def places_still_free(session: Session, design: Design, participant: Participant) -> bool:
    """Lock the task, and say whether someone who holds no place now could have theirs back."""
    lock_task(session, design.name)
    taken = taken_slots(session, design, participant.pool)
    return participant.pool == "preview" or all(
        len(taken[place.set]) < design.task.participants_per_set
        and not (design.task.sampled and place.slot in taken[place.set])
        for place in places_of(session, participant.id)
    )


def renew_lease(session: Session, design: Design, participant: Participant) -> None:
    """Note a sign of life. Someone who went idle gets their places back, unless those were refilled."""
    if participant.status == "expired" and places_still_free(session, design, participant):
        participant.status = "active"
    participant.last_seen = time.time()


def finish(session: Session, design: Design, participant: Participant) -> None:
    has_place = participant.status == "active" or places_still_free(session, design, participant)
    participant.status = "complete" if has_place else "surplus"
    participant.finished_at = time.time()
