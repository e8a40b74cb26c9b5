"""How far a task has come. It reads participants and places only, so its cost does not grow with the answers."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from sqlalchemy import select
from sqlalchemy.orm import Session

from webapp.collection.standing import holders, people_of
from webapp.prolific.sync import first_deadline
from webapp.storage.models import Departure, Participant
from webapp.study.budget import workers_for
from webapp.study.designs import Design

QUARTERS = ["In the first quarter", "In the second quarter", "In the third quarter", "In the last quarter"]


@dataclass
class Progress:
    """The counts and times that the dashboard shows of one wave and pool."""

    people: list[Participant]
    complete: Counter[str]  # places, by set
    leased: Counter[str]
    statuses: Counter[str]
    active: list[Participant]
    dropouts: dict[str, int]
    workers_wanted: int
    median_minutes: float | None
    hourly_pay: float | None
    approval_deadline: float | None


def task_progress(session: Session, design: Design, pool: str) -> Progress:
    """Return how far this wave and pool have come."""
    task = design.task
    people = people_of(session, design, pool)
    complete: Counter[str] = Counter()
    leased: Counter[str] = Counter()
    for claim in holders(session, design, pool):
        counts = complete if claim.finished_at else leased
        counts.update(place.set for place in claim.places)

    # The excluded often rushed, and would make the task look shorter and better paid than it is.
    times = [
        (person.finished_at - person.started_at) / 60
        for person in people
        if person.finished_at and not person.exclusion and person.status != "erased"
    ]
    minutes = median(times) if times else None
    open_places = [max(0, task.participants_per_set - complete[name] - leased[name]) for name in design.sets]
    return Progress(
        people=people,
        complete=complete,
        leased=leased,
        statuses=Counter("excluded" if person.exclusion else person.status for person in people),
        active=[person for person in people if person.status == "active"],
        dropouts=_dropouts(session, design, pool, people),
        workers_wanted=workers_for(task, open_places),
        median_minutes=minutes,
        hourly_pay=float(task.reward) * 60 / minutes if task.reward and minutes and pool != "simulated" else None,
        approval_deadline=first_deadline(people),
    )


def _dropouts(session: Session, design: Design, pool: str, people: list[Participant]) -> dict[str, int]:
    departures = select(Departure.reason, Departure.count).where(
        Departure.design_id == design.id, Departure.pool == pool
    )
    left = dict(session.execute(departures).all())
    dropouts = {
        "Declined consent": left.get("no_consent", 0),
        "Device check": left.get("device", 0),
        "At the instructions": 0,
    } | dict.fromkeys(QUARTERS, 0)
    for person in people:
        if person.status in {"expired", "released"}:
            stage = QUARTERS[4 * person.trials_done // person.trials_total]
            dropouts[stage if person.trials_done else "At the instructions"] += 1
    return dropouts
