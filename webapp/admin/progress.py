"""How far a session or a lone task has come. It reads participants and places, so its cost ignores the answers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from sqlalchemy import select
from sqlalchemy.orm import Session

from webapp.collection.parts import is_done, open_step, steps_by_visit
from webapp.collection.quotas import Cell, all_quotas, workers_to_fill
from webapp.collection.standing import holders, people_of
from webapp.prolific.sync import first_deadline
from webapp.storage.models import Departure, Participant
from webapp.study.designs import Design
from webapp.study.offers import Offer
from webapp.study.screening import checks_comprehension, screens

QUARTERS = ["In the first quarter", "In the second quarter", "In the third quarter", "In the last quarter"]
GAVE_UP = {"expired", "released"}
SENT_OUT = {"screened_out": "Screened out", "failed_comprehension": "Failed the comprehension check"}


@dataclass
class Filling:
    """How full one quota is."""

    cell: Cell
    size: int
    complete: int
    leased: int


@dataclass
class StepProgress:
    """What has become of those who reached one step. A lone task is its own only step."""

    design: Design
    quotas: list[Filling]  # none for a questionnaire that everybody answers
    here: int
    done: int  # whether or not they finished the later steps
    gave_up: int
    sent_out: int
    median_minutes: float | None


@dataclass
class Progress:
    """The counts and times that the dashboard shows of one wave and pool."""

    people: list[Participant]  # in a session, their leads
    steps: list[StepProgress]
    orders: list[Filling]  # none unless the steps are counterbalanced
    statuses: Counter[str]
    active: list[Participant]
    open_steps: dict[int, Participant]  # where each is or stopped, by `session_id`
    dropouts: dict[str, int]
    workers_planned: int
    workers_wanted: int
    median_minutes: float | None
    hourly_pay: float | None
    approval_deadline: float | None


def task_progress(session: Session, offer: Offer, pool: str) -> Progress:
    """Return how far this wave and pool have come."""
    people = people_of(session, offer, pool)
    complete: Counter[Cell] = Counter()
    leased: Counter[Cell] = Counter()
    for claim in holders(session, offer, pool):
        counts = complete if claim.finished_at else leased
        counts.update(place.cell for place in claim.places)
    quotas = [Filling(cell, quota.size, complete[cell], leased[cell]) for cell, quota in all_quotas(offer).items()]

    present = [person for person in people if person.status != "erased"]
    if offer.is_session:
        parts = steps_by_visit(session, offer, pool)
    else:
        parts = {person.session_id: [person] for person in present}
    open_steps = {person.session_id: step for person in present if (step := open_step(parts[person.session_id]))}
    minutes = _median_minutes((person, person.finished_at) for person in present)
    reward = offer.terms.reward
    return Progress(
        people=people,
        steps=[_step_progress(step, quotas, present, parts) for step in offer.steps],
        orders=[quota for quota in quotas if offer.is_session and quota.cell.task == offer.name],
        statuses=Counter("excluded" if person.exclusion else person.status for person in people),
        active=[person for person in people if person.status == "active"],
        open_steps=open_steps,
        dropouts=_departures(session, offer, pool) | _dropouts(offer, present, open_steps),
        workers_planned=workers_to_fill(offer, {}),
        workers_wanted=workers_to_fill(offer, complete + leased),
        median_minutes=minutes,
        hourly_pay=float(reward) * 60 / minutes if reward and minutes and pool != "simulated" else None,
        approval_deadline=first_deadline(people),
    )


def _median_minutes(endings: Iterable[tuple[Participant, float | None]]) -> float | None:
    """The excluded often rushed, and would make the task look shorter and better paid than it is."""
    times = [(end - part.started_at) / 60 for part, end in endings if end and not part.exclusion]
    return median(times) if times else None


def _step_progress(
    design: Design, quotas: Sequence[Filling], people: Sequence[Participant], parts: dict[int, list[Participant]]
) -> StepProgress:
    done = []
    stopped_here: Counter[str] = Counter()
    for person in people:
        steps = parts[person.session_id]
        done += [step for step in steps if step.task == design.name and is_done(step)]
        current = open_step(steps)
        if current and current.task == design.name:
            stopped_here[person.status] += 1
    return StepProgress(
        design=design,
        quotas=[quota for quota in quotas if quota.cell.task == design.name],
        here=stopped_here["active"],
        done=len(done),
        gave_up=sum(stopped_here[status] for status in GAVE_UP),
        sent_out=stopped_here["sent_out"],
        median_minutes=_median_minutes((step, step.last_seen) for step in done),
    )


def _departures(session: Session, offer: Offer, pool: str) -> dict[str, int]:
    """Count those who left before they took a place."""
    query = select(Departure.reason, Departure.count).where(Departure.design_id == offer.id, Departure.pool == pool)
    left = dict(session.execute(query).all())
    return {"Declined consent": left.get("no_consent", 0), "Device check": left.get("device", 0)}


def _dropouts(offer: Offer, people: Sequence[Participant], open_steps: dict[int, Participant]) -> dict[str, int]:
    """Count those who were sent out, and those who gave up at each stage."""
    stages = []
    if screens(offer):
        stages.append(SENT_OUT["screened_out"])
    if checks_comprehension(offer):
        stages.append(SENT_OUT["failed_comprehension"])
    if _is_counted_by_step(offer):
        for design in offer.steps:
            stages.append(_at_start(design.name))
            if design.task.HAS_STIMULI:
                stages.append(_part_way(design.name))
    else:
        stages += ["At the instructions", *QUARTERS]
    counts = Counter(dict.fromkeys(stages, 0))
    for person in people:
        step = open_steps.get(person.session_id)
        if person.session.sent_out_for:
            counts[SENT_OUT[person.session.sent_out_for]] += 1
        elif step and person.status in GAVE_UP:
            counts[_stage(offer, step)] += 1
    return dict(counts)


def _is_counted_by_step(offer: Offer) -> bool:
    """Only a lone task with stimuli is counted by quarters, since a questionnaire is one page."""
    return offer.is_session or not offer.steps[0].task.HAS_STIMULI


def _stage(offer: Offer, step: Participant) -> str:
    if _is_counted_by_step(offer):
        return _part_way(step.task) if step.trials_done else _at_start(step.task)
    return QUARTERS[4 * step.trials_done // step.trials_total] if step.trials_done else "At the instructions"


def _at_start(step: str) -> str:
    return f"{step}: before any answer"


def _part_way(step: str) -> str:
    return f"{step}: part of the way through"
