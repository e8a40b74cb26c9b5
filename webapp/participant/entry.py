"""From a link to a place: who is this, have they been here before, and is there room?"""

import secrets
import time
from dataclasses import asdict, dataclass
from random import Random
from typing import Any

from itsdangerous import BadData, URLSafeSerializer
from sqlalchemy import select
from sqlalchemy.orm import Session

from webapp.designs import Design, newest_design
from webapp.keys import is_signed
from webapp.models import FINISHED, Departure, DesignRow, Participant, PlaceRow, TaskRow
from webapp.participant.places import choose_places, is_full, lock_task, renew_lease, taken_slots
from webapp.participant.plans import planned_trials, store_trials
from webapp.participant.refusal import Refusal
from webapp.participant.sessions import session_for_browser, way_back
from webapp.recruiters import BUILT_IN
from webapp.recruiters.base import BadLink, Ids, Query
from webapp.site import Site
from webapp.tasks.base import Trial

Reply = dict[str, Any]


@dataclass
class Visitor:
    """Someone whose link has been checked. Signed, this is the ticket that their browser keeps."""

    task: str
    pool: str
    recruiter: str
    person: str
    ids: Ids

    def ticket(self, site: Site) -> str:
        return URLSafeSerializer(site.key, "ticket").dumps(asdict(self))


def read_ticket(site: Site, task: str, ticket: str) -> Visitor:
    try:
        visitor = Visitor(**URLSafeSerializer(site.key, "ticket").loads(ticket))
    except BadData as error:
        raise Refusal(403, "bad_link", "the ticket is not valid") from error
    if visitor.task != task:
        raise Refusal(403, "bad_link", "the ticket is for another task")
    return visitor


def open_design(site: Site, session: Session, task: str) -> Design:
    row = newest_design(session, task)
    if row is None or not session.get_one(TaskRow, task).listed:
        raise Refusal(404, "bad_link", "there is no such task")
    return site.design(row)


def identify(site: Site, design: Design, query: Query, browser_id: str, host: str) -> Visitor | None:
    """Return None for someone who is only looking at the task on the recruiter's site."""
    pool = query.get("pool", "live")
    if pool != "live" and not is_signed(query.get("key", ""), site.key, "pool", design.name, pool):
        raise Refusal(403, "bad_link", "this pool needs a signed link")
    recruiters = site.study.recruiters_of(design.task) if pool == "live" else BUILT_IN
    fallback = next((name for name, found in recruiters.items() if found.kind == "link"), next(iter(recruiters)))
    name = next((name for name, found in recruiters.items() if found.recognises(query)), fallback)
    try:
        ids = recruiters[name].identify(query, browser_id, host)
    except BadLink as error:
        raise Refusal(400, "bad_link", str(error)) from error
    # Prolific's and MTurk's ids name one person everywhere, but two other sites may both have a number 1234.
    issuer = name if recruiters[name].kind == "link" else recruiters[name].kind
    return Visitor(design.name, pool, name, f"{issuer}:{ids['worker'].casefold()}", ids) if ids else None


def _earlier_visits(session: Session, visitor: Visitor) -> dict[str, Participant]:
    query = select(Participant).where(Participant.person == visitor.person, Participant.pool == visitor.pool)
    return {participant.task: participant for participant in session.scalars(query)}


def _barrier(design: Design, task: TaskRow, visitor: Visitor, earlier: dict[str, Participant]) -> str | None:
    if visitor.pool != "preview" and set(earlier) & set(design.task.exclude_workers_of):
        return "repeat"
    return "paused" if task.paused and visitor.pool == "live" else None


def _turn_away(site: Site, session: Session, design: Design, visitor: Visitor, reason: str) -> Reply:
    outcome = reason if reason in {"no_consent", "device"} else "unavailable"
    way = way_back(site, session, design, outcome, visitor.pool, visitor.recruiter, visitor.ids)
    return {"state": "ended", "reason": reason, "ending": way}


def _resume(site: Site, visitor: Visitor, participant_id: int) -> Reply:
    with site.database.write() as session:
        participant = session.get_one(Participant, participant_id, with_for_update=True)
        design = site.design(session.get_one(DesignRow, participant.design_id))
        known, given = participant.ids, visitor.ids
        if given.get("submission") and given["submission"] != known.get("submission"):
            # A second submission must not be paid for the first one's work, nor carry on a closed wave.
            elsewhere = (
                given.get("study") != known.get("study") and design.id != open_design(site, session, design.name).id
            )
            if participant.status in FINISHED or elsewhere:
                return _turn_away(site, session, design, visitor, "repeat")
            participant.ids, participant.recruiter_status = given, None
            participant.status = "expired" if participant.status == "released" else participant.status
        if participant.status not in FINISHED:
            renew_lease(session, design, participant)
    with site.database.read() as session:
        trials = planned_trials(session, participant.id)
        return {"state": "session", "session": session_for_browser(site, session, design, participant, trials)}


def arrive(site: Site, visitor: Visitor) -> Reply:
    """Resume someone who has a session, and tell others whether they could join. Takes no place."""
    with site.database.read() as session:
        design = open_design(site, session, visitor.task)
        earlier = _earlier_visits(session, visitor)
        if visitor.task not in earlier:
            reason = _barrier(design, session.get_one(TaskRow, visitor.task), visitor, earlier)
            reason = reason or ("full" if is_full(session, design, visitor.pool) else None)
            return _turn_away(site, session, design, visitor, reason) if reason else {"state": "new"}
    return _resume(site, visitor, earlier[visitor.task].id)


def join(site: Site, visitor: Visitor) -> Reply:
    """Lease places and plan the trials, in one short transaction. Safe to repeat."""
    with site.database.write() as session:
        task = lock_task(session, visitor.task)
        design = open_design(site, session, visitor.task)
        earlier = _earlier_visits(session, visitor)
        if not (participant := earlier.get(visitor.task)):
            if reason := _barrier(design, task, visitor, earlier):
                return _turn_away(site, session, design, visitor, reason)
            if not (admitted := _admit(session, design, visitor)):
                return _turn_away(site, session, design, visitor, "full")
            participant, trials = admitted
    if visitor.task in earlier:
        return _resume(site, visitor, participant.id)
    with site.database.read() as session:
        return {"state": "session", "session": session_for_browser(site, session, design, participant, trials)}


def _admit(session: Session, design: Design, visitor: Visitor) -> tuple[Participant, list[Trial]] | None:
    rng = Random(f"{design.seed}/{design.name}/{visitor.person}")
    places = choose_places(design.task, taken_slots(session, design, visitor.pool), rng, visitor.pool == "preview")
    if not places:
        return None
    trials, now = design.task.plan(places, design.sets, design.seed, rng), time.time()
    participant = Participant(
        **asdict(visitor),
        pseudonym=f"p{secrets.token_hex(5)}",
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


def leave(site: Site, visitor: Visitor, reason: str) -> Reply:
    """Count someone who declined, or whose device cannot do the task."""
    with site.database.write() as session:
        design = open_design(site, session, visitor.task)
        lock_task(session, visitor.task)
        tally = session.get(Departure, (design.id, visitor.pool, reason))
        session.merge(
            Departure(design_id=design.id, pool=visitor.pool, reason=reason, count=tally.count + 1 if tally else 1)
        )
        return _turn_away(site, session, design, visitor, reason)
