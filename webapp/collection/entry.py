"""From a link to a place: who is this, have they been here before, and is there room?"""

from dataclasses import asdict, dataclass
from random import Random

from itsdangerous import BadData, URLSafeSerializer
from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from webapp.collection.admission import admit
from webapp.collection.allocation import is_full
from webapp.collection.places import lock_parts, lock_task, parts_of, renew_lease
from webapp.collection.refusal import Refusal
from webapp.collection.sessions import ending, session_for_browser, way_back
from webapp.collection.site import Site
from webapp.recruiters import BUILT_IN, choose_recruiter
from webapp.recruiters.base import BadLink, Ids, Query, Recruiter
from webapp.storage.keys import is_signed, sign
from webapp.storage.models import (
    ENDED,
    Departure,
    DesignRow,
    JsonObject,
    Participant,
    SessionRow,
    TaskRow,
    select_participants,
)
from webapp.study.designs import newest_design
from webapp.study.offers import Offer

OUTCOME_OF_REASON = {"no_consent": "no_consent", "device": "device", "stopped": "device"}
# Built once, since saves wait while a newcomer joins.
VISITS_OF_PERSON = select_participants().where(
    SessionRow.person == bindparam("person"), SessionRow.pool == bindparam("pool")
)


@dataclass
class Visitor:
    """Someone whose link has been checked. Signed, this is the ticket that their browser keeps."""

    task: str  # the name of the link, which may be a session's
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


def open_offer(site: Site, session: Session, name: str) -> Offer:
    """Return what newcomers to the link `name` get, and refuse a name that is not in the study."""
    row = newest_design(session, name)
    if row is None or not session.get_one(TaskRow, name).listed:
        raise Refusal(404, "bad_link", "there is no such task")
    return site.offer(row)


def has_page(session: Session, name: str, pool: str) -> bool:
    """Say whether an open link has a page. A step has one only to preview, or for those who began it alone."""
    if pool == "preview" or not session.get_one(TaskRow, name).step_of:
        return True
    alone = select(SessionRow.id).where(SessionRow.name == name, SessionRow.pool == pool)
    return session.scalar(alone.limit(1)) is not None


def accepted_recruiters(site: Site, offer: Offer, pool: str) -> dict[str, Recruiter]:
    """Return the recruiters, by name, whose links may lead into `pool` of this offer."""
    return site.study.recruiters_of(offer.terms) if pool == "live" else BUILT_IN


def identify(site: Site, offer: Offer, query: Query, browser_id: str, host: str) -> Visitor | None:
    """Check the link that someone came with.

    Parameters
    ----------
    site : Site
        The study.
    offer : Offer
        From `open_offer`.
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
    if pool != "live" and not is_signed(query.get("key", ""), site.key, "pool", offer.name, pool):
        raise Refusal(403, "bad_link", "this pool needs a signed link")
    recruiters = accepted_recruiters(site, offer, pool)
    try:
        name = choose_recruiter(query, recruiters, site.study.recruiters if pool == "live" else {})
        ids = recruiters[name].identify(query, browser_id, host)
    except BadLink as error:
        raise Refusal(400, "bad_link", str(error)) from error
    if not ids:
        return None
    issuer = recruiters[name].issuer(name)
    return Visitor(offer.name, pool, name, f"{issuer}:{ids['worker'].casefold()}", ids)


def _earlier_visits(session: Session, visitor: Visitor) -> list[Participant]:
    """Return the visitor's rows in every task and session that they have joined."""
    return list(session.scalars(VISITS_OF_PERSON, {"person": visitor.person, "pool": visitor.pool}))


def _lead_among(earlier: list[Participant], visitor: Visitor) -> Participant | None:
    """Return the visitor's lead behind the link that they came by, if they have joined there."""
    return next((part for part in earlier if part.task == visitor.task and part.position == 0), None)


def _barrier(site: Site, offer: Offer, link: TaskRow, visitor: Visitor, earlier: list[Participant]) -> str | None:
    """Return the reason, other than a full quota, for which a newcomer cannot join, if there is one."""
    if link.step_of and visitor.pool != "preview":
        raise Refusal(404, "bad_link", f"this task is a step of the session '{link.step_of}', and has no link")
    if visitor.recruiter not in accepted_recruiters(site, offer, visitor.pool):  # a ticket outlasts the study file
        raise Refusal(403, "bad_link", f"this task takes no workers from the recruiter '{visitor.recruiter}'")
    # Nobody does a task twice, even if it has moved into or out of a session.
    barred = set(offer.terms.exclude_workers_of)
    for step in offer.steps:
        barred |= {step.name, *step.task.exclude_workers_of}
    begun = {part.task for part in earlier if part.position == 0 or part.trials_done}
    if visitor.pool != "preview" and begun & barred:
        return "repeat"
    return "paused" if link.paused and visitor.pool == "live" else None


def _turn_away(site: Site, session: Session, offer: Offer, visitor: Visitor, reason: str) -> JsonObject:
    outcome = OUTCOME_OF_REASON.get(reason, "unavailable")
    way = way_back(session, offer, outcome, visitor.pool, site.study.recruiter(visitor.recruiter), visitor.ids)
    return {"state": "ended", "reason": reason, "ending": way}


def _closed_at(session: Session, offer: Offer) -> float | None:
    """Return when the wave after this offer's was opened, or None while its own is open."""
    later = select(func.min(DesignRow.created_at)).where(DesignRow.task == offer.name, DesignRow.wave > offer.wave)
    return session.scalar(later)


def _is_another_job(participant: Participant, visitor: Visitor) -> bool:
    """Whether the same worker has come with another submission, study, project or the like."""
    return any(participant.ids.get(name) != value for name, value in visitor.ids.items() if name != "worker")


def _is_repeat(participant: Participant, visitor: Visitor, wave_closed_at: float | None) -> bool:
    """Whether resuming would pay one job for another's work, or carry a closed wave into a new study."""
    is_another_job = _is_another_job(participant, visitor)
    if participant.status not in ENDED:
        is_same_study = "study" in visitor.ids and visitor.ids["study"] == participant.ids.get("study")
        return is_another_job and wave_closed_at is not None and not is_same_study
    if is_another_job or "submission" in visitor.ids:
        return is_another_job
    # The link may be the next wave's. Whoever had finished before that opened has had their code.
    ended_at = participant.finished_at or participant.session.sent_out_at or 0
    return wave_closed_at is not None and ended_at < wave_closed_at


def _resume(site: Site, visitor: Visitor, pseudonym: str) -> JsonObject:
    with site.database.write() as session:
        lead = lock_parts(session, pseudonym)[0]
        offer = site.offer(session.get_one(DesignRow, lead.design_id))
        wave_closed_at = _closed_at(session, offer)
        if _is_repeat(lead, visitor, wave_closed_at):
            # The way out is that of the study that sent them, which is the open wave's.
            return _turn_away(site, session, site.offer(site.design_row(session, offer.name)), visitor, "repeat")
        if _is_another_job(lead, visitor):
            lead.session.ids = visitor.ids
            lead.session.recruiter_status = None
        if lead.status not in ENDED:
            if wave_closed_at is None:
                lead.session.return_url = site.study.recruiter(lead.recruiter).completion_address
            renew_lease(session, offer, lead)
    with site.database.read() as session:
        parts = parts_of(session, pseudonym)
        lead = parts[0]
        if lead.status == "sent_out":
            return {"state": "ended", "reason": lead.session.sent_out_for, "ending": ending(site, session, offer, lead)}
        return {"state": "session", "session": session_for_browser(site, session, offer, parts)}


def arrive(site: Site, visitor: Visitor) -> JsonObject:
    """Resume someone who has a session, and tell others whether they could join. Takes no place."""
    with site.database.read() as session:
        offer = open_offer(site, session, visitor.task)
        earlier = _earlier_visits(session, visitor)
        lead = _lead_among(earlier, visitor)
        if lead is None:
            reason = _barrier(site, offer, session.get_one(TaskRow, visitor.task), visitor, earlier)
            if reason is None and is_full(session, offer, visitor.pool):
                reason = "full"
            return _turn_away(site, session, offer, visitor, reason) if reason else {"state": "new"}
    return _resume(site, visitor, lead.pseudonym)


def join(site: Site, visitor: Visitor) -> JsonObject:
    """Lease places and plan the trials of every step, in one short transaction. Safe to repeat."""
    with site.database.write() as session:
        link = lock_task(session, visitor.task)
        offer = open_offer(site, session, visitor.task)
        earlier = _earlier_visits(session, visitor)
        lead = _lead_among(earlier, visitor)
        if lead is None:
            reason = _barrier(site, offer, link, visitor, earlier)
            if reason:
                return _turn_away(site, session, offer, visitor, reason)
            admitted = admit(session, offer, _new_visit(site, visitor), _random_for(site, offer, visitor))
            if admitted is None:
                return _turn_away(site, session, offer, visitor, "full")
            parts, trials = admitted
    if lead:
        return _resume(site, visitor, lead.pseudonym)
    with site.database.read() as session:
        return {"state": "session", "session": session_for_browser(site, session, offer, parts, trials)}


def _random_for(site: Site, offer: Offer, visitor: Visitor) -> Random:
    # Without the key, a guessed id could be tested against the order of trials in an export.
    person = sign(site.key, "plan", visitor.person) if visitor.pool == "live" else visitor.person
    return Random(f"{offer.steps[0].seed}/{offer.name}/{person}")


def _new_visit(site: Site, visitor: Visitor) -> SessionRow:
    return SessionRow(
        name=visitor.task,
        pool=visitor.pool,
        recruiter=visitor.recruiter,
        person=visitor.person,
        ids=visitor.ids,
        return_url=site.study.recruiter(visitor.recruiter).completion_address,
    )


def leave(site: Site, visitor: Visitor, reason: str) -> JsonObject:
    """Count someone who declined, or whose device cannot do the task. Someone who has begun keeps their session."""
    with site.database.read() as session:
        lead = _lead_among(_earlier_visits(session, visitor), visitor)
        if lead and lead.status not in ENDED:
            offer = site.offer(session.get_one(DesignRow, lead.design_id))
            return _turn_away(site, session, offer, visitor, "stopped")
    if lead:
        return _resume(site, visitor, lead.pseudonym)
    with site.database.write() as session:
        offer = open_offer(site, session, visitor.task)
        lock_task(session, visitor.task)
        tally = session.get(Departure, (offer.id, visitor.pool, reason))
        if tally:
            tally.count += 1
        else:
            session.add(Departure(design_id=offer.id, pool=visitor.pool, reason=reason, count=1))
        return _turn_away(site, session, offer, visitor, reason)
