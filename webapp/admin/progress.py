"""How far a task has come. It reads participants and places only, so its cost does not grow with the answers."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from sqlalchemy import select
from sqlalchemy.orm import Session

from webapp.budget import workers_for
from webapp.designs import Design
from webapp.export.rows import people_of
from webapp.export.tables import shown_status
from webapp.models import Departure, Participant, PlaceRow
from webapp.participant.places import holds_place

QUARTERS = ["In the first quarter", "In the second quarter", "In the third quarter", "In the last quarter"]


@dataclass
class Progress:
    complete: Counter[str]  # places, by set
    leased: Counter[str]
    statuses: Counter[str]
    active: list[Participant]
    dropouts: dict[str, int]
    workers_wanted: int
    median_minutes: float | None
    hourly_pay: float | None


def task_progress(session: Session, design: Design, pool: str) -> Progress:
    task, people = design.task, people_of(session, design, pool)
    held = select(PlaceRow.set_name, Participant.status).join(Participant)
    places = session.execute(
        held.where(Participant.design_id == design.id, Participant.pool == pool, holds_place(task))
    ).all()
    complete, leased = (
        Counter(name for name, status in places if status == wanted) for wanted in ("complete", "active")
    )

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
        if shown_status(person, task) in {"expired", "released"}:
            dropouts[
                QUARTERS[4 * person.trials_done // person.trials_total] if person.trials_done else "At the instructions"
            ] += 1

    times = [(person.finished_at - person.started_at) / 60 for person in people if person.finished_at]
    minutes = median(times) if times else None
    return Progress(
        complete,
        leased,
        Counter("excluded" if person.exclusion else shown_status(person, task) for person in people),
        [person for person in people if shown_status(person, task) == "active"],
        dropouts,
        workers_for(task, [max(0, task.participants_per_set - complete[name] - leased[name]) for name in design.sets]),
        minutes,
        float(task.reward) * 60 / minutes if task.reward and minutes and pool != "simulated" else None,
    )
