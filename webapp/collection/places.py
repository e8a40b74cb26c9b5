"""Give out places so that quotas are filled exactly. `standing.py` says who holds one.

Whatever takes a place holds the task's lock. Code that also locks a participant locks the participant first.
"""

import time
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import count
from random import Random

from sqlalchemy import String, cast, func, select, update
from sqlalchemy.orm import Session

from webapp.collection.standing import claimed_places, holders, lease_cutoff, statuses
from webapp.storage.models import Participant, PlaceRow, TaskRow
from webapp.study.budget import workers_for
from webapp.study.designs import Design
from webapp.tasks import Task
from webapp.tasks.base import Place


def lock_task(session: Session, name: str) -> TaskRow:
    """Return the task's row as it is now, and keep others from taking places until the transaction ends."""
    # FOR NO KEY UPDATE, which rows that refer to the task do not wait for.
    return session.get_one(TaskRow, name, with_for_update={"key_share": True}, populate_existing=True)


def taken_slots(session: Session, design: Design, pool: str) -> Mapping[str, Collection[int]]:
    """Return, for each set of this wave and pool, the slot of everyone who holds a place in it."""
    claimed: dict[str, list[int]] = {name: [] for name in design.sets}
    # Saves wait while a newcomer joins, and a row for each of thousands of places would take too long to fetch.
    slots_as_text = func.aggregate_strings(cast(PlaceRow.slot, String), " ")
    for name, text in session.execute(claimed_places(design, pool, slots_as_text).group_by(PlaceRow.set_name)):
        claimed[name] = list(map(int, text.split()))
    # Mostly every claim can be met, and then they need no ranking.
    if all(_all_fit(design.task, slots) for slots in claimed.values()):
        return claimed
    taken: dict[str, list[int]] = {name: [] for name in design.sets}
    for claim in holders(session, design, pool):
        for place in claim.places:
            taken[place.set].append(place.slot)
    return taken


def _all_fit(task: Task, slots: list[int]) -> bool:
    """Say whether all the claimed `slots` of one set can be met."""
    return len(set(slots)) == len(slots) if task.sampled else len(slots) <= task.participants_per_set


def is_full(session: Session, design: Design, pool: str) -> bool:
    """Say whether every set is full. It looks without the lock, so that nobody reads a consent form in vain."""
    quota = design.task.participants_per_set
    claims = dict(session.execute(claimed_places(design, pool, func.count()).group_by(PlaceRow.set_name)).all())
    if pool == "preview" or any(claims.get(name, 0) < quota for name in design.sets):
        return False
    return all(len(slots) >= quota for slots in taken_slots(session, design, pool).values())


def workers_needed(session: Session, design: Design) -> int:
    """Return how many more must finish to fill the live quotas, counting those at work as still needed."""
    finished = [claim for claim in holders(session, design, "live") if claim.finished_at]
    filled = Counter(place.set for claim in finished for place in claim.places)
    return workers_for(design.task, [max(0, design.task.participants_per_set - filled[name]) for name in design.sets])


def choose_places(
    task: Task, taken: Mapping[str, Collection[int]], rng: Random, unlimited: bool = False
) -> list[Place]:
    """Take the least-filled sets. The last worker gets fewer sets if the quotas leave no more.

    Parameters
    ----------
    task : Task
        Gives the quota, and how many sets a worker does.
    taken : mapping
        The result of `taken_slots`.
    rng : Random
        Breaks ties between sets, and orders the chosen ones.
    unlimited : bool
        Ignore the quota, as for previews.
    """
    open_sets = [name for name, slots in taken.items() if unlimited or len(slots) < task.participants_per_set]
    rng.shuffle(open_sets)
    chosen = sorted(open_sets, key=lambda name: len(taken[name]))[: task.sets_per_participant]
    rng.shuffle(chosen)
    return [Place(name, _lowest_free(set(taken[name]))) for name in chosen]


def _lowest_free(slots: set[int]) -> int:
    return next(slot for slot in count() if slot not in slots)


def places_of(session: Session, participant_id: int) -> list[Place]:
    """Return the places that a participant was given, whether or not they still hold them."""
    rows = session.execute(select(PlaceRow.set_name, PlaceRow.slot).where(PlaceRow.participant_id == participant_id))
    return [Place(*row) for row in rows]


def store_statuses(session: Session, design: Design, pool: str) -> None:
    """Lock the task, and bring the stored statuses of this wave and pool up to date after a fact has changed."""
    lock_task(session, design.name)
    for person, status in statuses(session, design, pool).items():
        if person.status != status:
            # Waiting for a row that is being saved to could deadlock. No result depends on its stored status.
            unchanged = select(Participant.id).where(Participant.id == person.id, Participant.status == person.status)
            free = Participant.id.in_(unchanged.with_for_update(skip_locked=True))
            session.execute(update(Participant).where(free).values(status=status))


def renew_lease(session: Session, design: Design, participant: Participant) -> None:
    """Note a locked participant's sign of life. Someone who went idle claims their places again."""
    if participant.last_seen < lease_cutoff(design.task):
        participant.lapsed = True
    participant.last_seen = time.time()
    session.flush()


def finish(session: Session, design: Design, participant: Participant) -> None:
    """Note that a locked participant's last trial is stored."""
    keeps_places = participant.status == "active" and not participant.lapsed
    participant.status = "complete"
    participant.finished_at = time.time()
    if not keeps_places:
        store_statuses(session, design, participant.pool)
