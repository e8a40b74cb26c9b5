"""From a link to a place: who is this, have they been here before, and is there room?"""

import secrets
import time
from dataclasses import asdict, dataclass
from random import Random

from itsdangerous import BadData, URLSafeSerializer
from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from webapp.collection.places import choose_places, is_full, lock_task, renew_lease, taken_slots
from webapp.collection.plans import planned_trials, store_trials
from webapp.collection.refusal import Refusal
from webapp.collection.sessions import session_for_browser, way_back
from webapp.collection.site import Site
from webapp.recruiters import BUILT_IN, choose_recruiter
from webapp.recruiters.base import BadLink, Ids, Query, Recruiter
from webapp.storage.keys import is_signed, sign
from webapp.storage.models import (
    FINISHED,
    Departure,
    DesignRow,
    JsonObject,
    Participant,
    PlaceRow,
    SessionRow,
    TaskRow,
    select_participants,
)
from webapp.study.designs import Design, newest_design
from webapp.tasks.base import Trial

OUTCOME_OF_REASON = {"no_consent": "no_consent", "device": "device", "stopped": "device"}
# Built once, since saves wait while a newcomer joins.
VISITS_OF_PERSON = select_participants().where(
    SessionRow.person == bindparam("person"), SessionRow.pool == bindparam("pool")
)


@dataclass
class Visitor:
    """Someone whose link has been checked. Signed, this is the ticket that their browser keeps."""

    task: str
    pool: str
    recruiter: str
    person: str
    ids: Ids

    def ticket(self, site: Site) -> str:
        """Return this visitor, signed with the key of `site`."""
        return URLSafeSerializer(site.key, "ticket").dumps(asdict(self))


def read_ticket(site: Site, task: str, ticket: str) -> Visitor:
    """Return the visitor of a `ticket`, and refuse one that is forged or is not for `task`."""
    try:
        visitor = Visitor(**URLSafeSerializer(site.key, "ticket").loads(ticket))
    except BadData as error:
        raise Refusal(403, "bad_link", "the ticket is not valid") from error
    if visitor.task != task:
        raise Refusal(403, "bad_link", "the ticket is for another task")
    return visitor


def open_design(site: Site, session: Session, task: str) -> Design:
    """Return the design that newcomers to `task` get, and refuse a task that is not in the study."""
    row = newest_design(session, task)
    if row is None or not session.get_one(TaskRow, task).listed:
        raise Refusal(404, "bad_link", "there is no such task")
    return site.design(row)


def accepted_recruiters(site: Site, design: Design, pool: str) -> dict[str, Recruiter]:
    """Return the recruiters, by name, whose links may lead into `pool` of this design."""
    return site.study.recruiters_of(design.task) if pool == "live" else BUILT_IN


def identify(site: Site, design: Design, query: Query, browser_id: str, host: str) -> Visitor | None:
    """Check the link that someone came with.

    Parameters
    ----------
    site : Site
        The study.
    design : Design
        From `open_design`.
    query : Query
        The link's parameters.
    browser_id : str
        What the browser calls itself, for links that name nobody.
    host : str
        The host that the link led to.

    Returns
    -------
    Visitor or None
        None for someone who is only looking at the task on the recruiter's site.
    """
    pool = query.get("pool", "live")
    if pool != "live" and not is_signed(query.get("key", ""), site.key, "pool", design.name, pool):
        raise Refusal(403, "bad_link", "this pool needs a signed link")
    recruiters = accepted_recruiters(site, design, pool)
    try:
        name = choose_recruiter(query, recruiters, site.study.recruiters if pool == "live" else {})
        ids = recruiters[name].identify(query, browser_id, host)
    except BadLink as error:
        raise Refusal(400, "bad_link", str(error)) from error
    if not ids:
        return None
    issuer = recruiters[name].issuer(name)
    return Visitor(design.name, pool, name, f"{issuer}:{ids['worker'].casefold()}", ids)


def _earlier_visits(session: Session, visitor: Visitor) -> dict[str, Participant]:
    """Return the visitor's part in each task that they have joined."""
    found = session.scalars(VISITS_OF_PERSON, {"person": visitor.person, "pool": visitor.pool})
    return {participant.task: participant for participant in found}


def _barrier(
    site: Site, design: Design, task: TaskRow, visitor: Visitor, earlier: dict[str, Participant]
) -> str | None:
    """Return the reason, other than a full quota, for which a newcomer cannot join, if there is one."""
    if visitor.recruiter not in accepted_recruiters(site, design, visitor.pool):  # a ticket outlasts the study file
        raise Refusal(403, "bad_link", f"this task takes no workers from the recruiter '{visitor.recruiter}'")
    if visitor.pool != "preview" and set(earlier) & set(design.task.exclude_workers_of):
        return "repeat"
    return "paused" if task.paused and visitor.pool == "live" else None


def _turn_away(site: Site, session: Session, design: Design, visitor: Visitor, reason: str) -> JsonObject:
    outcome = OUTCOME_OF_REASON.get(reason, "unavailable")
    way = way_back(session, design, outcome, visitor.pool, site.study.recruiter(visitor.recruiter), visitor.ids)
    return {"state": "ended", "reason": reason, "ending": way}


def _closed_at(session: Session, design: Design) -> float | None:
    """Return when the wave after this design's was opened, or None while its own is open."""
    later = select(func.min(DesignRow.created_at)).where(DesignRow.task == design.name, DesignRow.wave > design.wave)
    return session.scalar(later)


def _is_another_job(participant: Participant, visitor: Visitor) -> bool:
    """Whether the same worker has come with another submission, study, project or the like."""
    return any(participant.ids.get(name) != value for name, value in visitor.ids.items() if name != "worker")


def _is_repeat(participant: Participant, visitor: Visitor, wave_closed_at: float | None) -> bool:
    """Whether resuming would pay one job for another's work, or carry a closed wave into a new study."""
    is_another_job = _is_another_job(participant, visitor)
    if participant.status not in FINISHED:
        is_same_study = "study" in visitor.ids and visitor.ids["study"] == participant.ids.get("study")
        return is_another_job and wave_closed_at is not None and not is_same_study
    if is_another_job or "submission" in visitor.ids:
        return is_another_job
    # The link may be the next wave's. Whoever had finished before that opened has had their code.
    return wave_closed_at is not None and (participant.finished_at or 0) < wave_closed_at


def _resume(site: Site, visitor: Visitor, participant_id: int) -> JsonObject:
    with site.database.write() as session:
        participant = session.get_one(Participant, participant_id, with_for_update=True)
        design = site.design(session.get_one(DesignRow, participant.design_id))
        wave_closed_at = _closed_at(session, design)
        if _is_repeat(participant, visitor, wave_closed_at):
            # The way out is that of the study that sent them, which is the open wave's.
            return _turn_away(site, session, site.design(site.design_row(session, design.name)), visitor, "repeat")
        if _is_another_job(participant, visitor):
            participant.session.ids = visitor.ids
            participant.session.recruiter_status = None
        if participant.status not in FINISHED:
            if wave_closed_at is None:
                participant.session.return_url = site.study.recruiter(participant.recruiter).completion_address
            renew_lease(session, design, participant)
    with site.database.read() as session:
        trials = planned_trials(session, participant.id)
        return {"state": "session", "session": session_for_browser(site, session, design, participant, trials)}


def arrive(site: Site, visitor: Visitor) -> JsonObject:
    """Resume someone who has a session, and tell others whether they could join. Takes no place."""
    with site.database.read() as session:
        design = open_design(site, session, visitor.task)
        earlier = _earlier_visits(session, visitor)
        if visitor.task not in earlier:
            reason = _barrier(site, design, session.get_one(TaskRow, visitor.task), visitor, earlier)
            if reason is None and is_full(session, design, visitor.pool):
                reason = "full"
            return _turn_away(site, session, design, visitor, reason) if reason else {"state": "new"}
    return _resume(site, visitor, earlier[visitor.task].id)


def join(site: Site, visitor: Visitor) -> JsonObject:
    """Lease places and plan the trials, in one short transaction. Safe to repeat."""
    with site.database.write() as session:
        task = lock_task(session, visitor.task)
        design = open_design(site, session, visitor.task)
        earlier = _earlier_visits(session, visitor)
        if visitor.task not in earlier:
            reason = _barrier(site, design, task, visitor, earlier)
            if reason:
                return _turn_away(site, session, design, visitor, reason)
            admitted = _admit(site, session, design, visitor)
            if admitted is None:
                return _turn_away(site, session, design, visitor, "full")
            participant, trials = admitted
    if visitor.task in earlier:
        return _resume(site, visitor, earlier[visitor.task].id)
    with site.database.read() as session:
        return {"state": "session", "session": session_for_browser(site, session, design, participant, trials)}


def _admit(site: Site, session: Session, design: Design, visitor: Visitor) -> tuple[Participant, list[Trial]] | None:
    """Store a newcomer with their places and trials, or return None if there is no room. The task must be locked."""
    # Without the key, a guessed id could be tested against the order of trials in an export.
    person = sign(site.key, "plan", visitor.person) if visitor.pool == "live" else visitor.person
    rng = Random(f"{design.seed}/{design.name}/{person}")
    taken = taken_slots(session, design, visitor.pool)
    places = choose_places(design.task, taken, rng, unlimited=visitor.pool == "preview")
    if not places:
        return None
    trials = design.task.plan(places, design.sets, design.seed, rng)
    now = time.time()
    visit = SessionRow(
        name=visitor.task,
        pseudonym=f"p{secrets.token_hex(5)}",
        pool=visitor.pool,
        recruiter=visitor.recruiter,
        person=visitor.person,
        ids=visitor.ids,
        consented_at=now,
        return_url=site.study.recruiter(visitor.recruiter).completion_address,
    )
    participant = Participant(
        session=visit,
        task=visitor.task,
        design_id=design.id,
        status="active",
        trials_total=len(trials),
        started_at=now,
        last_seen=now,
    )
    session.add(participant)
    session.flush()
    session.add_all(PlaceRow(participant_id=participant.id, set_name=place.set, slot=place.slot) for place in places)
    store_trials(session, participant.id, trials, 1)
    return participant, trials


def leave(site: Site, visitor: Visitor, reason: str) -> JsonObject:
    """Count someone who declined, or whose device cannot do the task. Someone who has begun keeps their session."""
    with site.database.read() as session:
        participant = _earlier_visits(session, visitor).get(visitor.task)
        if participant and participant.status not in FINISHED:
            design = site.design(session.get_one(DesignRow, participant.design_id))
            return _turn_away(site, session, design, visitor, "stopped")
    if participant:
        return _resume(site, visitor, participant.id)
    with site.database.write() as session:
        design = open_design(site, session, visitor.task)
        lock_task(session, visitor.task)
        tally = session.get(Departure, (design.id, visitor.pool, reason))
        if tally:
            tally.count += 1
        else:
            session.add(Departure(design_id=design.id, pool=visitor.pool, reason=reason, count=1))
        return _turn_away(site, session, design, visitor, reason)
